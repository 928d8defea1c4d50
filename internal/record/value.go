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
	scalar := scalarToSet(field)
	switch {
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
