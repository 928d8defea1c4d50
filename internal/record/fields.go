package record

import (
	"context"
	"reflect"
	"time"

	"gorm.io/gorm/schema"
)

// Get returns the field's value, which is invalid if the record has none.
func (r Record) Get(field *schema.Field) reflect.Value {
	if r.IsMap() {
		return r.entry(field)
	}
	v := r.fields
	for _, i := range field.StructField.Index {
		if i >= 0 {
			v = v.Field(i)
			continue
		}
		v = embeddedPointer(v, i).Elem()
		if !v.IsValid() {
			break
		}
	}
	return v
}

// embeddedPointer follows a negative index, which is GORM's mark for an embedded pointer.
func embeddedPointer(outer reflect.Value, index int) reflect.Value { return outer.Field(-index - 1) }

// entry prefers one that is set, since a map may name a field in several ways.
func (r Record) entry(field *schema.Field) (v reflect.Value) {
	for _, key := range r.keys(field) {
		v = reflect.ValueOf(r.entries[key])
		if isSet(v) {
			break
		}
	}
	return v
}

// keys returns the map's keys that GORM takes for the field.
func (r Record) keys(field *schema.Field) (keys []string) {
	for key := range r.entries {
		if field.Schema.LookUpField(key) == field {
			keys = append(keys, key)
		}
	}
	return keys
}

// IsSet reports whether the field is neither NULL nor a plain zero.
func (r Record) IsSet(field *schema.Field) bool { return isSet(r.Get(field)) }

// IsBlank reports whether the field holds no number or date. An empty string or
// time, or only padding, is none even in a nullable field, where an integer's zero is one.
func (r Record) IsBlank(field *schema.Field) bool { return isBlank(r.Get(field)) }

// Value returns what a tagged field holds, and the zero Value if it is not set.
func (r Record) Value(field *schema.Field) Value { return valueOf(r.Get(field)) }

// ToStore returns what the field holds once the record is stored: the default of
// its gorm tag, if the insert will use that. The value is always valid.
func (r Record) ToStore(field *schema.Field) reflect.Value {
	v := r.Get(field)
	leftOut := !v.IsValid() || v.IsZero()
	if r.IsMap() {
		leftOut = !v.IsValid() && r.keys(field) == nil
	}
	hasDefault := field.DBName != "" && field.DefaultValueInterface != nil
	switch {
	case leftOut && r.isNew && hasDefault:
		return reflect.ValueOf(field.DefaultValueInterface)
	case !v.IsValid():
		return reflect.Zero(field.FieldType)
	}
	return v
}

// Set puts value into a tagged field that it fits.
func (r Record) Set(field *schema.Field, value Value) {
	switch {
	case !r.IsMap():
		value.storeIn(r.settable(field))
	case value.Text != "":
		r.setEntry(field, value.Text)
	default:
		r.setEntry(field, value.Number)
	}
}

// SetTime puts a time into a date field.
func (r Record) SetTime(ctx context.Context, field *schema.Field, t time.Time) error {
	if r.IsMap() {
		r.setEntry(field, t)
		return nil
	}
	return field.Set(ctx, r.fields, t)
}

// Clear zeroes a struct's field, or removes a map's entry.
func (r Record) Clear(field *schema.Field) {
	if !r.IsMap() {
		r.settable(field).SetZero()
	}
	for _, key := range r.keys(field) {
		delete(r.entries, key)
	}
}

// CopyFrom gives the field what it holds in the struct from.
func (r Record) CopyFrom(from Record, field *schema.Field) {
	stored, held := from.Get(field), r.Get(field)
	switch {
	case isBlank(stored) && isBlank(held) && isSet(stored) == isSet(held):
	case !r.IsMap() && stored.IsValid():
		r.settable(field).Set(stored)
	case !r.IsMap():
		r.Clear(field)
	case !isSet(stored):
		r.setEntry(field, nil)
	case valueOf(held) != valueOf(stored):
		r.Set(field, valueOf(stored))
	}
}

// settable returns a struct's field, after making any embedded struct that is nil.
func (r Record) settable(field *schema.Field) reflect.Value {
	if v := r.Get(field); v.IsValid() {
		return v
	}
	return field.ReflectValueOf(context.Background(), r.fields)
}

func (r Record) setEntry(field *schema.Field, entry any) {
	keys := r.keys(field)
	if keys == nil {
		keys = []string{field.DBName}
	}
	for _, key := range keys {
		r.entries[key] = entry
	}
}
