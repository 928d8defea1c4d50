// Package gormfill is all that touches a GORM model or statement. It binds tags
// to fields, fills records, and reads the numbers that records hold.
//
// A record is the app's struct or map, or its line in the app's table. A row is
// a line of the sequence table.
package gormfill

import (
	"slices"
	"sync"
	"time"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/alloc"
)

// Draw is a draw with the first field that it feeds.
type Draw struct {
	alloc.Draw
	field *field
}

func plainDraws(draws []*Draw) []*alloc.Draw {
	plain := make([]*alloc.Draw, len(draws))
	for i, d := range draws {
		plain[i] = &d.Draw
	}
	return plain
}

// Config is what a Filler needs from the plugin's options.
type Config struct {
	Tags        Tags
	Clock       func() time.Time // nil for the system's
	Location    *time.Location
	Timeout     time.Duration
	JavaInterop bool
	// SequenceDDL is a text that only the migrator's statement for the sequence table has.
	SequenceDDL string
}

// Filler serves one plugin. It is safe for concurrent use.
type Filler struct {
	numbers *alloc.Allocator
	config  Config

	models sync.Map // *schema.Schema -> *model, nil for one without tags
	tables sync.Map // tableKey -> *tableFacts
	homes  sync.Map // homeKey, for each pool known to reach the sequence table

	doubts doubts

	mu     sync.Mutex
	shards []*gorm.DB // the first has the sequence table
}

// New returns a Filler that draws on numbers.
func New(numbers *alloc.Allocator, config Config) *Filler {
	return &Filler{numbers: numbers, config: config}
}

func (f *Filler) allShards() []*gorm.DB {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.shards)
}
