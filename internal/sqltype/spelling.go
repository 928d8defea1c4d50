package sqltype

import (
	"regexp"
	"strconv"
	"strings"
)

// Respell returns a text as a column gives it back.
type Respell func(text string) string

// MayRespell reports whether a CHAR, a UUID or an integer gives that text back otherwise.
func MayRespell(text string) bool {
	return unpadded(text) != text || standardUUID(text) != text || PlainInteger(text) != text
}

var (
	charColumn   = regexp.MustCompile(`^(char|character|bpchar)(\(|$)`)
	binaryColumn = regexp.MustCompile(`^binary\((\d+)\)`)
	enumMember   = regexp.MustCompile(`'((?:[^']|'')*)'`)
)

// RespellOf returns how a server's column of that type changes a text, or nil if it does not.
func RespellOf(sqlType string) Respell {
	binary := binaryColumn.FindStringSubmatch(sqlType)
	switch {
	case charColumn.MatchString(sqlType):
		return unpadded
	case sqlType == "uuid":
		return standardUUID
	case Max(sqlType) > 0:
		return PlainInteger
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

// PlainInteger is the Respell of an integer column.
func PlainInteger(text string) string {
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
