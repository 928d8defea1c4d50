package appdb

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/record"
)

const recordsPerBatch = 1000

// EachRecord finds the model's records through db, soft-deleted ones too, on the
// primary. Unlike FindInBatches it copes with any primary key, or none.
//
// A batch is the records that are after one key and not after the next, with no LIMIT.
// So one comparison decides on both sides of each bound, and every record is met once,
// even if ORDER BY disagrees with it, as on an enum, or a key does not survive the trip
// through its Go type. The order only helps to choose bounds that keep batches small.
func EachRecord(db *gorm.DB, engine dialect.Dialect, m *model.Model, visit func(record.Record) error) error {
	b := &batches{db: db, engine: engine, model: m, records: reflect.New(reflect.SliceOf(m.Schema.ModelType))}
	for _, field := range m.Schema.PrimaryFields {
		b.key = append(b.key, clause.Column{Table: clause.CurrentTable, Name: field.DBName})
	}
	if len(b.key) == 0 {
		return eachUnkeyed(b.query(nil), m, visit)
	}
	var from []any // A nil bound is the start or the end of the table.
	for {
		to, err := b.boundAfter(from)
		if err != nil {
			return err
		}
		count, err := b.visitBetween(from, to, visit)
		switch {
		case err != nil || to == nil:
			return err
		case count > 0:
			from = to
		default: // The server's bound is not after the last one, so no later bound can be trusted.
			_, err := b.visitBetween(from, nil, visit)
			return err
		}
	}
}

// batches reads a model's records by ranges of their key.
type batches struct {
	db      *gorm.DB
	engine  dialect.Dialect
	model   *model.Model
	key     []clause.Column
	records reflect.Value // a pointer to a slice, which each batch reuses
}

// query returns the caller's chain with the conditions added, in the order of the key.
// Scopes come last, after the caller's own.
func (b *batches) query(conditions []clause.Expression, scopes ...func(*gorm.DB) *gorm.DB) *gorm.DB {
	narrow := func(db *gorm.DB) *gorm.DB {
		KeepOnlyConditions(db.Statement)
		if len(conditions) > 0 {
			Narrow(db.Statement, conditions...)
		}
		for _, column := range b.key {
			db = db.Order(clause.OrderByColumn{Column: column})
		}
		return db.Limit(math.MaxInt) // This overrides a default limit of the server's.
	}
	scopes = slices.Insert(scopes, 0, mapAliases(b.model.Schema), narrow)
	return onPrimary(b.db).Unscoped().Model(b.model.NewValue()).Scopes(Last(scopes...))
}

// boundAfter returns the key that ends the batch after from, up to any NULL in it. It is nil for the last batch.
func (b *batches) boundAfter(from []any) ([]any, error) {
	onlyTheKey := func(db *gorm.DB) *gorm.DB {
		db.Statement.Preloads = nil
		db.Statement.SkipHooks = true
		return db.Clauses(clause.Select{Columns: b.key}).Offset(recordsPerBatch - 1).Limit(1)
	}
	last := b.model.NewValue()
	found := b.query(between(b.key, from, nil), onlyTheKey).Find(last)
	if found.Error != nil || found.RowsAffected == 0 {
		return nil, found.Error
	}
	var bound []any
	for _, value := range b.keyOf(reflect.ValueOf(last).Elem()) {
		if _, notNull := record.SQLText(value); !notNull { // No comparison with NULL is true.
			break
		}
		bound = append(bound, value)
	}
	return bound, nil
}

// visitBetween visits the records of one batch, and returns how many it found.
func (b *batches) visitBetween(from, to []any, visit func(record.Record) error) (int, error) {
	found := b.query(between(b.key, from, to)).Find(b.records.Interface())
	if b.engine.Classify(found.Error) == dialect.UnknownColumns {
		found = b.query(between(b.key, from, to)).Session(&gorm.Session{QueryFields: true}).Find(b.records.Interface())
	}
	if found.Error != nil {
		return 0, found.Error
	}
	records := b.records.Elem()
	mayRepeat := len(found.Statement.Joins) > 0 // a join may find one record several times
	for i := range records.Len() {
		if mayRepeat && i > 0 && reflect.DeepEqual(b.keyOf(records.Index(i-1)), b.keyOf(records.Index(i))) {
			continue
		}
		if err := visit(record.OfStruct(records.Index(i))); err != nil {
			return 0, err
		}
	}
	return records.Len(), nil
}

func (b *batches) keyOf(fields reflect.Value) []any {
	values := make([]any, len(b.key))
	for i, field := range b.model.Schema.PrimaryFields {
		values[i], _ = field.ValueOf(b.db.Statement.Context, fields)
	}
	return values
}

// mapAliases returns a scope for a driver that puts the table before each column's
// name, where GORM would find only blank records.
func mapAliases(s *schema.Schema) func(*gorm.DB) *gorm.DB {
	return func(db *gorm.DB) *gorm.DB {
		mapping := map[string]string{}
		for _, column := range s.DBNames {
			mapping[cmp.Or(db.Statement.Table, s.Table)+"."+column] = column
		}
		maps.Copy(mapping, db.Statement.ColumnMapping)
		return db.MapColumns(mapping)
	}
}

// eachUnkeyed streams the records, since nothing tells where a batch ended. Hooks
// and preloads cannot run meanwhile: they might wait for the connection.
func eachUnkeyed(query *gorm.DB, m *model.Model, visit func(record.Record) error) error {
	loadsMore := (m.Schema.AfterFind || len(query.Statement.Preloads) > 0) && !query.Statement.SkipHooks
	for _, f := range m.Fields {
		if input, ok := f.UnstoredInput(); ok && loadsMore {
			return fault.Tag(f.Label, fmt.Errorf("its counter depends on %s, which no hook or Preload can load without a primary key; "+
				"give the model one", input))
		}
	}
	rows, err := query.Rows()
	if err != nil {
		return err
	}
	defer rows.Close()
	scanner := query.Session(&gorm.Session{NewDB: true}).MapColumns(query.Statement.ColumnMapping)
	for rows.Next() {
		r := record.Empty(m.Schema)
		if err := scanner.ScanRows(rows, r.Struct().Addr().Interface()); err != nil {
			return err
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	return rows.Err()
}

// between returns the conditions that a key is after from, and not after to. A bound
// has values for the key's first columns, and is nil if there is none.
func between(key []clause.Column, from, to []any) (conditions []clause.Expression) {
	if from != nil {
		conditions = append(conditions, after(key, from))
	}
	if to != nil {
		conditions = append(conditions, notAfter(key, to))
	}
	// These further conditions follow from the two above, and let any server use the index.
	for i, column := range key[:len(from)] {
		conditions = append(conditions, clause.Gte{Column: column, Value: from[i]})
		if i >= len(to) {
			break
		}
		conditions = append(conditions, clause.Lte{Column: column, Value: to[i]})
		if !reflect.DeepEqual(from[i], to[i]) {
			break
		}
	}
	return conditions
}

// after returns the condition that a key is after a bound. A NULL is after nothing.
func after(key []clause.Column, bound []any) clause.Expression {
	greater := clause.Gt{Column: key[0], Value: bound[0]}
	if len(bound) == 1 {
		return greater
	}
	return gorm.Expr("(? OR ? = ? AND ?)", greater, key[0], bound[0], after(key[1:], bound[1:]))
}

// notAfter is the exact opposite of after.
func notAfter(key []clause.Column, bound []any) clause.Expression {
	if len(bound) == 1 {
		return gorm.Expr("(? IS NULL OR ?)", key[0], clause.Lte{Column: key[0], Value: bound[0]})
	}
	less := clause.Lt{Column: key[0], Value: bound[0]}
	return gorm.Expr("(? IS NULL OR ? OR ? = ? AND ?)", key[0], less, key[0], bound[0], notAfter(key[1:], bound[1:]))
}

// Usable returns an error if the named call cannot work through db.
func Usable(db *gorm.DB, call string) error {
	if db == nil || db.Statement == nil {
		return fmt.Errorf("seqplugin: %s got nil: %w; pass an open *gorm.DB", call, gorm.ErrInvalidData)
	}
	return db.Error
}

// onPrimary does what dbresolver.Write does, without linking that module.
func onPrimary(db *gorm.DB) *gorm.DB {
	return db.Session(&gorm.Session{}).Set("gorm:db_resolver:write", struct{}{})
}

// Last returns a scope that runs the given ones after all of the caller's. GORM puts off
// a scope that another one adds until the next round, so this one waits for many rounds.
func Last(scopes ...func(*gorm.DB) *gorm.DB) func(*gorm.DB) *gorm.DB {
	const deepestNesting = 16
	for range deepestNesting {
		inner := scopes
		scopes = []func(*gorm.DB) *gorm.DB{func(db *gorm.DB) *gorm.DB { return db.Scopes(inner...) }}
	}
	return scopes[0]
}

// KeepOnlyConditions drops all that a caller's chain says about columns, order and locks.
func KeepOnlyConditions(stmt *gorm.Statement) {
	stmt.Selects, stmt.Omits, stmt.Distinct = nil, nil, false
	for _, name := range []string{"SELECT", "ORDER BY", "LIMIT", "FOR"} {
		delete(stmt.Clauses, name)
	}
}

// Narrow makes the conditions hold for the whole of the caller's WHERE, which may have an OR.
func Narrow(stmt *gorm.Statement, conditions ...clause.Expression) {
	where := stmt.Clauses["WHERE"]
	if theirs, ok := where.Expression.(clause.Where); ok && len(theirs.Exprs) > 0 {
		conditions = append(conditions, Parenthesized(theirs))
	}
	where.Name = "WHERE"
	where.Expression = clause.Where{Exprs: conditions}
	stmt.Clauses["WHERE"] = where
}

// Parenthesized returns a WHERE clause as one condition.
func Parenthesized(where clause.Where) clause.Expression {
	return clause.Expr{SQL: "(?)", Vars: []any{withoutKeyword{where}}}
}

// withoutKeyword wraps a WHERE clause, so that GORM does not write the word WHERE before it.
type withoutKeyword struct{ where clause.Where }

func (w withoutKeyword) Build(builder clause.Builder) { w.where.Build(builder) }
