// Package gormfill is all that touches a GORM model or statement. It binds tags
// to fields, fills records, and reads the numbers that records hold.
//
// A record is the app's struct or map, or its line in the app's table. A row is
// a line of the sequence table.
package gormfill

import (
	"context"
	"slices"
	"sync"
	"time"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Numbers is the allocator as this package needs it.
type Numbers interface {
	// Table returns the sequence table, or why the named row cannot be used now.
	Table(ctx context.Context, name string) (*store.Table, error)
	// Declare refuses uses that contradict those made so far.
	Declare(uses ...Use) error
	// Take gives cached numbers to each draw that has none yet.
	Take(ctx context.Context, draws []*Draw) error
	// TakeIn claims on the app's transaction. The draws must be in name order.
	TakeIn(ctx context.Context, tx dialect.Conn, draws []*Draw) error
	// Held returns the next number of a row that is in memory, if there is one.
	Held(name string) (int64, *counter.Origin, bool)
	// DropUpTo drops the numbers of a row up to value from memory.
	DropUpTo(name string, value int64)
	// MayWrap reports whether a row starts again after its max.
	MayWrap(id store.ID) bool
}

// Use is what a tag or a call says about a sequence.
type Use struct {
	Label    string // Model.Field, for errors
	Sequence string
	Derived  bool // it counts in the derived rows, and not in the sequence's own
	Gapless  bool
	NoWrap   bool
	MakesRow bool // Create makes the row when a claim finds it missing
	// Limit, if set, returns the largest number that fits, given the row's code.
	Limit func(code string) int64
}

// Draw is the numbers that one statement takes from one row.
type Draw struct {
	store.ID
	Count  int64
	Dated  bool  // they are printed with a date
	Limit  int64 // the largest number that these records can hold
	Blocks []counter.Block

	field *field // the first that it feeds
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
	numbers Numbers
	config  Config

	models sync.Map // *schema.Schema -> *model, nil for one without tags
	tables sync.Map // tableKey -> *tableFacts
	homes  sync.Map // homeKey, for each pool known to reach the sequence table

	doubts doubts

	mu     sync.Mutex
	shards []*gorm.DB // the first has the sequence table
}

// New returns a Filler that draws on numbers.
func New(numbers Numbers, config Config) *Filler {
	return &Filler{numbers: numbers, config: config}
}

func (f *Filler) allShards() []*gorm.DB {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.shards)
}
