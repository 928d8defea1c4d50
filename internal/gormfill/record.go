package gormfill

import (
	"context"
	"fmt"
	"reflect"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"
)

// record is an addressable struct, or else a map.
type record struct {
	fields  reflect.Value
	entries map[string]any
	isNew   bool // it is yet to be inserted
}

// recordsOf returns the records that stmt creates, or an error if they cannot be filled.
func recordsOf(stmt *gorm.Statement) ([]record, error) {
	model, dest := stmt.Schema, stmt.ReflectValue
	if dest.Kind() != reflect.Slice && dest.Kind() != reflect.Array {
		r, err := recordOf(model, dest)
		r.isNew = true
		return []record{r}, err
	}
	records := make([]record, dest.Len())
	for i := range records {
		var err error
		if records[i], err = recordOf(model, dest.Index(i)); err != nil {
			return nil, err
		}
		records[i].isNew = true
	}
	return records, nil
}

var mapType = reflect.TypeFor[map[string]any]()

func recordOf(model *schema.Schema, v reflect.Value) (record, error) {
	var problem string
	switch inner := reflect.Indirect(v); {
	case !inner.IsValid() || v.Type() == mapType && v.IsNil():
		problem = "nil; pass only records that exist"
	case v.Type() == mapType:
		return record{entries: v.Interface().(map[string]any)}, nil
	case inner.Type() != model.ModelType:
		problem = fmt.Sprintf("a %s; pass a *%s or a map[string]any", v.Type(), model.Name)
	case !inner.CanAddr():
		problem = "a copy, where the number would be lost; pass a pointer"
	default:
		return record{fields: inner}, nil
	}
	return record{}, fmt.Errorf("seqplugin: %s: %w: the record is %s", model.Name, gorm.ErrInvalidData, problem)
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
		if r := records.Index(i); !seen[r.Pointer()] {
			seen[r.Pointer()] = true
			distinct = reflect.Append(distinct, r)
		}
	}
	if distinct.Len() == records.Len() {
		return records
	}
	return distinct
}

// keys returns the map's keys that GORM takes for the field.
func (r record) keys(field *schema.Field) (keys []string) {
	for key := range r.entries {
		if field.Schema.LookUpField(key) == field {
			keys = append(keys, key)
		}
	}
	return keys
}

// get returns the field's value, which is invalid if there is none.
func (r record) get(field *schema.Field) (v reflect.Value) {
	if r.entries != nil {
		for _, key := range r.keys(field) {
			if v = reflect.ValueOf(r.entries[key]); isSet(v) {
				break
			}
		}
		return v
	}
	v = r.fields
	for _, i := range field.StructField.Index {
		if i >= 0 {
			v = v.Field(i)
		} else if v = v.Field(-i - 1).Elem(); !v.IsValid() { // GORM's mark for an embedded pointer
			break
		}
	}
	return v
}

// toStore returns what the field holds once the record is stored: the default of
// its gorm tag, if the insert will use that. The value is always valid.
func (r record) toStore(field *schema.Field) reflect.Value {
	v := r.get(field)
	leftOut := !v.IsValid() || v.IsZero()
	if r.entries != nil {
		leftOut = !v.IsValid() && r.keys(field) == nil
	}
	switch {
	case leftOut && r.isNew && field.DBName != "" && field.DefaultValueInterface != nil:
		return reflect.ValueOf(field.DefaultValueInterface)
	case !v.IsValid():
		return reflect.Zero(field.FieldType)
	}
	return v
}

// settable returns a struct's field, after making any embedded struct that is nil.
func (r record) settable(field *schema.Field) reflect.Value {
	if v := r.get(field); v.IsValid() {
		return v
	}
	return field.ReflectValueOf(context.Background(), r.fields)
}

func (r record) set(field *schema.Field, val value) {
	switch {
	case r.entries == nil:
		val.store(r.settable(field))
	case val.text != "":
		r.setEntry(field, val.text)
	default:
		r.setEntry(field, val.number)
	}
}

// copyFrom gives the field what it holds in the struct from.
func (r record) copyFrom(from record, field *schema.Field) {
	switch stored, held := from.get(field), r.get(field); {
	case isBlank(stored) && isBlank(held) && isSet(stored) == isSet(held):
	case r.entries == nil && stored.IsValid():
		r.settable(field).Set(stored)
	case r.entries == nil:
		r.clear(field)
	case !isSet(stored):
		r.setEntry(field, nil)
	case valueOf(held) != valueOf(stored):
		r.set(field, valueOf(stored))
	}
}

func (r record) setEntry(field *schema.Field, entry any) {
	keys := r.keys(field)
	if keys == nil {
		keys = []string{field.DBName}
	}
	for _, key := range keys {
		r.entries[key] = entry
	}
}

func (r record) clear(field *schema.Field) {
	if r.entries == nil {
		r.settable(field).SetZero()
	}
	for _, key := range r.keys(field) {
		delete(r.entries, key)
	}
}

// clone returns a copy of a struct whose fields can be set without changing r.
func (r record) clone(model *schema.Schema) record {
	copied := record{fields: addressableCopy(r.fields)}
	copied.eachEmbeddedPointer(model, func(pointer reflect.Value) { pointer.Set(addressableCopy(pointer.Elem()).Addr()) })
	return copied
}

// eachEmbeddedPointer visits those that are not nil, outer ones first, once for each of their fields.
func (r record) eachEmbeddedPointer(model *schema.Schema, visit func(pointer reflect.Value)) {
	for _, field := range model.Fields {
		v := r.fields
		for _, i := range field.StructField.Index {
			if i >= 0 {
				v = v.Field(i)
				continue
			}
			if v = v.Field(-i - 1); v.IsNil() {
				break
			}
			visit(v)
			v = v.Elem()
		}
	}
}

func addressableCopy(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}
