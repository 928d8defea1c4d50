// Package format prints document numbers. It knows no database.
package format

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Kind is a kind of part in a layout.
type Kind int

// The kinds of part.
const (
	text Kind = iota
	Year
	Month
	DayOfMonth
	Code
	Scope
	number
)

type part struct {
	kind  Kind
	width int // digits; for the number, 0 is unpadded
	text  string
}

const maxWidth = 64

var namedParts = map[string]part{
	"yyyy": {kind: Year, width: 4}, "yy": {kind: Year, width: 2}, "MM": {kind: Month, width: 2}, "dd": {kind: DayOfMonth, width: 2},
	"code": {kind: Code}, "scope": {kind: Scope}, "seq": {kind: number},
}

// Layout is a parsed format such as INV-{yyyy}-{seq:5}.
type Layout []part

// Parse parses a format. Its errors say how to correct it.
func Parse(format string) (Layout, error) {
	var layout Layout
	numbers := 0
	for rest := format; rest != ""; {
		literal, after, opened := strings.Cut(rest, "{")
		name, after, closed := strings.Cut(after, "}")
		if strings.Contains(literal, "}") || opened != closed {
			return nil, errors.New("the format has an unmatched brace; write parts as in INV-{yyyy}-{seq:5}")
		}
		if literal != "" {
			layout = append(layout, part{text: literal})
		}
		if opened {
			p, err := parsePart(name)
			if err != nil {
				return nil, err
			}
			if p.kind == number {
				numbers++
			}
			layout = append(layout, p)
		}
		rest = after
	}
	if numbers != 1 {
		return nil, errors.New("the format must print the number once; give it one {seq} or {seq:N}")
	}
	if layout.scopeRunsIntoNumber() {
		return nil, errors.New("scope 1 with number 11 would read like scope 11 with number 1; put a separator between {scope} and {seq}")
	}
	return layout, nil
}

func parsePart(name string) (part, error) {
	name = strings.ReplaceAll(name, " ", "")
	if p, ok := namedParts[name]; ok {
		return p, nil
	}
	digits, ok := strings.CutPrefix(name, "seq:")
	if !ok {
		return part{}, fmt.Errorf("the format has no part {%s}; use {yyyy} {yy} {MM} {dd} {code} {scope} {seq} or {seq:N}", name)
	}
	width, err := strconv.Atoi(digits)
	if err != nil || width < 1 || width > maxWidth {
		return part{}, fmt.Errorf("{%s} has no valid width; use 1 to %d digits", name, maxWidth)
	}
	return part{kind: number, width: width}, nil
}

// scopeRunsIntoNumber reports whether only digits part {scope} from an unpadded {seq}.
func (l Layout) scopeRunsIntoNumber() bool {
	scope, unpadded := false, false
	for _, p := range l {
		if strings.Trim(p.text, "0123456789") != "" {
			scope, unpadded = false, false
		}
		scope = scope || p.kind == Scope
		unpadded = unpadded || p == part{kind: number}
		if scope && unpadded {
			return true
		}
	}
	return false
}

// Prints reports whether the layout has a part of each of these kinds.
func (l Layout) Prints(kinds ...Kind) bool {
	for _, kind := range kinds {
		if !slices.ContainsFunc(l, func(p part) bool { return p.kind == kind }) {
			return false
		}
	}
	return true
}

// Max returns the largest number that fits a {seq:N}, and whether there is one.
func (l Layout) Max() (int64, bool) {
	for _, p := range l {
		if p.kind == number && p.width > 0 {
			return Nines(p.width), true
		}
	}
	return math.MaxInt64, false
}

// Nines returns the largest int64 of at most that many digits.
func Nines(digits int) int64 {
	if digits > 18 {
		return math.MaxInt64
	}
	var n int64
	for range digits {
		n = n*10 + 9
	}
	return n
}

// Values are what a layout prints.
type Values struct {
	Day         Day
	Code, Scope string
	Number      int64
}

// Print returns the document number. v.Number must not exceed l.Max.
func (l Layout) Print(v Values) string {
	buf := make([]byte, 0, 64)
	for _, p := range l {
		switch p.kind {
		case text:
			buf = append(buf, p.text...)
		case Year:
			buf = appendDigits(buf, uint64(v.Day/10000), p.width)
		case Month:
			buf = appendDigits(buf, uint64(v.Day/100), p.width)
		case DayOfMonth:
			buf = appendDigits(buf, uint64(v.Day), p.width)
		case Code:
			buf = append(buf, v.Code...)
		case Scope:
			buf = append(buf, v.Scope...)
		case number:
			buf = appendDigits(buf, uint64(v.Number), max(p.width, Digits(v.Number)))
		}
	}
	return string(buf)
}
