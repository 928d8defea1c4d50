package seqplugin

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/store"
)

// Assign numbers a row that is already stored, such as a draft that is being
// finalised. model points to a struct with its primary key set. fields names
// tagged fields outside the key, and defaults to all of them.
//
// Assign locks the row in tx, or in a transaction of its own if tx is none. It
// takes and writes a number only where the stored field is blank, so a repeated
// call uses no second number. Scope and date come from the stored row; a date
// that is not stored yet comes from model. Afterwards model holds the stored
// numbers. No hooks run and no other column changes.
func (p *Plugin) Assign(tx *gorm.DB, model any, fields ...string) error {
	if tx == nil || model == nil {
		return fmt.Errorf("seqplugin: Assign got nil: %w; pass a *gorm.DB and a pointer to a model", gorm.ErrInvalidData)
	}
	if tx.Error != nil {
		return tx.Error
	}
	a := assignment{filler: filler{plugin: p, today: p.calendar.Today()}}
	if err := a.resolve(tx, model, fields); err != nil || tx.DryRun {
		return err
	}
	joined := inTransaction(tx)
	a.ownsTx = func() bool { return !joined }
	var err error
	if joined {
		err = a.run(tx)
	} else if txErr := tx.Transaction(func(tx *gorm.DB) error { err = a.run(tx); return err }); err == nil {
		err = a.explain(txErr)
	}
	if err != nil {
		return err
	}
	for _, f := range a.fields {
		a.target.restore(f.column, a.rows[0].get(f.column))
	}
	return nil
}

// assignment is one call to Assign. Its filler works on a copy of the stored
// row, so the caller's struct changes only on success.
type assignment struct {
	filler
	model    *schema.Schema
	target   row
	fields   []*field
	key      clause.Expression
	storedIn string // the quoted table
}

func (a *assignment) resolve(tx *gorm.DB, model any, names []string) error {
	plan, err := a.plugin.parse(tx, model)
	if err != nil {
		return err
	}
	a.model = plan.model
	if a.target, err = rowOf(a.model, reflect.ValueOf(model)); err != nil {
		return err
	}
	for _, f := range plan.fields {
		if !f.column.PrimaryKey && (len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return a.model.LookUpField(name) == f.column })) {
			a.fields = append(a.fields, f)
		}
	}
	for _, name := range names {
		if !slices.ContainsFunc(a.fields, func(f *field) bool { return a.model.LookUpField(name) == f.column }) {
			return fmt.Errorf("%w: %s.%s: Assign found no such tagged field; name one that has a seq tag and is not in the key", ErrInvalidTag, a.model.Name, name)
		}
	}
	if len(a.fields) == 0 {
		return fmt.Errorf("%w: %s: Assign found nothing to fill; tag a field that is not in the key", ErrInvalidTag, a.model.Name)
	}

	var key []clause.Expression
	for _, column := range a.model.PrimaryFields {
		if v, zero := column.ValueOf(tx.Statement.Context, a.target.fields); !zero {
			key = append(key, clause.Eq{Column: clause.Column{Name: column.DBName}, Value: v})
		}
	}
	if len(key) == 0 || len(key) < len(a.model.PrimaryFields) {
		return fmt.Errorf("seqplugin: %s: %w; pass Assign a stored row with its key set", a.fields[0].label, gorm.ErrPrimaryKeyRequired)
	}
	a.key = clause.And(key...)
	a.table, err = a.plugin.tableFor(a.fields[0].sequence)
	return err
}

func (a *assignment) run(tx *gorm.DB) (err error) {
	a.db = tx.Model(reflect.New(a.model.ModelType).Interface())
	if err := a.load(); err != nil {
		return a.explain(err)
	}
	defer func() {
		if err != nil {
			a.undo()
		}
	}()
	if err := a.fill(a.fields); err != nil || len(a.generated) == 0 {
		return err
	}
	values := map[string]any{}
	for _, c := range a.generated {
		values[c.field.column.DBName] = a.rows[0].get(c.field.column).Interface()
	}
	return a.explain(store.Model{DB: a.db}.Update(a.storedIn, a.key, values))
}

// load locks the stored row and copies from it what numbering depends on.
func (a *assignment) load() error {
	var columns []*schema.Field
	for _, f := range a.fields {
		columns = append(columns, f.column, f.scope, f.date)
	}
	columns = slices.DeleteFunc(columns, func(c *schema.Field) bool { return c == nil })
	ctx, cancel := context.WithTimeout(a.db.Statement.Context, a.plugin.config.counter.Timeout)
	defer cancel()
	if err := a.table.LockSQLite(ctx, store.ConnOf(a.db)); err != nil {
		return err
	}
	stored, table, err := store.Model{DB: a.db.WithContext(ctx)}.Lock(a.key, columns)
	if err != nil {
		return err
	}
	copied := row{fields: reflect.New(a.model.ModelType).Elem()}
	for i, column := range columns {
		v := stored[i]
		if isBlank(v) && isTimeType(column.FieldType) {
			v = a.target.get(column)
		}
		if !isBlank(v) {
			column.ReflectValueOf(ctx, copied.fields).Set(v)
		}
	}
	a.rows, a.storedIn = []row{copied}, table
	return nil
}

// isBlank takes an empty string or time for no value, even in a nullable field.
func isBlank(v reflect.Value) bool {
	scalar, set := scalarOf(v)
	return !set || scalar.IsZero() && !isIntegerType(scalar.Type())
}

func (a *assignment) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("seqplugin: %s: Assign: %w; check that the row is stored, and run the transaction again", a.fields[0].label, err)
}
