package seqplugin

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
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/store"
)

// field is a tag bound to its model's column.
type field struct {
	tag
	label       string // Model.Field, for errors
	column      *schema.Field
	date, scope *schema.Field // nil without that option
	limit       int64         // the largest number that fits
	size        int           // the longest string that fits; 0 if unknown
}

func newField(model *schema.Schema, column *schema.Field, value string) (*field, error) {
	f := &field{label: model.Name + "." + column.Name, column: column}
	var err error
	if f.tag, err = parseTag(value); err == nil {
		err = cmp.Or(f.bindType(), f.bindInputs(model), f.checkKey(model))
	}
	if err != nil {
		return nil, tagError(f.label, err)
	}
	return f, nil
}

var (
	charType    = regexp.MustCompile(`(?i)^\s*(?:var)?char\s*\((\d+)\)`)
	integerType = regexp.MustCompile(`(?i)^\s*(tinyint|smallint|mediumint|int|integer)\b(.*\bunsigned\b)?`)
)

func (f *field) bindType() error {
	v := reflect.New(scalarType(f.column.FieldType)).Elem()
	switch {
	case f.column.Serializer != nil:
		return errors.New("a serializer would change the number; remove it, or the tag")
	case v.Kind() == reflect.String && f.text:
		f.limit, _ = f.layout.Max()
		f.size = f.column.Size
		if m := charType.FindStringSubmatch(string(f.column.DataType)); m != nil {
			f.size, _ = strconv.Atoi(m[1])
		}
	case v.Kind() == reflect.String:
		return errors.New("the field is a string; add the string or format option")
	case (v.CanInt() || v.CanUint()) && !f.text:
		f.limit = min(store.MaxInteger(v.Type().Bits(), v.CanUint()), declaredLimit(f.column, v.CanUint()))
	case f.text:
		return fmt.Errorf("string and format fill a string, but the field is %s; change its type, or remove the option", f.column.FieldType)
	default:
		return fmt.Errorf("the field is %s; make it an integer, or a string with the string option", f.column.FieldType)
	}
	return nil
}

// declaredLimit returns the most that a column holds according to its gorm tag.
func declaredLimit(column *schema.Field, unsigned bool) int64 {
	if column.DataType == schema.Int || column.DataType == schema.Uint {
		for _, bits := range []int{8, 16, 24, 32} { // the widths that GORM maps a size to
			if 0 < column.Size && column.Size <= bits {
				return store.MaxInteger(bits, unsigned)
			}
		}
	} else if m := integerType.FindStringSubmatch(string(column.DataType)); m != nil {
		return store.MaxOfType(m[1], m[2] != "")
	}
	return math.MaxInt64
}

func (f *field) bindInputs(model *schema.Schema) error {
	if f.dateField != "" {
		if f.date = model.LookUpField(f.dateField); f.date == nil || f.date.DBName == "" || !isTimeType(f.date.FieldType) {
			return fmt.Errorf("date=%s names no stored time field; name a time.Time, *time.Time or sql.NullTime", f.dateField)
		}
	}
	if f.scopeField != "" {
		if f.scope = model.LookUpField(f.scopeField); f.scope == nil || f.scope.DBName == "" || f.scope == f.column || !isScopeType(f.scope) {
			return fmt.Errorf("scope=%s names no other stored integer or string field; name one, such as TenantID", f.scopeField)
		}
	}
	return nil
}

func (f *field) checkKey(model *schema.Schema) error {
	soleKey := f.column.PrimaryKey && len(model.PrimaryFields) == 1
	switch {
	case f.column.PrimaryKey && f.manual:
		return errors.New("Assign finds a row by its key, so it cannot fill the key; remove manual")
	case soleKey && f.reset != never && !f.text:
		return errors.New("the key would repeat after a reset; print the period with format, or remove reset")
	case soleKey && f.scopeField != "" && !f.prints(format.Scope):
		return errors.New("the key would repeat in each scope; print {scope} with format, or make the scope part of the key")
	}
	return nil
}

// forbidsWrap reports whether a second pass would repeat values that must be unique.
func (f *field) forbidsWrap() bool {
	repeats := f.column.PrimaryKey && !f.text || f.text && !f.prints(dateParts...)
	return f.noCycle || repeats && !f.cycle
}

// zeroIsBlank reports whether a stored 0 means that the row has no number yet.
func (f *field) zeroIsBlank() bool {
	return !f.text && !f.column.PrimaryKey && scalarType(f.column.FieldType) == f.column.FieldType
}

// late reports whether the field must wait for model hooks and belongs-to keys.
func (f *field) late() bool { return f.gapless || f.scope != nil || f.date != nil }

// render returns what the field holds for the number n.
func (f *field) render(n int64, origin *counter.Origin, day format.Day, scope string) (value, error) {
	if n > f.limit {
		return value{}, fmt.Errorf("%w: %s holds at most %d, but sequence %q has reached %d; widen the field or its format", ErrExhausted, f.label, f.limit, f.sequence, n)
	}
	if !f.text {
		return value{number: n}, nil
	}
	var text string
	if code := cmp.Or(f.code, origin.Code); f.layout == nil {
		text = format.Standard(day, code, n, format.Digits(origin.Max))
	} else {
		text = f.layout.Print(format.Values{Day: day, Code: code, Scope: scope, Number: n})
	}
	if f.size > 0 && utf8.RuneCountInString(text) > f.size {
		return value{}, fmt.Errorf("%w: %s has size %d, too short for %q; raise its size", ErrExhausted, f.label, f.size, text)
	}
	return value{text: text}, nil
}
