package survey

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/record"
)

const recordsPerBatch = 1000

// eachRecord finds the model's records through db, soft-deleted ones too, on the
// primary. Unlike FindInBatches it copes with any primary key, or none.
func eachRecord(db *gorm.DB, engine dialect.Dialect, m *model.Model, visit func(record.Record) error) error {
	ctx := db.Statement.Context
	key := m.Schema.PrimaryFields
	var last []any
	query := func() *gorm.DB {
		nextBatch := func(db *gorm.DB) *gorm.DB { return batchAfter(db, key, last) }
		return appdb.OnPrimary(db).Unscoped().Model(m.NewValue()).Scopes(mapAliases(m.Schema), nextBatch)
	}
	if len(key) == 0 {
		return eachUnkeyed(query(), m, visit)
	}
	batch := reflect.New(reflect.SliceOf(m.Schema.ModelType))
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
		mayRepeat := len(found.Statement.Joins) > 0 // a join may find one record several times
		for i := range records.Len() {
			if mayRepeat && i > 0 && reflect.DeepEqual(keyOf(ctx, key, records.Index(i-1)), keyOf(ctx, key, records.Index(i))) {
				continue
			}
			if err := visit(record.OfStruct(records.Index(i))); err != nil {
				return err
			}
		}
		if records.Len() < recordsPerBatch {
			return nil
		}
		last = keyOf(ctx, key, records.Index(records.Len()-1))
	}
}

func keyOf(ctx context.Context, key []*schema.Field, fields reflect.Value) []any {
	values := make([]any, len(key))
	for i, column := range key {
		values[i], _ = column.ValueOf(ctx, fields)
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

// batchAfter narrows db to the batch that follows the key last, which is nil for the first.
func batchAfter(db *gorm.DB, key []*schema.Field, last []any) *gorm.DB {
	appdb.KeepOnlyConditions(db.Statement)
	if len(key) == 0 {
		return db.Limit(math.MaxInt) // which overrides any default of the server's
	}
	columns := make([]clause.Column, len(key))
	for i, field := range key {
		columns[i] = clause.Column{Table: clause.CurrentTable, Name: field.DBName}
		db = db.Order(clause.OrderByColumn{Column: columns[i]})
	}
	if last != nil {
		// The first condition follows from the second, and lets the server use the index.
		appdb.Narrow(db.Statement, clause.Gte{Column: columns[0], Value: last[0]}, after(columns, last))
	}
	return db.Limit(recordsPerBatch)
}

// after returns the condition that a key sorts after last.
func after(key []clause.Column, last []any) clause.Expression {
	var equal, later []clause.Expression
	for i, column := range key {
		greater := clause.Gt{Column: column, Value: last[i]}
		later = append(later, clause.And(append(slices.Clip(equal), greater)...))
		equal = append(equal, gorm.Expr("? = ?", column, last[i]))
	}
	return gorm.Expr("(?)", clause.Or(later...))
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
