package record

import (
	"maps"
	"reflect"

	"gorm.io/gorm/schema"
)

// Clone returns a copy of a struct, whose fields can be set without changing r.
func (r Record) Clone(model *schema.Schema) Record {
	copied := OfStruct(addressableCopy(r.fields))
	copied.eachEmbeddedPointer(model, func(pointer reflect.Value) {
		pointer.Set(addressableCopy(pointer.Elem()).Addr())
	})
	return copied
}

// Snapshot returns a function that puts a batch back as it is now. After an insert
// GORM writes into the records whatever RETURNING names, and may refill the batch.
func Snapshot(model *schema.Schema, batch reflect.Value, records []Record) (restore func()) {
	var steps []func()
	keep := func(v reflect.Value) {
		was := addressableCopy(v)
		steps = append(steps, func() { v.Set(was) })
	}
	if batch.CanSet() {
		keep(batch)
	}
	for i, r := range records {
		if batch.Kind() == reflect.Slice && batch.Index(i).Kind() != reflect.Struct { // it only refers to its record
			keep(batch.Index(i))
		}
		if r.IsMap() {
			was := maps.Clone(r.entries)
			steps = append(steps, func() {
				clear(r.entries)
				maps.Copy(r.entries, was)
			})
			continue
		}
		keep(r.fields)
		r.eachEmbeddedPointer(model, func(pointer reflect.Value) { keep(pointer.Elem()) })
	}
	return func() {
		for _, step := range steps {
			step()
		}
	}
}

// eachEmbeddedPointer visits those that are not nil, outer ones first, once for each of their fields.
func (r Record) eachEmbeddedPointer(model *schema.Schema, visit func(pointer reflect.Value)) {
	for _, field := range model.Fields {
		v := r.fields
		for _, i := range field.StructField.Index {
			if i >= 0 {
				v = v.Field(i)
				continue
			}
			pointer := embeddedPointer(v, i)
			if pointer.IsNil() {
				break
			}
			visit(pointer)
			v = pointer.Elem()
		}
	}
}

func addressableCopy(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}
