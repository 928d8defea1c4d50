package gormfill

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/tag"
)

// inputs are what a tag reads from a record. Each is nil without its option.
type inputs struct {
	scopes                            []*source
	printable                         map[string]*source // by the name in a format
	date, zone, format, reset, fiscal *source
	all                               []*source
}

// inputKind is the types that an option accepts.
type inputKind struct {
	what    string
	accepts func(*source) bool
}

var (
	locationType = reflect.TypeFor[*time.Location]()

	scalarInput  = inputKind{"integer or string, or bytes", (*source).hasText}
	timeInput    = inputKind{"time.Time, *time.Time or sql.NullTime", func(s *source) bool { return isTimeType(s.typ) }}
	integerInput = inputKind{"integer", func(s *source) bool { return isIntegerType(s.typ) }}
	stringInput  = inputKind{"string", func(s *source) bool { return scalarType(s.typ).Kind() == reflect.String }}
	zoneInput    = inputKind{"string or *time.Location", func(s *source) bool { return s.typ == locationType || stringInput.accepts(s) }}
)

// bind finds what the tag on column names.
func (in *inputs) bind(s *schema.Schema, column *schema.Field, t *tag.Tag) (err error) {
	find := func(option, name string, kind inputKind) *source {
		if name == "" || err != nil {
			return nil
		}
		found := findSource(s, column, name)
		if found == nil || found.field == column || !kind.accepts(found) {
			err = fmt.Errorf("%s%s names no other field or method of a suitable type; name an exported %s, or a method with no argument that returns one", option, name, kind.what)
			return nil
		}
		in.all = append(in.all, found)
		return found
	}
	in.printable = map[string]*source{}
	for _, name := range t.Scopes {
		in.printable[name] = find("scope=", name, scalarInput)
		in.scopes = append(in.scopes, in.printable[name])
	}
	for _, name := range slices.Concat(t.Series.Fields, t.Fields) {
		if in.printable[name] == nil {
			in.printable[name] = find("the printed .", name, scalarInput)
		}
	}
	in.date, in.zone = find("date=", t.Date, timeInput), find("zone=.", t.ZoneFrom, zoneInput)
	in.format, in.reset = find("format=.", t.FormatFrom, stringInput), find("reset=.", t.ResetFrom, stringInput)
	in.fiscal = find("fiscal=.", t.FiscalFrom, integerInput)
	return err
}

// columns returns the inputs that are stored.
func (in *inputs) columns() (columns []*schema.Field) {
	for _, s := range in.all {
		if s.stored() {
			columns = append(columns, s.field)
		}
	}
	return columns
}

func (in *inputs) callsMethods() bool {
	return slices.ContainsFunc(in.all, func(s *source) bool { return s.field == nil })
}
