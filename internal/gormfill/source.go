package gormfill

import (
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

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

	// generated says that the plugin, GORM or the server fills the field of a new record.
	generated bool
}

// findSource looks for name as the tag on column sees it. A column of the struct
// that declares the tag comes first. For anything else, the model does.
func findSource(s *schema.Schema, column *schema.Field, name string) *source {
	around := column.BindNames[:len(column.BindNames)-1]
	for depth := len(around); depth > 0; depth-- {
		if field := fieldIn(s, around[:depth], name); field != nil && s.FieldsByDBName[field.DBName] == field {
			return fieldSource(name, field)
		}
	}
	if field := s.FieldsByDBName[name]; field != nil {
		return fieldSource(name, field)
	}
	for depth := range len(around) + 1 {
		owner, index := structAt(s.ModelType, around[:depth])
		if method, ok := reflect.PointerTo(owner).MethodByName(name); ok {
			return methodSource(method, index)
		}
		if field := fieldIn(s, around[:depth], name); field != nil && (field.DBName == "" || s.FieldsByDBName[field.DBName] == field) {
			return fieldSource(name, field)
		}
	}
	if field := s.LookUpField(name); field != nil {
		return fieldSource(name, field)
	}
	return nil
}

// structAt returns the struct at path within t, and its index.
func structAt(t reflect.Type, path []string) (inner reflect.Type, index []int) {
	for _, name := range path {
		field, _ := t.FieldByName(name)
		t, index = structOf(field.Type), append(index, field.Index...)
	}
	return t, index
}

// fieldIn returns the field that name selects in the model's struct at path.
func fieldIn(s *schema.Schema, path []string, name string) *schema.Field {
	owner, _ := structAt(s.ModelType, path)
	inner, _ := pathTo(owner, name)
	return fieldAt(s, slices.Concat(path, inner))
}

func fieldAt(s *schema.Schema, path []string) *schema.Field {
	if i := slices.IndexFunc(s.Fields, func(f *schema.Field) bool { return slices.Equal(f.BindNames, path) }); i >= 0 {
		return s.Fields[i]
	}
	return nil
}

func fieldSource(name string, field *schema.Field) *source {
	s := &source{name: name, typ: field.FieldType, field: field}
	byServer := field.AutoIncrement || field.DefaultValueInterface == nil && field.DefaultValue != "" && !strings.EqualFold(field.DefaultValue, "null")
	s.generated = s.stored() && (byServer || field.AutoCreateTime > 0 || field.AutoUpdateTime > 0)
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
	if !ok || s.stored() && s.field.GORMDataType == schema.String {
		return ok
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

// read is the one way to get a value from a record.
func (s *source) read(r record) (v reflect.Value, err error) {
	if s.field != nil {
		return r.toStore(s.field), nil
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
	outer := v.Kind()
	switch v, set = scalarOf(v); {
	case !set && s.generated && r.isNew:
		return "", false, errors.New("gets its value only with the insert; set it first, or make the tag manual and call Assign afterwards")
	case !set && (outer == reflect.Pointer || outer == reflect.Struct): // NULL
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
	if r.entries != nil && text != "" {
		return s.entryText(text)
	}
	return s.encode(text), text != "", nil
}

// entryText spells a map's entry as a struct's field would, since each spelling
// of a scope would get a counter of its own.
func (s *source) entryText(entry string) (text string, set bool, err error) {
	switch t := scalarType(s.typ); {
	case s.isHex && t.Kind() == reflect.Array && len(entry) != t.Len():
		return "", false, fmt.Errorf("is %.40q; pass a %s, or its %d bytes", entry, s.typ, t.Len())
	case isIntegerType(t):
		n, err := strconv.ParseInt(entry, 10, 64) // the server reads "007" as 7
		if err != nil {
			return "", false, fmt.Errorf("is %.40q; pass an integer", entry)
		}
		return strconv.FormatInt(n, 10), n != 0, nil
	}
	return s.encode(entry), true, nil
}

func (s *source) encode(text string) string {
	if s.isHex {
		return hex.EncodeToString([]byte(text))
	}
	return text
}
