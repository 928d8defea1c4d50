package gormfill

import (
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"gorm.io/gorm/schema"
)

// source is a value of a record: a field, stored or not, or else a method.
type source struct {
	name   string
	typ    reflect.Type
	field  *schema.Field
	owner  []int // the index of the struct that has the method
	method reflect.Value
	isHex  bool // its text is its bytes in hex
}

// findSource looks for name as the tag on column sees it: first in the struct
// that declares the column, and then further out.
func findSource(s *schema.Schema, column *schema.Field, name string) *source {
	for depth := len(column.BindNames) - 1; depth >= 0; depth-- {
		path := column.BindNames[:depth:depth]
		owner, index, promoted := structAt(s.ModelType, path)
		inner, _ := pathTo(owner, name)
		field := fieldAt(s, append(path, inner...))
		switch {
		case depth == 0 && s.FieldsByDBName[name] != nil:
			return fieldSource(name, s.FieldsByDBName[name])
		case field != nil && s.FieldsByDBName[field.DBName] == field:
			return fieldSource(name, field)
		case promoted: // the struct around it decides what else the name means
		case field != nil && field.DBName == "":
			return fieldSource(name, field)
		default:
			if method, ok := reflect.PointerTo(owner).MethodByName(name); ok {
				return methodSource(method, index)
			}
		}
	}
	if field := s.LookUpField(name); field != nil {
		return fieldSource(name, field)
	}
	return nil
}

// structAt returns the struct at path within t, and whether it is embedded without a name.
func structAt(t reflect.Type, path []string) (inner reflect.Type, index []int, anonymous bool) {
	for _, name := range path {
		field, _ := t.FieldByName(name)
		t, index, anonymous = structOf(field.Type), append(index, field.Index...), field.Anonymous
	}
	return t, index, anonymous
}

func fieldAt(s *schema.Schema, path []string) *schema.Field {
	if i := slices.IndexFunc(s.Fields, func(f *schema.Field) bool { return slices.Equal(f.BindNames, path) }); i >= 0 {
		return s.Fields[i]
	}
	return nil
}

func fieldSource(name string, field *schema.Field) *source {
	s := &source{name: name, typ: field.FieldType, field: field}
	s.isHex = isBytes(scalarType(s.typ)) && !s.storedAsString()
	return s
}

var errorType = reflect.TypeFor[error]()

// methodSource returns nil for a method of another shape.
func methodSource(method reflect.Method, owner []int) *source {
	t := method.Type
	if t.NumIn() != 1 || t.NumOut() != 1 && (t.NumOut() != 2 || t.Out(1) != errorType) {
		return nil
	}
	s := &source{name: method.Name, typ: t.Out(0), owner: owner, method: method.Func}
	s.isHex = isBytes(scalarType(s.typ)) && !s.storedAsString()
	return s
}

func (s *source) stored() bool { return s.field != nil && s.field.DBName != "" }

func isBytes(t reflect.Type) bool {
	return (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() == reflect.Uint8
}

// storedAsString reports whether the type gives the driver a string, as most UUIDs do.
func (s *source) storedAsString() bool {
	valuer, ok := reflect.Zero(scalarType(s.typ)).Interface().(driver.Valuer)
	if !ok || s.stored() {
		return ok && s.field.GORMDataType == schema.String
	}
	sample, _ := valuer.Value()
	_, ok = sample.(string)
	return ok
}

func (s *source) hasText() bool {
	if s.field != nil && s.field.Serializer != nil {
		return false
	}
	return isIntegerType(s.typ) || scalarType(s.typ).Kind() == reflect.String || s.isHex || s.storedAsString()
}

// read is the one way to get a value from a record. It is invalid if there is none.
func (s *source) read(r record) (v reflect.Value, err error) {
	if s.field != nil {
		return r.get(s.field), nil
	}
	if r.entries != nil {
		return v, errors.New("is a method, which a map does not have; pass a struct")
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panicked: %v", cause)
		}
	}()
	owner := r.fields
	if len(s.owner) > 0 {
		owner = reflect.Indirect(owner.FieldByIndex(s.owner))
	}
	results := s.method.Call([]reflect.Value{owner.Addr()})
	if len(results) == 2 && !results[1].IsNil() {
		return v, fmt.Errorf("failed: %w", results[1].Interface().(error))
	}
	return results[0], nil
}

// text returns the value as it is printed and named, and whether it is set. A
// map may give it in any type.
func (s *source) text(r record) (text string, set bool, err error) {
	v, err := s.read(r)
	if err != nil {
		return "", false, err
	}
	wrapped := v
	switch v, set = scalarOf(v); {
	case !set && (!v.IsValid() || v != wrapped):
		return "", false, nil
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), set, nil
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), set, nil
	case v.IsZero():
		return "", false, nil
	case s.isHex && isBytes(v.Type()):
		bytes := make([]byte, v.Len())
		for i := range bytes {
			bytes[i] = byte(v.Index(i).Uint())
		}
		text = string(bytes)
	case v.Kind() == reflect.String:
		text = v.String()
	case v.Kind() == reflect.Struct && !v.Type().Implements(reflect.TypeFor[driver.Valuer]()):
		return "", false, fmt.Errorf("is a %s; pass a plain value", v.Type())
	default:
		text, _ = sqlText(v.Interface())
	}
	switch {
	case s.isHex:
		text = hex.EncodeToString([]byte(text))
	case text != "" && r.entries != nil && isIntegerType(s.typ):
		// The server reads "007" as 7, so it must not get a counter of its own.
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return "", false, fmt.Errorf("is %.40q; pass an integer", text)
		}
		return strconv.FormatInt(n, 10), n != 0, nil
	}
	return text, text != "", nil
}
