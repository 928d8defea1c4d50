package appdb

import (
	"database/sql"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// Admit accepts a database, given the way in which it was opened, and reports whether claims run on it.
type Admit func(db *gorm.DB, source dialect.Source) (hasClaims bool, err error)

// AddShard notes the database that db belongs to, unless that is known or admit refuses it.
func (a *App) AddShard(db *gorm.DB, admit Admit) error {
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
	// A dbresolver that is registered after the plugin hands it each replica, before it can be known as one.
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
