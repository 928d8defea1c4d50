package seqplugin

import (
	"context"
	"fmt"
	"reflect"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"
)

// row is one record of a statement: an addressable struct, or else a map.
type row struct {
	fields  reflect.Value
	entries map[string]any
}

// rowsOf returns the records that stmt creates, or an error if they cannot be filled.
func rowsOf(stmt *gorm.Statement) ([]row, error) {
	model, dest := stmt.Schema, stmt.ReflectValue
	if dest.Kind() != reflect.Slice && dest.Kind() != reflect.Array {
		r, err := rowOf(model, dest)
		return []row{r}, err
	}
	rows := make([]row, dest.Len())
	for i := range rows {
		var err error
		if rows[i], err = rowOf(model, dest.Index(i)); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

var mapType = reflect.TypeFor[map[string]any]()

func rowOf(model *schema.Schema, v reflect.Value) (row, error) {
	var problem string
	switch record := reflect.Indirect(v); {
	case !record.IsValid() || v.Type() == mapType && v.IsNil():
		problem = "nil; pass only records that exist"
	case v.Type() == mapType:
		return row{entries: v.Interface().(map[string]any)}, nil
	case record.Type() != model.ModelType:
		problem = fmt.Sprintf("a %s; pass a *%s or a map[string]any", v.Type(), model.Name)
	case !record.CanAddr():
		problem = "a copy, where the number would be lost; pass a pointer"
	default:
		return row{fields: record}, nil
	}
	return row{}, fmt.Errorf("seqplugin: %s: %w: the record is %s", model.Name, gorm.ErrInvalidData, problem)
}

// withoutRepeats returns the slice of pointers with each record once. GORM lists
// a new record that several others belong to once for each of them.
func withoutRepeats(records reflect.Value) reflect.Value {
	if records.Kind() != reflect.Slice || records.Type().Elem().Kind() != reflect.Pointer || records.Len() < 2 {
		return records
	}
	distinct := reflect.MakeSlice(records.Type(), 0, records.Len())
	seen := make(map[uintptr]bool, records.Len())
	for i := range records.Len() {
		if record := records.Index(i); !seen[record.Pointer()] {
			seen[record.Pointer()] = true
			distinct = reflect.Append(distinct, record)
		}
	}
	if distinct.Len() == records.Len() {
		return records
	}
	return distinct
}

// keys returns the map's keys that GORM takes for the column.
func (r row) keys(column *schema.Field) (keys []string) {
	for key := range r.entries {
		if column.Schema.LookUpField(key) == column {
			keys = append(keys, key)
		}
	}
	return keys
}

// get returns the column's value, which is invalid if there is none.
func (r row) get(column *schema.Field) (v reflect.Value) {
	switch index := column.StructField.Index; {
	case r.entries != nil:
		for _, key := range r.keys(column) {
			if v = reflect.ValueOf(r.entries[key]); isSet(v) {
				break
			}
		}
		return v
	case len(index) == 1:
		return r.fields.Field(index[0])
	default: // unlike ReflectValueOf, this leaves a nil embedded pointer nil
		held, _ := column.ValueOf(context.Background(), r.fields)
		return reflect.ValueOf(held)
	}
}

func (r row) set(column *schema.Field, val value) {
	switch {
	case r.entries == nil && len(column.StructField.Index) == 1:
		val.store(r.get(column))
	case r.entries == nil:
		val.store(column.ReflectValueOf(context.Background(), r.fields))
	case val.text != "":
		r.setEntry(column, val.text)
	default:
		r.setEntry(column, val.number)
	}
}

// restore gives the column a stored value of its own type.
func (r row) restore(column *schema.Field, stored reflect.Value) {
	switch held := r.get(column); {
	case isSet(held) == isSet(stored) && valueOf(held) == valueOf(stored):
	case r.entries == nil:
		column.ReflectValueOf(context.Background(), r.fields).Set(stored)
	case isSet(stored):
		r.set(column, valueOf(stored))
	default:
		r.setEntry(column, nil)
	}
}

func (r row) setEntry(column *schema.Field, entry any) {
	keys := r.keys(column)
	if keys == nil {
		keys = []string{column.DBName}
	}
	for _, key := range keys {
		r.entries[key] = entry
	}
}

func (r row) clear(column *schema.Field) {
	if r.entries == nil {
		column.ReflectValueOf(context.Background(), r.fields).SetZero()
	}
	for _, key := range r.keys(column) {
		delete(r.entries, key)
	}
}
