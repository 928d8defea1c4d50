package gormfill

import (
	"maps"
	"reflect"

	"gorm.io/gorm/schema"
)

// snapshot is a batch as it was before an insert, after which GORM writes into
// it whatever RETURNING names.
type snapshot struct {
	model           *schema.Schema
	records, copies []record
}

func snapshotOf(model *schema.Schema, records []record) snapshot {
	s := snapshot{model: model, records: records, copies: make([]record, len(records))}
	for i, r := range records {
		if s.copies[i].entries = maps.Clone(r.entries); r.entries == nil {
			s.copies[i] = r.clone(model)
		}
	}
	return s
}

// restore also puts the records back into batch, which GORM refills after RETURNING *.
func (s snapshot) restore(batch reflect.Value) {
	if batch.Kind() == reflect.Slice && batch.Len() < len(s.records) {
		batch.SetLen(len(s.records))
	}
	for i, r := range s.records {
		if r.entries != nil {
			clear(r.entries)
			maps.Copy(r.entries, s.copies[i].entries)
			continue
		}
		if slot := batch.Index(i); slot.Kind() == reflect.Pointer && slot.CanSet() {
			slot.Set(r.fields.Addr())
		}
		for _, field := range s.model.Fields {
			if was := s.copies[i].get(field); was.IsValid() {
				r.settable(field).Set(was)
			} else if r.get(field).IsValid() {
				r.clear(field)
			}
		}
	}
}
