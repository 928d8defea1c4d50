// Package appdb is the plugin's view of the app's own databases.
//
// An [App] is all that one plugin knows: its allocator, its models, and its shards,
// which are the databases that db.Use was called on. A [Target] is the table that one
// statement works on, with the connection that it runs on. It says whether that is
// a transaction, what the server knows about the table, and how the sequence table
// is reached from there.
package appdb

import (
	"fmt"
	"sync"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/bounded"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/model"
)

// Config is what an App needs from the plugin's options.
type Config struct {
	Tags        model.Tags
	Cipher      *format.Cipher   // nil without a secret
	Clock       func() time.Time // nil for the system's
	Location    *time.Location
	Timeout     time.Duration
	JavaInterop bool
}

// App serves one plugin. It is safe for concurrent use.
type App struct {
	Config    Config
	Allocator *alloc.Allocator
	Models    *model.Catalog
	Secrets   Secrets

	clearances bounded.Map[counterUse, *Clearance]

	tables      sync.Map // tableKey -> *tableFacts
	reaching    sync.Map // reach, for each pool that is known to see what claims see
	keepingCase sync.Map // columnKey, for each column that is known to tell a from A

	mu     sync.Mutex
	shards []*gorm.DB // the first has the sequence table
}

// New returns an App with no shards yet.
func New(allocator *alloc.Allocator, config Config) *App {
	return &App{
		Config:     config,
		Allocator:  allocator,
		Models:     model.NewCatalog(config.Tags, config.Cipher, allocator.Declare),
		clearances: bounded.Map[counterUse, *Clearance]{Limit: 100_000},
	}
}

// Target returns the target of db's statement. It fails if the named sequence, or
// any if the name is empty, cannot be used now.
func (a *App) Target(db *gorm.DB, sequence string) (Target, error) {
	sequences, err := a.Allocator.Table(db.Statement.Context, sequence)
	return Target{App: a, DB: db, Sequences: sequences}, err
}

// Route returns the target of a query for the model through db, once its scopes
// and dbresolver have had their say. Nothing is sent.
func (a *App) Route(db *gorm.DB, m *model.Model) (Target, error) {
	t, err := a.Target(db, "")
	if err != nil {
		return Target{}, err
	}
	value := m.NewValue()
	dryRun := &gorm.Session{DryRun: true, SkipHooks: true, Logger: logger.Discard}
	t.DB = onPrimary(db).Session(dryRun).Model(value).Find(value)
	if t.DB.Error != nil {
		return Target{}, fmt.Errorf("seqplugin: %s: %w", m.Schema.Name, t.DB.Error)
	}
	return t, nil
}
