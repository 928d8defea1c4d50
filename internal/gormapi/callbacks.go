// Package gormapi is where GORM's calls meet the library: the create callbacks,
// and Assign, Peek and the other calls on one record.
//
// One Create is a creation, which follows the statement through GORM's callbacks.
// It fills the fields that need nothing but a number before the model's hooks, and
// all others just before the insert; see [Callbacks.Register]. It leaves the numbers to
// package numbering, and an insert with a conflict clause to package upsert. When the
// Create fails, it decides which numbers the records keep.
//
// A gapless number is unconfirmed if its commit got no reply. It is then either
// stored with its record, or free for another one.
package gormapi

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/bounded"
	"github.com/seqplugin/seqplugin/internal/record"
)

// GORM's names for its callbacks.
const (
	beginCallback    = "gorm:begin_transaction"
	hooksCallback    = "gorm:before_create"
	insertCallback   = "gorm:create"
	childrenCallback = "gorm:save_after_associations"
	commitCallback   = "gorm:commit_or_rollback_transaction"
	updateCallback   = "gorm:update"
)

// Callbacks are one plugin's create callbacks, for all its shards.
type Callbacks struct {
	app         *appdb.App
	unconfirmed bounded.Map[unconfirmed, struct{}]
}

// NewCallbacks returns the callbacks that fill the app's records.
func NewCallbacks(app *appdb.App) *Callbacks {
	return &Callbacks{app: app, unconfirmed: bounded.Map[unconfirmed, struct{}]{Limit: maxUnconfirmed}}
}

// Register adds the steps of a Create to db. They run in this order, among GORM's callbacks:
//
//	before_begin    takes cached numbers ahead, before a connection is held
//	fill            fills the fields that depend on nothing, for the hooks to see
//	before_insert   fills the rest: gapless fields, and those with a scope or a date
//	after_insert    notes the outcome, and settles an upsert
//	before_commit   notes that any later failure is the commit's
//	finish          keeps the numbers, or takes them back
//
// The steps wrap GORM's callbacks, so the app's own callbacks run in the same order whether they
// are registered before or after these. GORM runs a callback last if the one that it should precede
// was removed. So each step does the work of an earlier one that has not run, and none runs twice.
func (cb *Callbacks) Register(db *gorm.DB) error {
	create := db.Callback().Create()
	errs := []error{cb.registerUpdates(db)}
	wrap := func(name string, wrapper func(inner func(*gorm.DB)) func(*gorm.DB)) {
		if inner := create.Get(name); inner != nil {
			errs = append(errs, create.Replace(name, wrapper(inner)))
		}
	}
	// precede runs step before the named callback. It also registers step by itself, in case the app replaces that callback.
	precede := func(name, stepName string, step func(*gorm.DB)) {
		wrap(name, func(inner func(*gorm.DB)) func(*gorm.DB) { return inSequence(step, inner) })
		wrapper := reflect.ValueOf(create.Get(name)).Pointer()
		errs = append(errs, create.Before(name).Register(stepName, func(db *gorm.DB) {
			if now := create.Get(name); now == nil || reflect.ValueOf(now).Pointer() != wrapper {
				step(db)
			}
		}))
	}
	afterInsert := step(cb.currentOrNew, (*creation).afterInsert)

	wrap(childrenCallback, withoutSkipped)
	for _, runsHooks := range []string{hooksCallback, "gorm:save_before_associations", childrenCallback, "gorm:after_create"} {
		wrap(runsHooks, rollingBackOnPanic)
	}
	wrap(insertCallback, func(insert func(*gorm.DB)) func(*gorm.DB) { return inSequence(insert, afterInsert) })
	if create.Get(beginCallback) != nil { // SkipDefaultTransaction leaves it out
		precede(beginCallback, "seqplugin:before_begin", step(cb.newIfBeginning, (*creation).beforeBegin))
	}
	precede(hooksCallback, "seqplugin:fill", step(cb.currentOrNew, (*creation).beforeHooks))
	precede(insertCallback, "seqplugin:before_insert", step(cb.currentOrNew, (*creation).beforeInsert))
	errs = append(errs, create.Before(childrenCallback).Register("seqplugin:after_insert", afterInsert))
	precede(commitCallback, "seqplugin:before_commit", step(current, (*creation).beforeCommit))
	return errors.Join(append(errs, create.After("*").Register("seqplugin:finish", step(current, (*creation).finish)))...)
}

func inSequence(first, second func(*gorm.DB)) func(*gorm.DB) {
	return func(db *gorm.DB) {
		first(db)
		second(db)
	}
}

// step returns a callback that calls do, and gives its error to the statement. A statement without a creation is skipped.
func step(creationOf func(*gorm.DB) *creation, do func(*creation) error) func(*gorm.DB) {
	return func(db *gorm.DB) {
		if c := creationOf(db); c != nil {
			c.fail(do(c))
		}
	}
}

// withoutSkipped hides from the callback the records that an upsert skipped.
func withoutSkipped(callback func(*gorm.DB)) func(*gorm.DB) {
	return func(db *gorm.DB) {
		if c := current(db); c != nil && c.upsert != nil {
			all := db.Statement.ReflectValue
			defer func() { db.Statement.ReflectValue = all }()
			db.Statement.ReflectValue = c.upsert.WithoutSkipped()
		}
		callback(db)
	}
}

// rollingBackOnPanic ends the transaction that GORM began, which a hook's panic
// would leave open with its gapless rows locked, and takes the numbers back. It
// cannot wrap the insert: after a panic inside database/sql, Rollback hangs.
func rollingBackOnPanic(callback func(*gorm.DB)) func(*gorm.DB) {
	return func(db *gorm.DB) {
		returned := false
		defer func() {
			if returned {
				return
			}
			if startedTransaction(db) {
				db.Rollback()
			}
			if c := current(db); c != nil {
				c.undoUnlessStored()
			}
		}()
		callback(db)
		returned = true
	}
}

func startedTransaction(db *gorm.DB) bool {
	_, started := db.InstanceGet("gorm:started_transaction")
	return started
}

// savesAssociation reports whether GORM made the statement, to save the associations of another
// record. Call it before the statement saves associations itself, which leaves the same setting on it.
func savesAssociation(db *gorm.DB) bool {
	if !db.DisableNestedTransaction {
		return false
	}
	_, saves := db.Get("gorm:saved_association_map")
	return saves
}

// registerUpdates keeps an update from a struct, such as a Save, from wiping a stored
// number. The struct may have been loaded before Assign gave its record that number.
func (cb *Callbacks) registerUpdates(db *gorm.DB) error {
	update := db.Callback().Update().Get(updateCallback)
	if update == nil {
		return nil
	}
	return db.Callback().Update().Replace(updateCallback, func(db *gorm.DB) {
		stmt, omits := db.Statement, db.Statement.Omits
		stmt.Omits = append(slices.Clip(omits), cb.blankColumns(db)...)
		update(db)
		stmt.Omits = omits
	})
}

// blankColumns returns the tagged columns that are blank in the struct of an update, and that Select does not name.
func (cb *Callbacks) blankColumns(db *gorm.DB) (columns []string) {
	stmt := db.Statement
	if db.Error != nil || stmt.Schema == nil {
		return nil
	}
	values := reflect.ValueOf(stmt.Dest)
	for values.Kind() == reflect.Pointer {
		values = values.Elem()
	}
	m, _ := cb.app.Models.Of(db, stmt.Schema) // a bad tag is for Create and Setup to report
	if m == nil || values.Kind() != reflect.Struct {
		return nil
	}
	source := gorm.Statement{DB: db, Schema: stmt.Schema}
	if values.Type() != stmt.Schema.ModelType && source.Parse(stmt.Dest) != nil {
		return nil
	}
	for _, f := range m.Fields {
		field := source.Schema.LookUpField(f.Column.DBName)
		if field != nil && record.OfStruct(values).IsBlank(field) && !selectsByName(stmt, field.DBName) {
			columns = append(columns, field.DBName)
		}
	}
	return columns
}

// selectsByName reports whether Select has the column other than through a star, which Save adds.
func selectsByName(stmt *gorm.Statement, column string) bool {
	names := slices.DeleteFunc(slices.Clone(stmt.Selects), func(name string) bool { return strings.HasSuffix(name, "*") })
	selected, _ := (&gorm.Statement{Schema: stmt.Schema, Table: stmt.Table, Selects: names}).SelectAndOmitColumns(false, false)
	return selected[column]
}
