package record

import (
	"database/sql/driver"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Value is what a tagged field holds: a number, or else text.
type Value struct {
	Number int64
	Text   string
}

// String returns the text, or the number in decimal.
func (v Value) String() string {
	if v.Text != "" {
		return v.Text
	}
	return strconv.FormatInt(v.Number, 10)
}

// Unpadded drops the spaces that a CHAR column may add.
func (v Value) Unpadded() Value {
	v.Text = strings.TrimRight(v.Text, " ")
	return v
}

func valueOf(field reflect.Value) Value {
	v, set := Scalar(field)
	switch {
	case !set, v.Kind() == reflect.String && isPadding(v.String()):
		return Value{}
	case v.CanInt():
		return Value{Number: v.Int()}
	case v.CanUint():
		return Value{Number: int64(v.Uint())}
	case v.Kind() == reflect.String:
		return Value{Text: v.String()}
	default:
		return Value{Text: fmt.Sprint(v)}
	}
}

func (v Value) storeIn(field reflect.Value) {
	switch scalar := scalarToSet(field); {
	case scalar.CanInt():
		scalar.SetInt(v.Number)
	case scalar.CanUint():
		scalar.SetUint(uint64(v.Number))
	default:
		scalar.SetString(v.Text)
	}
}

// SQLText returns v as the server would receive it, and false for NULL.
func SQLText(v any) (string, bool) {
	if converted, err := driver.DefaultParameterConverter.ConvertValue(v); err == nil {
		v = converted
	}
	switch v := v.(type) {
	case nil:
		return "", false
	case string:
		return v, true
	case int64:
		return strconv.FormatInt(v, 10), true
	case []byte:
		return string(v), true
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano), true
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true
	default:
		return fmt.Sprint(v), true
	}
}

// Scalar returns the value inside any pointers and nullable wrappers, and whether
// v is set. A pointer to zero and a valid zero are set: they are how an app stores a zero.
func Scalar(v reflect.Value) (scalar reflect.Value, set bool) {
	for wrapped := false; ; wrapped = true {
		switch {
		case !v.IsValid():
			return v, false
		case v.Kind() == reflect.Pointer:
			v = v.Elem()
		case v.Kind() == reflect.Struct && isNullable(v.Type()):
			return v.Field(0), v.Field(1).Bool()
		case v.Kind() == reflect.Struct && embedsNullable(v.Type()):
			v = v.Field(0)
		default:
			return v, wrapped || !v.IsZero()
		}
	}
}

// ScalarType returns the type inside any pointers and nullable wrappers.
func ScalarType(t reflect.Type) reflect.Type { return scalarToSet(reflect.New(t).Elem()).Type() }

// scalarToSet makes v non-null and returns the value inside it. It never
// writes through a pointer that v had, which the app may share.
func scalarToSet(v reflect.Value) reflect.Value {
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return scalarToSet(v.Elem())
	case v.Kind() != reflect.Struct:
	case isNullable(v.Type()):
		v.Field(1).SetBool(true)
		return v.Field(0)
	case embedsNullable(v.Type()):
		return scalarToSet(v.Field(0))
	}
	return v
}

// isNullable reports whether t has the shape of sql.NullInt64 and its kin.
func isNullable(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || t.NumField() != 2 {
		return false
	}
	value, valid := t.Field(0), t.Field(1)
	return value.IsExported() && valid.Name == "Valid" && valid.Type.Kind() == reflect.Bool
}

// embedsNullable reports whether t only embeds such a type, as null.Int does.
func embedsNullable(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() == 1 && t.Field(0).IsExported() && isNullable(t.Field(0).Type)
}

func isSet(v reflect.Value) bool {
	_, set := Scalar(v)
	return set
}

func isBlank(v reflect.Value) bool {
	scalar, set := Scalar(v)
	if set && scalar.Kind() == reflect.String {
		return isPadding(scalar.String())
	}
	return !set || scalar.IsZero() && !scalar.CanInt() && !scalar.CanUint()
}

// isPadding reports whether text is what a CHAR column makes of an empty string.
func isPadding(text string) bool { return strings.TrimRight(text, " ") == "" }

// IsInteger reports whether t holds an integer.
func IsInteger(t reflect.Type) bool {
	v := reflect.Zero(ScalarType(t))
	return v.CanInt() || v.CanUint()
}

// IsString reports whether t holds a string.
func IsString(t reflect.Type) bool { return ScalarType(t).Kind() == reflect.String }

// IsTime reports whether t holds a time.
func IsTime(t reflect.Type) bool { return ScalarType(t).ConvertibleTo(reflect.TypeFor[time.Time]()) }
