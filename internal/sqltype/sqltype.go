// Package sqltype tells from the name of an SQL type, such as char(5) or int unsigned, what a
// column does with a value: how large an integer it holds, how finely it keeps a time, and
// how it respells a text. To respell is to give a value back in another form than it was
// sent. The package asks no server.
package sqltype

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	integerType = regexp.MustCompile(`^\s*(?:unsigned )?(tinyint|smallint|mediumint|int|integer|bigint|int2|int4|int8)\b`)
	decimalType = regexp.MustCompile(`^\s*(?:unsigned )?(?:decimal|numeric)\s*(?:\((\d+)(?:,\s*0)?\)|$)`)
	integerBits = map[string]int{
		"tinyint": 8, "smallint": 16, "int2": 16, "mediumint": 24, "int": 32, "integer": 32, "int4": 32, "bigint": 64, "int8": 64,
	}
)

// Max returns the most that an SQL type holds, or 0 if it is not for integers.
func Max(sqlType string) int64 {
	sqlType = strings.ToLower(sqlType)
	if m := integerType.FindStringSubmatch(sqlType); m != nil {
		return MaxInteger(integerBits[m[1]], strings.Contains(sqlType, "unsigned"))
	}
	m := decimalType.FindStringSubmatch(sqlType)
	if m == nil {
		return 0
	}
	digits, err := strconv.Atoi(m[1])
	if err == nil && digits <= 18 {
		return int64(math.Pow10(digits)) - 1
	}
	return math.MaxInt64
}

// MaxInteger returns the largest int64 that an integer of that width holds.
func MaxInteger(bits int, unsigned bool) int64 {
	if unsigned {
		bits++
	}
	return math.MaxInt64 >> (64 - min(bits, 64))
}

var textType = regexp.MustCompile(`(?i)^\s*(?:varchar|char|character|character varying|varbinary|binary)\s*\((\d+)\)`)

// Length returns the longest text that an SQL type holds, or 0 if it names no length.
func Length(sqlType string) (length int) {
	if m := textType.FindStringSubmatch(sqlType); m != nil {
		length, _ = strconv.Atoi(m[1])
	}
	return length
}

var fractionDigits = regexp.MustCompile(`\((\d)\)`)

// PrecisionOf returns the smallest step of a time type such as datetime(3).
func PrecisionOf(sqlType string, otherwise time.Duration) time.Duration {
	m := fractionDigits.FindStringSubmatch(sqlType)
	if m == nil {
		return otherwise
	}
	return time.Second / time.Duration(math.Pow10(int(m[1][0]-'0')))
}
