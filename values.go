package seqplugin

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"gorm.io/gorm/schema"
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
	case []byte:
		return string(v), true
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

// isScopeType accepts integers, strings, and types such as UUIDs that are stored as strings.
func isScopeType(column *schema.Field) bool {
	t := scalarType(column.FieldType)
	return column.Serializer == nil && (isIntegerType(t) || t.Kind() == reflect.String ||
		column.GORMDataType == schema.String && t.Implements(reflect.TypeFor[driver.Valuer]()))
}

// scopeOf returns the text of the scope v, which a map may give in any type.
func scopeOf(v reflect.Value, column *schema.Field) (string, error) {
	var text string
	switch v, set := scalarOf(v); {
	case !set || v.IsZero():
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), nil
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), nil
	case v.Kind() == reflect.String:
		text = v.String()
	case v.Kind() == reflect.Struct && !v.Type().Implements(reflect.TypeFor[driver.Valuer]()):
		return "", fmt.Errorf("is a %s; pass a plain value", v.Type())
	default:
		text, _ = sqlText(v.Interface())
	}
	if text != "" && isIntegerType(column.FieldType) {
		// The server reads "007" as 7, so it must not get a counter of its own.
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return "", fmt.Errorf("is %q; pass an integer", text)
		}
		return scopeOf(reflect.ValueOf(n), column)
	}
	if text == "" {
		return "", errors.New("is zero or nil; set it first")
	}
	return text, nil
}
