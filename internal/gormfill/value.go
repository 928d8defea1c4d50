package gormfill

import (
	"database/sql/driver"
	"fmt"
	"reflect"
	"strconv"
	"time"
)

// value is what the plugin puts in a field: a number, or else text.
type value struct {
	number int64
	text   string
}

// isNullable reports whether t has the shape of sql.NullInt64 and its kin.
func isNullable(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() == 2 && t.Field(0).IsExported() &&
		t.Field(1).Name == "Valid" && t.Field(1).Type.Kind() == reflect.Bool
}

// embedsNullable reports whether t only embeds such a type, as null.Int does.
func embedsNullable(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() == 1 && t.Field(0).IsExported() && isNullable(t.Field(0).Type)
}

// scalarType returns the type inside any pointers and nullable wrappers.
func scalarType(t reflect.Type) reflect.Type { return scalarToSet(reflect.New(t).Elem()).Type() }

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

// scalarOf returns the value inside v, and whether v is set. A pointer to zero
// and a valid zero are set: they are how an app stores a zero.
func scalarOf(v reflect.Value) (scalar reflect.Value, set bool) {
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

func isSet(v reflect.Value) bool {
	_, set := scalarOf(v)
	return set
}

// isBlank reports whether v holds no number or date. An empty string or time is
// none even in a nullable field, where an integer's zero is one.
func isBlank(v reflect.Value) bool {
	scalar, set := scalarOf(v)
	return !set || scalar.IsZero() && !scalar.CanInt() && !scalar.CanUint()
}

// valueOf returns what a tagged field holds, and the zero value if it is unset.
func valueOf(v reflect.Value) value {
	switch v, set := scalarOf(v); {
	case !set:
		return value{}
	case v.CanInt():
		return value{number: v.Int()}
	case v.CanUint():
		return value{number: int64(v.Uint())}
	case v.Kind() == reflect.String:
		return value{text: v.String()}
	default:
		return value{text: fmt.Sprint(v)}
	}
}

// store puts val in v, which is a tagged field that it fits.
func (val value) store(v reflect.Value) {
	switch v = scalarToSet(v); {
	case v.CanInt():
		v.SetInt(val.number)
	case v.CanUint():
		v.SetUint(uint64(val.number))
	default:
		v.SetString(val.text)
	}
}

// sqlText returns v as the server would receive it, and false for NULL.
func sqlText(v any) (string, bool) {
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

var timeType = reflect.TypeFor[time.Time]()

func isTimeType(t reflect.Type) bool { return scalarType(t).ConvertibleTo(timeType) }

// timeOf returns the time in a date field, which is zero if it is unset.
func timeOf(v reflect.Value) (time.Time, error) {
	switch v, set := scalarOf(v); {
	case !set:
		return time.Time{}, nil
	case v.CanConvert(timeType):
		return v.Convert(timeType).Interface().(time.Time), nil
	default:
		return time.Time{}, fmt.Errorf("is a %s; pass a time.Time", v.Type())
	}
}

func isIntegerType(t reflect.Type) bool {
	v := reflect.Zero(scalarType(t))
	return v.CanInt() || v.CanUint()
}
