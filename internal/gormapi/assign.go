package gormapi

import (
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/numbering"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/store"
)

// assignment is one call to Assign. It works on a copy of the record, so the
// caller's struct changes only on success.
type assignment struct {
	model   *model.Model
	record  record.Record // the caller's
	key     clause.Expression
	fields  []*model.Field
	columns []*schema.Field // what is read from the stored record
	query   *gorm.Statement // which reads them
}

// Assign fills the named fields of a stored record, or all outside its key.
func Assign(app *appdb.App, db *gorm.DB, value any, names []string) error {
	if value == nil {
		return fmt.Errorf("seqplugin: Assign got nil: %w; pass a pointer to a model", gorm.ErrInvalidData)
	}
	if err := appdb.Usable(db, "Assign"); err != nil {
		return err
	}
	a, err := newAssignment(app, db, value, names)
	if err != nil {
		return err
	}
	target, err := app.Route(db.Session(&gorm.Session{}).Scopes(appdb.Last(a.selecting)), a.model)
	if err != nil || db.DryRun {
		return err
	}
	if err := a.useRoute(target); err != nil {
		return err
	}
	var numbered record.Record
	err = inTransaction(db, target, a.fields, a.explain, func(t appdb.Target, owns bool) (err error) {
		numbered, err = a.number(t, owns)
		return err
	})
	if err != nil {
		return err
	}
	for _, f := range a.fields {
		a.record.CopyFrom(numbered, f.Column)
	}
	return nil
}

func newAssignment(app *appdb.App, db *gorm.DB, value any, names []string) (*assignment, error) {
	m, err := app.Models.Parse(db, value)
	if err != nil {
		return nil, err
	}
	r, err := record.Of(m.Schema, reflect.ValueOf(value))
	if err != nil {
		return nil, err
	}
	fields, err := assignable(m, names)
	if err != nil {
		return nil, err
	}
	var key []clause.Expression
	for _, column := range m.Schema.PrimaryFields {
		if v, zero := column.ValueOf(db.Statement.Context, r.Struct()); !zero {
			key = append(key, clause.Eq{Column: clause.Column{Name: column.DBName}, Value: v})
		}
	}
	if len(key) == 0 || len(key) < len(m.Schema.PrimaryFields) {
		return nil, fmt.Errorf("seqplugin: %s: %w; pass Assign a stored record with its key set", fields[0].Label, gorm.ErrPrimaryKeyRequired)
	}
	return &assignment{model: m, record: r, key: clause.And(key...), fields: fields, columns: columnsToRead(m, fields)}, nil
}

// assignable returns the named fields in the model's order, or with no names, all outside the key.
func assignable(m *model.Model, names []string) (fields []*model.Field, err error) {
	var named []int
	for _, name := range names {
		i := m.IndexOf(name)
		if i < 0 || m.Fields[i].Column.PrimaryKey {
			return nil, fmt.Errorf("%w: %s.%s: Assign found no such tagged field; name one that has a seq tag and is not in the key",
				fault.ErrInvalidTag, m.Schema.Name, printable(name))
		}
		named = append(named, i)
	}
	for i, f := range m.Fields {
		wanted := named == nil || slices.Contains(named, i)
		if wanted && !f.Column.PrimaryKey {
			fields = append(fields, f)
		}
	}
	if len(fields) == 0 {
		return nil, fmt.Errorf("%w: %s: Assign found nothing to fill; tag a field that is not in the key", fault.ErrInvalidTag, m.Schema.Name)
	}
	return fields, nil
}

// printable escapes a name from the caller, so that it cannot break the line of a log.
func printable(name string) string { return strings.Trim(fmt.Sprintf("%.300q", name), `"`) }

// columnsToRead returns the fields' own columns, and all that their tags may look at.
func columnsToRead(m *model.Model, fields []*model.Field) (columns []*schema.Field) {
	add := func(more ...*schema.Field) {
		for _, column := range more {
			if !slices.Contains(columns, column) {
				columns = append(columns, column)
			}
		}
	}
	for _, f := range fields {
		add(f.Column)
		add(f.InputColumns()...)
		if !f.CallsMethods() {
			continue
		}
		for _, name := range m.Schema.DBNames {
			column := m.Schema.FieldsByDBName[name]
			if column.Readable && (column.Creatable || column.Updatable) {
				add(column)
			}
		}
	}
	return columns
}

// selecting is a GORM scope that selects the record's columns. Of the caller's chain it keeps only the conditions.
func (a *assignment) selecting(db *gorm.DB) *gorm.DB {
	appdb.KeepOnlyConditions(db.Statement)
	appdb.Narrow(db.Statement, a.key)
	columns := make([]clause.Column, len(a.columns))
	for i, column := range a.columns {
		columns[i] = clause.Column{Name: column.DBName}
	}
	return db.Clauses(clause.Select{Columns: columns})
}

// useRoute takes the routed query, and the fields as they count in the routed table.
func (a *assignment) useRoute(t appdb.Target) error {
	inTable, err := t.Fields(a.model)
	if err != nil {
		return err
	}
	for i, f := range a.fields {
		a.fields[i] = inTable[slices.Index(a.model.Fields, f)]
	}
	a.query = t.DB.Statement
	return nil
}

// number locks the stored record, and fills and stores its blank fields.
func (a *assignment) number(t appdb.Target, ownsTransaction bool) (record.Record, error) {
	stored, err := a.lock(t)
	if err != nil {
		return record.Record{}, a.explain(err)
	}
	r := a.record.Clone(a.model.Schema)
	for _, column := range a.columns {
		dateNotStoredYet := record.IsTime(column.FieldType) && stored.IsBlank(column)
		if !dateNotStoredYet {
			r.CopyFrom(stored, column)
		}
	}
	call := numbering.NewCall(t, a.model, []record.Record{r})
	call.OwnsTransaction = ownsTransaction
	for _, f := range a.fields {
		if err := call.Locator.RequireSaved(f, a.record, r); err != nil {
			return record.Record{}, err
		}
	}
	err = call.Fill(a.fields)
	if err == nil {
		err = call.RequireRoom()
	}
	if err == nil {
		err = a.store(&call)
	}
	if isDuplicate(t, err) {
		call.Doubt(err)
		if collision := call.FindCollision(t.Conn(), err, false); collision != nil {
			err = fmt.Errorf("%w (%w)", collision, err)
		}
	}
	if err != nil {
		call.Undo()
		return record.Record{}, err
	}
	return r, call.Keep()
}

func (a *assignment) lock(t appdb.Target) (stored record.Record, err error) {
	ctx, cancel := t.WithTimeout()
	defer cancel()
	if err := t.Sequences.ReserveWrite(ctx, t.Conn()); err != nil {
		return stored, err
	}
	found := false
	scan := func(rows *sql.Rows) (err error) {
		found = true
		stored, err = record.Scan(a.query.Context, rows, a.model.Schema, a.columns)
		return err
	}
	err = store.AwaitLock(ctx, t.Dialect(), func(wait time.Duration) error {
		read := dialect.Read{Selects: []string{a.query.SQL.String()}, Lock: dialect.Exclusive, Wait: wait}
		return dialect.Each(ctx, t.Conn(), t.Dialect().Select(read), a.query.Vars, scan)
	})
	if err == nil && !found {
		err = gorm.ErrRecordNotFound
	}
	return stored, err
}

// store updates the table without its model, so that a field with <-:create is written too.
func (a *assignment) store(call *numbering.Call) error {
	if len(call.Numbers) == 0 {
		return nil
	}
	values := map[string]any{}
	for _, n := range call.Numbers {
		values[n.Field.Column.DBName] = call.Records[0].Get(n.Field.Column).Interface()
	}
	return a.explain(call.Target.DB.Session(&gorm.Session{}).Where(a.key).UpdateColumns(values).Error)
}

func (a *assignment) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("seqplugin: %s: Assign: %w; check that the record is stored and not locked for longer than WithTimeout, then %s",
		a.fields[0].Label, err, store.RunAgain)
}
