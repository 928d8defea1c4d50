package gormfill

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/store"
)

// assignment is one call to Assign. It works on a copy of the record, so the
// caller's struct changes only on success.
type assignment struct {
	model   *model
	record  record // the caller's
	key     clause.Expression
	fields  []*field
	columns []*schema.Field // what is read from the stored record
	query   *gorm.Statement // which reads them
}

// Assign fills the named fields of a stored record, or all outside its key.
func (f *Filler) Assign(db *gorm.DB, value any, names []string) error {
	if value == nil {
		return fmt.Errorf("seqplugin: Assign got nil: %w; pass a pointer to a model", gorm.ErrInvalidData)
	}
	if err := usable(db, "Assign"); err != nil {
		return err
	}
	a, err := f.newAssignment(db, value, names)
	if err != nil {
		return err
	}
	t, err := f.route(db.Session(&gorm.Session{}).Where(a.key).Scopes(a.selecting), a.model)
	if err != nil || db.DryRun {
		return err
	}
	inTable, err := t.fields(a.model)
	if err != nil {
		return err
	}
	for i, field := range a.fields {
		a.fields[i] = inTable[slices.Index(a.model.fields, field)]
	}
	a.query = t.db.Statement

	// The route has chosen the database, which for a transaction GORM would not.
	routed := db.Session(&gorm.Session{NewDB: true, Initialized: true})
	routed.Statement.ConnPool = a.query.ConnPool
	routed = routed.Session(&gorm.Session{})
	var numbered record
	run := func(tx *gorm.DB, ownsTx bool) {
		t.db = tx.Table("?", clause.Expr{SQL: t.table()})
		numbered, err = a.run(t, ownsTx)
	}
	if t.inTransaction() {
		run(routed, false)
	} else if txErr := routed.Transaction(func(tx *gorm.DB) error { run(tx, true); return err }); err == nil {
		err = a.explain(txErr)
	}
	if err != nil {
		return err
	}
	for _, field := range a.fields {
		a.record.copyFrom(numbered, field.column)
	}
	return nil
}

func (f *Filler) newAssignment(db *gorm.DB, value any, names []string) (_ *assignment, err error) {
	a := &assignment{}
	if a.model, err = f.parse(db, value); err != nil {
		return nil, err
	}
	s := a.model.schema
	if a.record, err = recordOf(s, reflect.ValueOf(value)); err != nil {
		return nil, err
	}
	var named []*field
	for _, name := range names {
		field := a.model.field(a.model.fields, name)
		if field == nil || field.column.PrimaryKey {
			return nil, fmt.Errorf("%w: %s.%s: Assign found no such tagged field; name one that has a seq tag and is not in the key", fault.ErrInvalidTag, s.Name, name)
		}
		named = append(named, field)
	}
	for _, field := range a.model.fields {
		if field.column.PrimaryKey || named != nil && !slices.Contains(named, field) {
			continue
		}
		a.fields = append(a.fields, field)
		a.read(field.column)
		a.read(field.inputs.columns()...)
		for _, name := range s.DBNames { // a method may look at any column
			if column := s.FieldsByDBName[name]; field.inputs.callsMethods() && column.Readable && (column.Creatable || column.Updatable) {
				a.read(column)
			}
		}
	}
	if len(a.fields) == 0 {
		return nil, fmt.Errorf("%w: %s: Assign found nothing to fill; tag a field that is not in the key", fault.ErrInvalidTag, s.Name)
	}

	var key []clause.Expression
	for _, column := range s.PrimaryFields {
		if v, zero := column.ValueOf(db.Statement.Context, a.record.fields); !zero {
			key = append(key, clause.Eq{Column: clause.Column{Name: column.DBName}, Value: v})
		}
	}
	if len(key) == 0 || len(key) < len(s.PrimaryFields) {
		return nil, fmt.Errorf("seqplugin: %s: %w; pass Assign a stored record with its key set", a.fields[0].label, gorm.ErrPrimaryKeyRequired)
	}
	a.key = clause.And(key...)
	return a, nil
}

func (a *assignment) read(columns ...*schema.Field) {
	for _, column := range columns {
		if !slices.Contains(a.columns, column) {
			a.columns = append(a.columns, column)
		}
	}
}

// selecting is a scope that keeps the caller's conditions and decides the rest.
func (a *assignment) selecting(db *gorm.DB) *gorm.DB {
	withoutShape(db.Statement)
	columns := make([]clause.Column, len(a.columns))
	for i, column := range a.columns {
		columns[i] = clause.Column{Name: column.DBName}
	}
	return db.Clauses(clause.Select{Columns: columns})
}

func (a *assignment) run(t target, ownsTx bool) (record, error) {
	stored, err := a.lock(t)
	if err != nil {
		return record{}, a.explain(err)
	}
	r := a.record.clone(a.model.schema)
	for _, column := range a.columns {
		if !isBlank(stored.get(column)) || !isTimeType(column.FieldType) { // a date that is not stored yet is the caller's
			r.copyFrom(stored, column)
		}
	}
	n := numbering{target: t, model: a.model, records: []record{r}, dates: t.dating(), ownsTx: func() bool { return ownsTx }}
	if _, err = n.fill(a.fields, false); err == nil && len(n.cells) > 0 {
		values := map[string]any{}
		for _, c := range n.cells {
			values[c.field.column.DBName] = r.get(c.field.column).Interface()
		}
		// It goes by the table alone, so a field that is closed to GORM's updates is written too.
		err = a.explain(t.db.Session(&gorm.Session{}).Where(a.key).UpdateColumns(values).Error)
	}
	if err != nil {
		n.undo()
		return record{}, err
	}
	return r, n.keep()
}

func (a *assignment) lock(t target) (stored record, err error) {
	ctx, cancel := context.WithTimeout(t.ctx(), t.filler.config.Timeout)
	defer cancel()
	if err := t.sequences.ReserveWrite(ctx, t.conn()); err != nil {
		return stored, err
	}
	d := t.sequences.Dialect()
	missing := gorm.ErrRecordNotFound
	err = store.AwaitLock(ctx, d, func(wait time.Duration) error {
		query := d.Select(dialect.Read{Selects: []string{a.query.SQL.String()}, Lock: dialect.Exclusive, Wait: wait})
		return dialect.Each(ctx, t.conn(), query, a.query.Vars, func(rows *sql.Rows) (err error) {
			stored, err = scanRecord(a.query, rows, a.model, a.columns)
			missing = nil
			return err
		})
	})
	return stored, cmp.Or(err, missing)
}

func (a *assignment) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("seqplugin: %s: Assign: %w; check that the record is stored and not locked for longer than WithTimeout, then %s", a.fields[0].label, err, store.RunAgain)
}
