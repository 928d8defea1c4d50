package model

import (
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/tag"
)

// inputs are what a tag reads from a record. Each is nil without its option.
type inputs struct {
	scopes                            []*input
	printable                         map[string]*input // by the name in a format
	date, zone, format, reset, fiscal *input
	all                               []*input
}

// inputKind says which Go types an option of a tag accepts, and names them for an error.
type inputKind struct {
	what    string
	accepts func(*input) bool
}

var (
	errorType    = reflect.TypeFor[error]()
	valuerType   = reflect.TypeFor[driver.Valuer]()
	timeType     = reflect.TypeFor[time.Time]()
	locationType = reflect.TypeFor[*time.Location]()

	scalarInput  = inputKind{"integer or string, or bytes", (*input).hasText}
	timeInput    = inputKind{"time.Time, *time.Time or sql.NullTime", func(in *input) bool { return record.IsTime(in.typ) }}
	integerInput = inputKind{"integer", func(in *input) bool { return record.IsInteger(in.typ) }}
	stringInput  = inputKind{"string", func(in *input) bool { return record.IsString(in.typ) }}
	zoneInput    = inputKind{"string or *time.Location", func(in *input) bool { return in.typ == locationType || record.IsString(in.typ) }}
)

// bind finds the fields and methods that the column's tag names.
func (ins *inputs) bind(s *schema.Schema, column *schema.Field, t *tag.Tag) (err error) {
	find := func(option, name string, kind inputKind) *input {
		if name == "" || err != nil {
			return nil
		}
		found := findInput(s, column, name)
		if found == nil || found.field == column || !kind.accepts(found) {
			err = fmt.Errorf("%s%s names no other field or method of a suitable type; "+
				"name an exported %s, or a method with no argument that returns one", option, name, kind.what)
			return nil
		}
		ins.all = append(ins.all, found)
		return found
	}
	ins.printable = map[string]*input{}
	for _, name := range t.Scopes {
		scope := find("scope=", name, scalarInput)
		ins.printable[name] = scope
		ins.scopes = append(ins.scopes, scope)
	}
	for _, name := range slices.Concat(t.Series.Fields, t.Fields) {
		if ins.printable[name] == nil {
			ins.printable[name] = find("the printed .", name, scalarInput)
		}
	}
	ins.date = find("date=", t.Date, timeInput)
	ins.zone = find("zone=.", t.ZoneFrom, zoneInput)
	ins.format = find("format=.", t.FormatFrom, stringInput)
	ins.reset = find("reset=.", t.ResetFrom, stringInput)
	ins.fiscal = find("fiscal=.", t.FiscalFrom, integerInput)
	return err
}

// HasInputs reports whether the tag reads anything from a record. If not, all records share one counter.
func (f *Field) HasInputs() bool { return len(f.inputs.all) > 0 }

// InputColumns returns the inputs that are stored.
func (f *Field) InputColumns() []*schema.Field { return storedOf(f.inputs.all) }

// ScopeColumns returns the scopes that are stored.
func (f *Field) ScopeColumns() []*schema.Field { return storedOf(f.inputs.scopes) }

func storedOf(list []*input) (columns []*schema.Field) {
	for _, in := range list {
		if in.stored() {
			columns = append(columns, in.field)
		}
	}
	return columns
}

// DateColumn returns the date field, or nil unless there is one and it is stored.
func (f *Field) DateColumn() *schema.Field {
	if date := f.inputs.date; date != nil && date.stored() {
		return date.field
	}
	return nil
}

// CallsMethods reports whether an input is a method, which may look at any field.
func (f *Field) CallsMethods() bool {
	return slices.ContainsFunc(f.inputs.all, func(in *input) bool { return in.field == nil })
}

// ReadsOnly reports whether every input is stored in one of the named columns.
func (f *Field) ReadsOnly(columns []string) bool {
	return !slices.ContainsFunc(f.inputs.all, func(in *input) bool {
		return !in.stored() || !slices.Contains(columns, in.field.DBName)
	})
}

// UnstoredInput names an input that has no column. With such an input, a stored record cannot show its counter.
func (f *Field) UnstoredInput() (name string, ok bool) {
	for _, in := range f.inputs.all {
		printsItsDate := f.Tag.Text && (in == f.inputs.date || in == f.inputs.zone)
		if !in.stored() && !printsItsDate {
			return in.name, true
		}
	}
	return "", false
}

// input is a value that a tag reads from a record. It is a field, stored or not, or a method.
type input struct {
	name    string
	typ     reflect.Type
	field   *schema.Field
	owner   []int // the index of the struct that has the method
	method  reflect.Value
	integer bool
	isHex   bool // the value is raw bytes, which are printed and named in hex

	// generated says that the plugin, GORM or the server fills the field of a new record.
	generated bool
}

func fieldInput(name string, field *schema.Field) *input {
	in := &input{name: name, typ: field.FieldType, field: field}
	defaultIsSQL := field.DefaultValueInterface == nil && field.DefaultValue != "" && !strings.EqualFold(field.DefaultValue, "null")
	byServer := field.AutoIncrement || defaultIsSQL
	byGORM := field.AutoCreateTime > 0 || field.AutoUpdateTime > 0
	in.generated = in.stored() && (byServer || byGORM)
	in.integer = record.IsInteger(in.typ)
	in.isHex = in.holdsRawBytes()
	return in
}

// methodInput returns nil for a method of another shape.
func methodInput(method reflect.Method, owner []int) *input {
	t := method.Type
	returnsValue := t.NumOut() == 1 || t.NumOut() == 2 && t.Out(1) == errorType
	if t.NumIn() != 1 || !returnsValue {
		return nil
	}
	in := &input{name: method.Name, typ: t.Out(0), owner: owner, method: method.Func}
	in.isHex = in.holdsRawBytes()
	return in
}

func (in *input) stored() bool { return in.field != nil && in.field.DBName != "" }

func (in *input) holdsRawBytes() bool {
	return isBytes(record.ScalarType(in.typ)) && !in.storedAsString()
}

func isBytes(t reflect.Type) bool {
	return (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() == reflect.Uint8
}

// storedAsString reports whether the type gives the driver a string, as most UUIDs do.
func (in *input) storedAsString() bool {
	valuer, ok := reflect.Zero(record.ScalarType(in.typ)).Interface().(driver.Valuer)
	if !ok {
		return false
	}
	if in.stored() && in.field.GORMDataType == schema.String {
		return true
	}
	sample, _ := valuer.Value()
	_, isString := sample.(string)
	return isString
}

func (in *input) hasText() bool {
	if in.field != nil && in.field.Serializer != nil {
		return false
	}
	return record.IsInteger(in.typ) || record.IsString(in.typ) || in.isHex || in.storedAsString()
}

// read returns the field as the insert will store it, or calls the method.
func (in *input) read(r record.Record) (v reflect.Value, err error) {
	if in.field != nil {
		return r.ToStore(in.field), nil
	}
	if r.IsMap() {
		return v, errors.New("is a method, which a map does not have; pass a struct")
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panicked: %v", cause)
		}
	}()
	owner := r.Struct()
	if len(in.owner) > 0 {
		owner = reflect.Indirect(owner.FieldByIndex(in.owner))
	}
	results := in.method.Call([]reflect.Value{owner.Addr()})
	if len(results) == 2 && !results[1].IsNil() {
		return v, fmt.Errorf("failed: %w", results[1].Interface().(error))
	}
	return results[0], nil
}

// text returns the value as a format prints it and as a row's name spells it, and whether
// the value is set. A map may give the value in any type.
func (in *input) text(r record.Record) (text string, set bool, err error) {
	outer, err := in.read(r)
	if err != nil {
		return "", false, err
	}
	v, set := record.Scalar(outer)
	nullable := outer.Kind() == reflect.Pointer || outer.Kind() == reflect.Struct
	switch {
	case !set && in.generated && r.IsNew():
		return "", false, errors.New("gets its value only with the insert; set it first, or make the tag manual and call Assign afterwards")
	case !set && nullable:
		return "", false, nil
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), set, nil
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), set, nil
	case v.IsZero():
		return "", false, nil
	case in.isHex && isBytes(v.Type()):
		text = bytesOf(v)
	case v.Kind() == reflect.String:
		text = v.String()
	case v.Kind() == reflect.Struct && !v.Type().Implements(valuerType):
		return "", false, fmt.Errorf("is a %s; pass a plain value", v.Type())
	default:
		text, _ = record.SQLText(v.Interface())
	}
	if r.IsMap() && text != "" {
		return in.entryText(text)
	}
	return in.encode(text), text != "", nil
}

// time returns the value as a time. It is zero if the value is not set, or if in is nil.
func (in *input) time(r record.Record) (time.Time, error) {
	if in == nil {
		return time.Time{}, nil
	}
	outer, err := in.read(r)
	v, set := record.Scalar(outer)
	switch {
	case err != nil || !set:
		return time.Time{}, err
	case !v.CanConvert(timeType):
		return time.Time{}, fmt.Errorf("is a %s; pass a time.Time", v.Type())
	}
	return v.Convert(timeType).Interface().(time.Time), nil
}

// bytesOf copies the bytes one by one, since an array may not be addressable.
func bytesOf(v reflect.Value) string {
	bytes := make([]byte, v.Len())
	for i := range bytes {
		bytes[i] = byte(v.Index(i).Uint())
	}
	return string(bytes)
}

// entryText spells a map's entry as a struct's field would, since each spelling
// of a scope would get a counter of its own.
func (in *input) entryText(entry string) (text string, set bool, err error) {
	t := record.ScalarType(in.typ)
	switch {
	case in.isHex && t.Kind() == reflect.Array && len(entry) != t.Len():
		return "", false, fmt.Errorf("is %.40q; pass a %s, or its %d bytes", entry, in.typ, t.Len())
	case record.IsInteger(t):
		n, err := strconv.ParseInt(entry, 10, 64) // the server reads "007" as 7
		if err != nil {
			return "", false, fmt.Errorf("is %.40q; pass an integer", entry)
		}
		return strconv.FormatInt(n, 10), n != 0, nil
	}
	return in.encode(entry), true, nil
}

func (in *input) encode(text string) string {
	if in.isHex {
		return hex.EncodeToString([]byte(text))
	}
	return text
}
