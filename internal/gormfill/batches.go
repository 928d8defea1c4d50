package gormfill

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
)

const recordsPerBatch = 1000

// eachRecord finds the model's records through db, soft-deleted ones too, on the
// primary. Unlike FindInBatches it copes with any primary key, or none.
func eachRecord(db *gorm.DB, engine dialect.Dialect, m *model, visit func(record) error) error {
	key := m.schema.PrimaryFields
	var last []any
	query := func() *gorm.DB {
		return onPrimary(db).Unscoped().Model(m.newValue()).Scopes(m.mapAliases, func(db *gorm.DB) *gorm.DB { return batchAfter(db, key, last) })
	}
	if len(key) == 0 {
		return eachUnkeyed(query(), m, visit)
	}
	keyOf := func(fields reflect.Value) []any {
		values := make([]any, len(key))
		for i, column := range key {
			values[i], _ = column.ValueOf(db.Statement.Context, fields)
		}
		return values
	}
	batch := reflect.New(reflect.SliceOf(m.schema.ModelType))
	batch.Elem().Grow(recordsPerBatch)
	for {
		found := query().Find(batch.Interface())
		if engine.Classify(found.Error) == dialect.UnknownColumns {
			found = query().Session(&gorm.Session{QueryFields: true}).Find(batch.Interface())
		}
		if found.Error != nil {
			return found.Error
		}
		records := batch.Elem()
		joined := len(found.Statement.Joins) > 0 // a join may find one record several times
		for i := range records.Len() {
			if joined && i > 0 && reflect.DeepEqual(keyOf(records.Index(i-1)), keyOf(records.Index(i))) {
				continue
			}
			if err := visit(record{fields: records.Index(i)}); err != nil {
				return err
			}
		}
		if records.Len() < recordsPerBatch {
			return nil
		}
		last = keyOf(records.Index(records.Len() - 1))
	}
}

// mapAliases is a scope for a driver that puts the table before each column's
// name, where GORM would find only blank records.
func (m *model) mapAliases(db *gorm.DB) *gorm.DB {
	mapping := map[string]string{}
	for _, column := range m.schema.DBNames {
		mapping[cmp.Or(db.Statement.Table, m.schema.Table)+"."+column] = column
	}
	maps.Copy(mapping, db.Statement.ColumnMapping)
	return db.MapColumns(mapping)
}

// withoutShape drops all that a caller's chain says about columns, order and locks.
func withoutShape(stmt *gorm.Statement) {
	stmt.Selects, stmt.Omits, stmt.Distinct = nil, nil, false
	for _, name := range []string{"SELECT", "ORDER BY", "LIMIT", "FOR"} {
		delete(stmt.Clauses, name)
	}
}

// batchAfter narrows db to the batch that follows the key last, which is nil for the first.
func batchAfter(db *gorm.DB, key []*schema.Field, last []any) *gorm.DB {
	stmt := db.Statement
	withoutShape(stmt)
	if len(key) == 0 {
		return db.Limit(math.MaxInt) // which overrides any default of the server's
	}
	var equal, later []clause.Expression
	for i, field := range key {
		column := clause.Column{Table: clause.CurrentTable, Name: field.DBName}
		if db = db.Order(clause.OrderByColumn{Column: column}); last != nil {
			later = append(later, clause.And(append(slices.Clip(equal), clause.Gt{Column: column, Value: last[i]})...))
			equal = append(equal, expr("? = ?", column, last[i]))
		}
	}
	if last != nil {
		first := clause.Column{Table: clause.CurrentTable, Name: key[0].DBName}
		conditions := []clause.Expression{clause.Gte{Column: first, Value: last[0]}, expr("(?)", clause.Or(later...))}
		where := stmt.Clauses["WHERE"]
		if theirs, ok := where.Expression.(clause.Where); ok && len(theirs.Exprs) > 0 { // it may have an OR
			conditions = append(conditions, expr("(?)", whereCondition{theirs}))
		}
		where.Name, where.Expression = "WHERE", clause.Where{Exprs: conditions}
		stmt.Clauses["WHERE"] = where
	}
	return db.Limit(recordsPerBatch)
}

// eachUnkeyed streams the records, since nothing tells where a batch ended. Hooks
// and preloads cannot run meanwhile: they might wait for the connection.
func eachUnkeyed(query *gorm.DB, m *model, visit func(record) error) error {
	for _, f := range m.fields {
		if input := f.unstoredInput(); input != nil && (m.schema.AfterFind || len(query.Statement.Preloads) > 0) && !query.Statement.SkipHooks {
			return fault.Tag(f.label, fmt.Errorf("its counter depends on %s, which no hook or Preload can load without a primary key; give the model one", input.name))
		}
	}
	rows, err := query.Rows()
	if err != nil {
		return err
	}
	defer rows.Close()
	scanner := query.Session(&gorm.Session{NewDB: true}).MapColumns(query.Statement.ColumnMapping)
	for rows.Next() {
		r := m.newRecord()
		if err := scanner.ScanRows(rows, r.fields.Addr().Interface()); err != nil {
			return err
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	return rows.Err()
}
