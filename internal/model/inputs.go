package model

import (
	"fmt"
	"reflect"
	"slices"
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

// inputKind is the types that an option accepts.
type inputKind struct {
	what    string
	accepts func(*input) bool
}

var (
	timeType     = reflect.TypeFor[time.Time]()
	locationType = reflect.TypeFor[*time.Location]()

	scalarInput  = inputKind{"integer or string, or bytes", (*input).hasText}
	timeInput    = inputKind{"time.Time, *time.Time or sql.NullTime", func(in *input) bool { return record.IsTime(in.typ) }}
	integerInput = inputKind{"integer", func(in *input) bool { return record.IsInteger(in.typ) }}
	stringInput  = inputKind{"string", func(in *input) bool { return record.IsString(in.typ) }}
	zoneInput    = inputKind{"string or *time.Location", func(in *input) bool { return in.typ == locationType || record.IsString(in.typ) }}
)

// bind finds what the tag on column names.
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

// HasInputs reports whether the tag reads anything from a record. If not, all records have one place.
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

// UnstoredInput names something outside the table that tells a stored number's counter, if there is any.
func (f *Field) UnstoredInput() (name string, ok bool) {
	for _, in := range f.inputs.all {
		printsItsDate := f.Tag.Text && (in == f.inputs.date || in == f.inputs.zone)
		if !in.stored() && !printsItsDate {
			return in.name, true
		}
	}
	return "", false
}
