package dialect

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// This file tells from the name of an SQL type, such as char(5) or int unsigned, what a column does with a value.

var (
	integerType = regexp.MustCompile(`^\s*(?:unsigned )?(tinyint|smallint|mediumint|int|integer|bigint|int2|int4|int8)\b`)
	decimalType = regexp.MustCompile(`^\s*(?:unsigned )?(?:decimal|numeric)\s*(?:\((\d+)(?:,\s*0)?\)|$)`)
	integerBits = map[string]int{
		"tinyint": 8, "smallint": 16, "int2": 16, "mediumint": 24, "int": 32, "integer": 32, "int4": 32, "bigint": 64, "int8": 64,
	}
)

// MaxOfType returns the most that an SQL type holds, or 0 if it is not for integers.
func MaxOfType(sqlType string) int64 {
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

// LengthOfType returns the longest text that an SQL type holds, or 0 if it names no length.
func LengthOfType(sqlType string) (length int) {
	if m := textType.FindStringSubmatch(sqlType); m != nil {
		length, _ = strconv.Atoi(m[1])
	}
	return length
}

var fractionDigits = regexp.MustCompile(`\((\d)\)`)

// precisionOf returns the smallest step of a time type such as datetime(3).
func precisionOf(sqlType string, otherwise time.Duration) time.Duration {
	m := fractionDigits.FindStringSubmatch(sqlType)
	if m == nil {
		return otherwise
	}
	return time.Second / time.Duration(math.Pow10(int(m[1][0]-'0')))
}

// Respell returns a text as a column gives it back, which may be in another form than it was sent.
type Respell func(text string) string

// MayRespell reports whether some column of the engine gives the text back in another form.
// If none does, the catalog need not be asked about the column.
func MayRespell(d Dialect, text string) bool {
	return d.Traits().RespellsAnyText || unpadded(text) != text || standardUUID(text) != text || plainInteger(text) != text
}

var (
	charColumn   = regexp.MustCompile(`^(char|character|bpchar)(\(|$)`)
	binaryColumn = regexp.MustCompile(`^binary\((\d+)\)`)
	enumMember   = regexp.MustCompile(`'((?:[^']|'')*)'`)
)

// respellOf returns how a server's column of that type changes a text, or nil if it does not.
func respellOf(sqlType string) Respell {
	binary := binaryColumn.FindStringSubmatch(sqlType)
	switch {
	case charColumn.MatchString(sqlType):
		return unpadded
	case sqlType == "uuid":
		return standardUUID
	case MaxOfType(sqlType) > 0:
		return plainInteger
	case strings.HasPrefix(sqlType, "enum("):
		return memberOf(sqlType)
	case binary != nil:
		size, _ := strconv.Atoi(binary[1])
		return func(text string) string { return text + strings.Repeat("\x00", max(size-len(text), 0)) }
	}
	return nil
}

// unpadded drops the spaces that one engine adds to a CHAR, and another removes.
func unpadded(text string) string { return strings.TrimRight(text, " ") }

var (
	uuidDigits      = regexp.MustCompile(`^[0-9a-f]{32}$`)
	uuidPunctuation = strings.NewReplacer("-", "", "{", "", "}", "")
)

func standardUUID(text string) string {
	if len(text) < 32 {
		return text
	}
	digits := strings.ToLower(uuidPunctuation.Replace(text))
	if !uuidDigits.MatchString(digits) {
		return text
	}
	return digits[:8] + "-" + digits[8:12] + "-" + digits[12:16] + "-" + digits[16:20] + "-" + digits[20:]
}

// plainInteger is the Respell of an integer column.
func plainInteger(text string) string {
	if text == "" || !strings.ContainsAny(text[:1], " +-0123456789") { // a failure to parse would allocate
		return text
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return text
	}
	return strconv.FormatInt(n, 10)
}

// memberOf spells a text as the ENUM's member that the server takes it for.
func memberOf(sqlType string) Respell {
	var members []string
	for _, match := range enumMember.FindAllStringSubmatch(sqlType, -1) {
		members = append(members, strings.ReplaceAll(match[1], "''", "'"))
	}
	return func(text string) string {
		text = unpadded(text)
		found := text
		for _, member := range members {
			if member == text { // a binary collation may have both spellings
				return member
			}
			if strings.EqualFold(member, text) {
				found = member
			}
		}
		return found
	}
}
