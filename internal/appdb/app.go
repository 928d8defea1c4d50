// Package appdb is the plugin's view of the app's own databases.
//
// An [App] is all that one plugin knows: its allocator, its models, and its shards,
// which are the databases that db.Use was called on. A [Target] is the table that one
// statement works on, with the connection that it runs on. It says whether that is
// a transaction, what the server knows about the table, and how the sequence table
// is reached from there.
package appdb

import (
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/bounded"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/model"
)

// App serves one plugin. It is safe for concurrent use.
type App struct {
	Config    alloc.Config
	Allocator *alloc.Allocator
	Models    *model.Catalog

	// MatchingSecrets has the sequences whose committed fingerprint is that of the plugin's secret.
	MatchingSecrets sync.Map // the sequence's name -> tag.Scheme
	Parsers         sync.Map // what Parse keeps about each field

	clearances bounded.Map[counterUse, *Clearance]
	rewinding  bounded.Map[rewind, bool]

	tables      sync.Map // tableKey -> *tableFacts
	reaching    sync.Map // a set of reach values: the pools that see what the claim pool sees
	keepingCase sync.Map // a set of columnKey: the columns that are known to tell a from A

	mu     sync.Mutex
	shards []*gorm.DB // the first has the sequence table
}

// New returns an App with no shards yet.
func New(allocator *alloc.Allocator, config alloc.Config, models *model.Catalog) *App {
	return &App{
		Config:     config,
		Allocator:  allocator,
		Models:     models,
		clearances: bounded.Map[counterUse, *Clearance]{Limit: 100_000},
		rewinding:  bounded.Map[rewind, bool]{Limit: 10_000},
	}
}

// Target returns the target of db's statement. It fails if the named sequence, or
// any if the name is empty, cannot be used now.
func (a *App) Target(db *gorm.DB, sequence string) (Target, error) {
	sequences, err := a.Allocator.Table(db.Statement.Context, sequence)
	return Target{App: a, DB: db, Sequences: sequences}, err
}

// Route returns the target of a query for the model through db, after GORM has applied
// db's scopes and dbresolver has chosen the connection. Nothing is sent.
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

// AddShard notes the database that db belongs to, unless it is known already. admit is told how
// that database was opened. It may refuse the database, and reports whether claims run on it.
func (a *App) AddShard(db *gorm.DB, admit func(*gorm.DB, dialect.Source) (hasClaims bool, err error)) error {
	db = primaryOf(db)
	a.mu.Lock()
	defer a.mu.Unlock()
	if slices.ContainsFunc(a.shards, func(shard *gorm.DB) bool { return shard.Callback() == db.Callback() }) {
		return nil
	}
	source := sourceOf(db)
	hasClaims, err := admit(db, source)
	if err != nil {
		return err
	}
	if hasClaims && source.Pool != nil {
		a.reaching.Store(reach{source.Pool, false}, true)
		a.reaching.Store(reach{source.Pool, true}, true)
	}
	a.shards = append(a.shards, db)
	return nil
}

// Shards returns the app's databases. The first has the sequence table.
func (a *App) Shards() []*gorm.DB {
	a.mu.Lock()
	defer a.mu.Unlock()
	// A dbresolver that is registered after the plugin adds each replica as a shard, so replicas are left out here.
	return slices.DeleteFunc(slices.Clone(a.shards), func(db *gorm.DB) bool { return primaryOf(db).Callback() != db.Callback() })
}

// sourceOf reads the dialector's settings by name, so that no driver is linked.
func sourceOf(db *gorm.DB) (source dialect.Source) {
	source.Pool, _ = db.DB()
	conn := exportedField(db.Dialector, "Conn")
	if !conn.IsValid() || !conn.IsZero() { // the app brought its own connections
		return source
	}
	dsn, driver := exportedField(db.Dialector, "DSN"), exportedField(db.Dialector, "DriverName")
	if dsn.IsValid() && driver.IsValid() {
		source.DSN, source.DriverName = dsn.String(), driver.String()
	}
	source.Reopen = func() (*sql.DB, error) {
		second, err := gorm.Open(db.Dialector, &gorm.Config{DisableAutomaticPing: true, Logger: logger.Discard})
		if err != nil {
			return nil, err
		}
		return second.DB()
	}
	return source
}

// exportedField returns a field of a struct or of what it embeds. It is invalid if there is none.
func exportedField(owner interface{ Name() string }, name string) reflect.Value {
	v := reflect.Indirect(reflect.ValueOf(owner))
	if v.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	field, ok := v.Type().FieldByName(name)
	if !ok {
		return reflect.Value{}
	}
	value, _ := v.FieldByIndexErr(field.Index)
	return value
}

// primaryOf returns the database that dbresolver opened db for, or else db. With
// both plugins in gorm.Config, a replica can be the first to be initialised.
func primaryOf(db *gorm.DB) *gorm.DB {
	for _, plugin := range db.Plugins {
		field := exportedField(plugin, "DB")
		if plugin.Name() != "gorm:db_resolver" || !field.IsValid() {
			continue
		}
		primary, _ := field.Interface().(*gorm.DB)
		if primary != nil && shareSchemas(primary, db) {
			return primary
		}
	}
	return db
}

// shareSchemas tells a replica, which is opened with a copy of its primary's
// config, from a shard.
func shareSchemas(a, b *gorm.DB) bool {
	type probe struct{ ID int }
	first, second := gorm.Statement{DB: a}, gorm.Statement{DB: b}
	return first.Parse(&probe{}) == nil && second.Parse(&probe{}) == nil && first.Schema == second.Schema
}
