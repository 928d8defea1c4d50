package gormfill

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"unicode/utf8"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/tag"
)

// field is a tag bound to its model's column.
type field struct {
	tag      *tag.Tag
	sequence string
	label    string // Model.Field, for errors
	column   *schema.Field
	soleKey  bool
	inputs   inputs
	limit    int64 // the largest integer that fits
	size     int   // the longest string that fits; 0 if unknown
}

func bindField(s *schema.Schema, column *schema.Field, value string) (*field, error) {
	f := &field{label: s.Name + "." + column.Name, column: column, soleKey: column.PrimaryKey && len(s.PrimaryFields) == 1, limit: math.MaxInt64}
	var err error
	if f.tag, err = tag.Parse(value, f.soleKey); err == nil {
		f.sequence = f.tag.Sequence
		err = cmp.Or(f.bindColumn(), f.inputs.bind(s, column, f.tag))
	}
	if err != nil {
		return nil, fault.Tag(f.label, err)
	}
	return f, nil
}

func checkType(t reflect.Type, text bool) error {
	switch isString := scalarType(t).Kind() == reflect.String; {
	case isString && text, isIntegerType(t) && !text:
		return nil
	case isString:
		return errors.New("the field is a string; add the string or format option")
	case text:
		return fmt.Errorf("string and format fill a string, but the field is %s; change its type, or remove the option", t)
	default:
		return fmt.Errorf("the field is %s; make it an integer, or a string with the string option", t)
	}
}

var charType = regexp.MustCompile(`(?i)^\s*(?:varchar|char|character|character varying)\s*\((\d+)\)`)

func (f *field) bindColumn() error {
	switch err := checkType(f.column.FieldType, f.tag.Text); {
	case f.column.Serializer != nil:
		return errors.New("a serializer would change the number; remove it, or the tag")
	case err != nil:
		return err
	case f.column.PrimaryKey && f.tag.Manual:
		return errors.New("Assign finds a record by its key, so it cannot fill the key; remove manual")
	case f.tag.Text:
		f.size = f.column.Size
		if m := charType.FindStringSubmatch(string(f.column.DataType)); m != nil {
			f.size, _ = strconv.Atoi(m[1])
		}
	default:
		v := reflect.Zero(scalarType(f.column.FieldType))
		f.limit = min(dialect.MaxInteger(v.Type().Bits(), v.CanUint()), declaredLimit(f.column, v.CanUint()))
	}
	return nil
}

// declaredLimit returns the most that a column holds according to its gorm tag.
func declaredLimit(column *schema.Field, unsigned bool) int64 {
	if column.DataType != schema.Int && column.DataType != schema.Uint {
		return cmp.Or(dialect.MaxOfType(string(column.DataType)), math.MaxInt64)
	}
	for _, bits := range []int{8, 16, 24, 32} { // the widths that GORM maps a size to
		if 0 < column.Size && column.Size <= bits {
			return dialect.MaxInteger(bits, unsigned)
		}
	}
	return math.MaxInt64
}

// neverWraps reports whether a second pass is forbidden, or would repeat a key.
func (f *field) neverWraps() bool {
	return f.tag.NeverWraps() || f.column.PrimaryKey && !f.tag.Text && !f.tag.Cycle
}

// usesOwnRow reports whether some record may count in the sequence's own row.
func (f *field) usesOwnRow() bool { return len(f.tag.Scopes) == 0 && f.tag.Series.Reset == tag.Never }

// plainInteger reports whether the column's largest value is where its one counter stands.
func (f *field) plainInteger() bool { return !f.tag.Text && !f.tag.Derived() }

// createsItsRow reports whether a missing row cannot be a typo.
func (f *field) createsItsRow() bool { return f.tag.PerTable && f.plainInteger() }

// zeroIsBlank reports whether a stored 0 means that the record has no number yet.
func (f *field) zeroIsBlank() bool {
	return !f.tag.Text && !f.column.PrimaryKey && scalarType(f.column.FieldType) == f.column.FieldType
}

// fillsAfterHooks reports whether the field waits for hooks and belongs-to keys.
func (f *field) fillsAfterHooks() bool { return f.tag.Gapless || len(f.inputs.all) > 0 }

// limitWith returns the largest number that any record can hold beside the row's code.
func (f *field) limitWith(code string) int64 {
	if f.tag.FormatFrom != "" {
		return math.MaxInt64
	}
	series := &f.tag.Series
	return f.limitAt(&place{series: series, values: format.Values{Fields: make([]string, len(series.Fields))}}, code)
}

// limitAt returns the largest number that the field can hold at a place.
func (f *field) limitAt(p *place, code string) int64 {
	if !f.tag.Text {
		return f.limit
	}
	values := p.values
	values.Code = cmp.Or(f.tag.Code, code)
	return p.series.Layout.Fit(values, f.size)
}

// render returns what the field holds for the number n.
func (f *field) render(p *place, n int64, origin *counter.Origin) (value, error) {
	most := f.limit
	if f.tag.Text {
		most, _ = p.series.Layout.Max()
	}
	if n > most {
		return value{}, fmt.Errorf("%w: %s holds at most %d, but sequence %q has reached %d; %s", fault.ErrExhausted, f.label, most, p.id.Name, n, f.howToGoOn())
	}
	if !f.tag.Text {
		return value{number: n}, nil
	}
	values := p.values
	values.Code, values.Number, values.Digits = cmp.Or(f.tag.Code, origin.Code), n, format.Digits(origin.Max)
	text := p.series.Layout.Print(values)
	if f.size > 0 && utf8.RuneCountInString(text) > f.size {
		return value{}, fmt.Errorf("%w: %s has size %d, too short for %q; %s", fault.ErrExhausted, f.label, f.size, text, f.howToGoOn())
	}
	if len(values.Fields) > 0 && p.series.Layout.Ambiguous(values) {
		return value{}, fault.Tag(f.label, fmt.Errorf("%.300q could be read as another number, since a value before the number looks like it; change that value, or the format's separators", text))
	}
	return value{text: text}, nil
}

// howToGoOn names every limit that an exhausted field may have met.
func (f *field) howToGoOn() string {
	widen := "widen its type and its column"
	if f.tag.Text {
		widen = "widen its format (as {seq:N+} does), raise its size and widen its column"
	}
	return fmt.Sprintf("for more numbers in %s, %s as needed, and then raise the row's max with Extend(ctx, %q, max)", f.label, widen, f.sequence)
}
