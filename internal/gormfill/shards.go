package gormfill

import (
	"database/sql"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// AddShard notes the database that db belongs to, unless that is known. It first
// calls admit with that database and the way in which it was opened.
// admit reports whether claims run on that database.
func (f *Filler) AddShard(db *gorm.DB, admit func(db *gorm.DB, source dialect.Source) (home bool, err error)) error {
	db = primaryOf(db)
	f.mu.Lock()
	defer f.mu.Unlock()
	if slices.ContainsFunc(f.shards, func(shard *gorm.DB) bool { return shard.Callback() == db.Callback() }) {
		return nil
	}
	source := sourceOf(db)
	home, err := admit(db, source)
	if err != nil {
		return err
	}
	if home && source.Pool != nil {
		f.homes.Store(homeKey{source.Pool, false}, true)
		f.homes.Store(homeKey{source.Pool, true}, true)
	}
	f.shards = append(f.shards, db)
	return nil
}

// sourceOf reads the dialector's settings by name, so that no driver is linked.
func sourceOf(db *gorm.DB) (source dialect.Source) {
	source.Pool, _ = db.DB()
	if conn := exportedField(db.Dialector, "Conn"); !conn.IsValid() || !conn.IsZero() {
		return source
	}
	if dsn, driver := exportedField(db.Dialector, "DSN"), exportedField(db.Dialector, "DriverName"); dsn.IsValid() && driver.IsValid() {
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
func exportedField(owner interface{ Name() string }, name string) (value reflect.Value) {
	if v := reflect.Indirect(reflect.ValueOf(owner)); v.Kind() == reflect.Struct {
		if field, ok := v.Type().FieldByName(name); ok {
			value, _ = v.FieldByIndexErr(field.Index)
		}
	}
	return value
}

// primaryOf returns the database that dbresolver opened db for, or else db. With
// both plugins in gorm.Config, a replica can be the first to be initialised.
func primaryOf(db *gorm.DB) *gorm.DB {
	for _, plugin := range db.Plugins {
		if plugin.Name() != "gorm:db_resolver" {
			continue
		}
		if field := exportedField(plugin, "DB"); field.IsValid() {
			if primary, _ := field.Interface().(*gorm.DB); primary != nil && shareSchemas(primary, db) {
				return primary
			}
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
