package gormfill

import (
	"maps"
	"reflect"

	"gorm.io/gorm/schema"
)

// snapshot returns a function that puts a batch back as it is now. After an insert
// GORM writes into the records whatever RETURNING names, and may refill the batch.
func snapshot(model *schema.Schema, batch reflect.Value, records []record) (restore func()) {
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
		if r.entries != nil {
			was := maps.Clone(r.entries)
			steps = append(steps, func() { clear(r.entries); maps.Copy(r.entries, was) })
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
