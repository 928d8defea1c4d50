package gormapi

import (
	"cmp"
	"database/sql"
	"fmt"
	"maps"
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

const (
	maxAssigned      = 10_000 // One statement locks all records, and servers limit its values and its result.
	recordsPerUpdate = 500    // The server compares each record with every other one of its UPDATE.
)

// assignment is one call to Assign. It works on copies of the records, so the
// caller's structs change only on success.
type assignment struct {
	db      *gorm.DB // the caller's chain
	model   *model.Model
	fields  []*model.Field
	records []record.Record // the caller's
	keys    [][]any         // the distinct primary keys of the records, in their order
	keyAt   map[string]int  // the position of each in keys, by its text
	columns []*schema.Field // what is read from the stored records
	query   *gorm.Statement // the SELECT that reads those columns
	table   *clause.Expr    // if set, the table with a hint that keeps statements on its key
}

// Assign fills the named fields, or all outside the key, of a stored record or a slice of them.
func Assign(app *appdb.App, db *gorm.DB, value any, names []string) error {
	if value == nil {
		return fmt.Errorf("seqplugin: Assign got nil: %w; pass a pointer to a model", gorm.ErrInvalidData)
	}
	if err := appdb.Usable(db, "Assign"); err != nil {
		return err
	}
	a, err := newAssignment(app, db, value, names)
	if err != nil || len(a.records) == 0 {
		return err
	}
	target, err := a.route(app)
	if err != nil || db.DryRun {
		return err
	}
	inTable, err := target.Fields(a.model)
	if err != nil {
		return err
	}
	for i, f := range a.fields {
		a.fields[i] = inTable[slices.Index(a.model.Fields, f)]
	}
	var numbered []record.Record
	err = inTransaction(db, target, a.fields, func(t appdb.Target, owns bool) (err error) {
		call := numbering.NewCall(t, a.model, nil)
		call.OwnsTransaction = owns
		if numbered, err = a.lock(&call); err != nil {
			return err
		}
		call.Records = numbered
		return a.number(&call)
	})
	if err != nil {
		return err
	}
	for _, r := range a.records {
		from := numbered[a.keyAt[keyText(a.model, r)]]
		for _, f := range a.fields {
			r.CopyFrom(from, f.Column)
		}
	}
	return nil
}

func newAssignment(app *appdb.App, db *gorm.DB, value any, names []string) (*assignment, error) {
	m, err := app.Models.Parse(db, value)
	if err != nil {
		return nil, err
	}
	a := &assignment{db: db, model: m, keyAt: map[string]int{}}
	if a.fields, err = assignable(m, names); err != nil {
		return nil, err
	}
	a.readToo(m.Schema.PrimaryFields)
	for _, f := range a.fields {
		a.readToo(columnsOf(m, f))
	}
	batch := reflect.Indirect(reflect.ValueOf(value))
	if batch.Kind() != reflect.Slice && batch.Kind() != reflect.Array {
		return a, a.add(reflect.ValueOf(value))
	}
	if batch.Len() > maxAssigned {
		return nil, fmt.Errorf("seqplugin: %s: %w: Assign got %d records; pass at most %d at a time, in one transaction if need be",
			a.fields[0].Label, gorm.ErrInvalidData, batch.Len(), maxAssigned)
	}
	for i := range batch.Len() {
		if err := a.add(batch.Index(i)); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// add notes one of the caller's records. A record that is listed twice gets one number.
func (a *assignment) add(v reflect.Value) error {
	r, err := record.Of(a.model.Schema, v)
	if err != nil {
		return err
	}
	var key []any
	for _, column := range a.model.Schema.PrimaryFields {
		if v, zero := column.ValueOf(a.db.Statement.Context, r.Struct()); !zero {
			key = append(key, v)
		}
	}
	if len(key) == 0 || len(key) < len(a.model.Schema.PrimaryFields) {
		return fmt.Errorf("seqplugin: %s: %w; pass Assign stored records with their keys set", a.fields[0].Label, gorm.ErrPrimaryKeyRequired)
	}
	text := keyText(a.model, r)
	if _, listed := a.keyAt[text]; !listed {
		a.keyAt[text], a.keys = len(a.keys), append(a.keys, key)
	}
	a.records = append(a.records, r)
	return nil
}

// keyText returns a text that is equal for equal primary keys.
func keyText(m *model.Model, r record.Record) (key string) {
	for _, column := range m.Schema.PrimaryFields {
		if v := r.Get(column); v.IsValid() {
			text, _ := record.SQLText(v.Interface())
			key += text + "\x00"
		}
	}
	return key
}

// assignable returns the named fields in the model's order, or with no names, all outside the key.
// A source and its followers go together, whichever of them is named.
func assignable(m *model.Model, names []string) (fields []*model.Field, err error) {
	var named []*model.Field
	for _, name := range names {
		i := m.IndexOf(name)
		if i < 0 || m.Fields[i].Column.PrimaryKey {
			return nil, fmt.Errorf("%w: %s.%s: Assign found no such tagged field; name one that has a seq tag and is not in the key",
				fault.ErrInvalidTag, m.Schema.Name, printable(name))
		}
		named = append(named, m.Fields[i].Counted())
	}
	for _, f := range m.Fields {
		wanted := named == nil || slices.Contains(named, f.Counted())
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

func (a *assignment) explain(err error) error {
	return fmt.Errorf("seqplugin: %s: Assign: %w; check that the record is stored and not locked for longer than WithTimeout, then %s",
		a.fields[0].Label, err, store.RunAgain)
}

// columnsOf returns the field's own column, and all that its tag may look at.
func columnsOf(m *model.Model, f *model.Field) []*schema.Field {
	columns := append(f.InputColumns(), f.Column, f.Counted().Column)
	for _, name := range m.Schema.DBNames {
		if column := m.Schema.FieldsByDBName[name]; f.CallsMethods() && column.Readable && (column.Creatable || column.Updatable) {
			columns = append(columns, column)
		}
	}
	return columns
}

func (a *assignment) readToo(columns []*schema.Field) {
	for _, column := range columns {
		if !slices.Contains(a.columns, column) {
			a.columns = append(a.columns, column)
		}
	}
}

// route builds the query for the stored records, and returns its table. Of the caller's chain it keeps only the conditions.
func (a *assignment) route(app *appdb.App) (appdb.Target, error) {
	selecting := func(db *gorm.DB) *gorm.DB {
		appdb.KeepOnlyConditions(db.Statement)
		appdb.Narrow(db.Statement, a.hasAnyOf(a.keys))
		if len(a.keys) > 1 { // All calls lock in this order, so two of them cannot deadlock.
			for _, column := range asColumns(a.model.Schema.PrimaryFields) {
				db = db.Order(clause.OrderByColumn{Column: column})
			}
		}
		db.Statement.TableExpr = cmp.Or(a.table, db.Statement.TableExpr)
		return db.Clauses(clause.Select{Columns: asColumns(a.columns)})
	}
	t, err := app.Route(a.db.Session(&gorm.Session{}).Scopes(appdb.Last(selecting)), a.model)
	if err == nil {
		a.query = t.DB.Statement
	}
	return t, err
}

func asColumns(fields []*schema.Field) (columns []clause.Column) {
	for _, field := range fields {
		columns = append(columns, clause.Column{Name: field.DBName})
	}
	return columns
}

// hasAnyOf returns the condition that a record has one of the primary keys.
func (a *assignment) hasAnyOf(keys [][]any) clause.Expression {
	var conditions []clause.Expression
	if len(keys) == 1 {
		for i, column := range asColumns(a.model.Schema.PrimaryFields) {
			conditions = append(conditions, clause.Eq{Column: column, Value: keys[0][i]})
		}
		return clause.And(conditions...)
	}
	// MariaDB turns one long list into a join, which locks in another order.
	for some := range slices.Chunk(keys, recordsPerUpdate) {
		column, values := schema.ToQueryValues("", a.model.Schema.PrimaryFieldDBNames, some)
		conditions = append(conditions, clause.IN{Column: column, Values: values})
	}
	return appdb.Parenthesized(clause.Where{Exprs: []clause.Expression{clause.Or(conditions...)}})
}

// lock locks the stored records. For each key it returns a copy of the caller's record, overlaid with the stored values.
func (a *assignment) lock(call *numbering.Call) ([]record.Record, error) {
	stored, err := a.readLocked(call)
	if err != nil {
		return nil, a.explain(err)
	}
	copies := make([]record.Record, len(a.keys))
	for i, r := range a.records {
		at := a.keyAt[keyText(a.model, r)]
		if _, found := stored[at]; !found {
			return nil, a.explain(fmt.Errorf("record %d: %w", i, gorm.ErrRecordNotFound))
		}
		copies[at] = r.Clone(a.model.Schema)
		for _, column := range a.columns {
			dateNotStoredYet := record.IsTime(column.FieldType) && stored[at].IsBlank(column)
			if !dateNotStoredYet {
				copies[at].CopyFrom(stored[at], column)
			}
		}
		for _, f := range a.fields {
			if err := call.Locator.RequireSaved(f, r, copies[at]); err != nil {
				return nil, err
			}
		}
	}
	return copies, nil
}

// readLocked returns the stored records by the position of their keys.
func (a *assignment) readLocked(call *numbering.Call) (map[int]record.Record, error) {
	t := call.Target
	ctx, cancel := t.WithTimeout()
	defer cancel()
	if err := t.Sequences.ReserveWrite(ctx, t.Conn()); err != nil {
		return nil, err
	}
	if err := a.fitToKeys(call); err != nil {
		return nil, err
	}
	stored := map[int]record.Record{}
	scan := func(rows *sql.Rows) error {
		r, err := record.Scan(a.query.Context, rows, a.model.Schema, a.columns)
		// A single key may be spelled in any way that the server takes for the stored one.
		if at, listed := a.keyAt[keyText(a.model, r)]; listed || len(a.keys) == 1 {
			stored[at] = r
		}
		return err
	}
	return stored, store.AwaitLock(ctx, t.Dialect(), func(wait time.Duration) error {
		read := dialect.Read{Selects: []string{a.query.SQL.String()}, Lock: dialect.Exclusive, Wait: wait}
		return dialect.Each(ctx, t.Conn(), t.Dialect().Select(read), a.query.Vars, scan)
	})
}

// fitToKeys adapts the query to the table's unique keys, which are known only once the query has been routed.
func (a *assignment) fitToKeys(call *numbering.Call) error {
	t, columns := call.Target, len(a.columns)
	table, err := t.DescribeOnce()
	if err != nil {
		return err
	}
	for _, f := range a.fields {
		a.readToo(call.ColumnsAsked(table, f))
	}
	keys, _ := appdb.UniqueKeys(a.model.Schema, table)
	isNotInModelsKey := func(name string) bool { return !slices.Contains(a.model.Schema.PrimaryFieldDBNames, name) }
	for _, key := range keys {
		// For a long list of keys, MySQL may choose to scan the table, and would lock all of it.
		if len(a.keys) > 1 && key.Name != "" && key.Primary && !slices.ContainsFunc(key.Columns, isNotInModelsKey) {
			a.table = &clause.Expr{SQL: t.Table() + t.Dialect().UsingKey(key)}
		}
	}
	if a.table != nil || len(a.columns) > columns {
		_, err = a.route(t.App)
	}
	return err
}

// number fills and stores the blank fields of all the locked records. If it fails, it changes none.
func (a *assignment) number(call *numbering.Call) error {
	_, err := call.CopyFromSources(a.fields, false)
	if err == nil {
		_, err = call.Fill(a.fields, false)
	}
	if err == nil {
		err = call.RequireRoom()
	}
	if err == nil {
		err = a.store(call)
	}
	if isDuplicate(call.Target, err) {
		call.Doubt(err)
		if collision := call.FindCollision(call.Target.Conn(), err, false); collision != nil {
			err = fmt.Errorf("%w (%w)", collision, err)
		}
	}
	if err != nil {
		call.Undo()
		return err
	}
	return call.Keep()
}

// store writes the call's numbers. It updates the table without its model, so that a field with <-:create is written too.
func (a *assignment) store(call *numbering.Call) error {
	byRecord := map[int][]numbering.Number{}
	for _, n := range call.Written() {
		byRecord[n.Record] = append(byRecord[n.Record], n)
	}
	if len(byRecord) > recordsPerUpdate && !call.HasSavepoint() { // A later UPDATE may fail after the first has run.
		if err := call.RequireTransaction(a.fields[0].Label); err != nil {
			return err
		}
	}
	for records := range slices.Chunk(slices.Sorted(maps.Keys(byRecord)), recordsPerUpdate) {
		var keys [][]any
		values, branches := map[string]any{}, map[string][]any{}
		for _, at := range records {
			keys = append(keys, a.keys[at])
			for _, n := range byRecord[at] {
				column, value := n.Field.Column.DBName, call.Records[at].Get(n.Field.Column).Interface()
				values[column], branches[column] = value, append(branches[column], a.hasAnyOf(a.keys[at:at+1]), value)
			}
		}
		for column, vars := range branches {
			if len(records) > 1 {
				values[column] = gorm.Expr("CASE"+strings.Repeat(" WHEN ? THEN ?", len(vars)/2)+" ELSE ? END", append(vars, clause.Column{Name: column})...)
			}
		}
		update := call.Target.DB.Session(&gorm.Session{}).Where(a.hasAnyOf(keys))
		update.Statement.TableExpr = cmp.Or(a.table, update.Statement.TableExpr)
		if err := update.UpdateColumns(values).Error; err != nil {
			return a.explain(err)
		}
	}
	return nil
}
