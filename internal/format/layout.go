// Package format prints document numbers and reads them back. It knows no database.
//
// [Parse] turns a format such as INV-{yyyy}-{seq:5} into a [Layout], which is a
// list of parts: literals, pieces of a date, a record's own text, and exactly one
// number. [Layout.Print] fills those from [Values], and a [Reader] goes back
// from the string to the number and the date. The nil Layout is the standard
// format: yyyyMMdd, the row's code, and the padded number.
//
// Two numbers must never print the same string. Parse refuses a format that would
// allow it, and [Layout.Ambiguous] reports a record's values that would.
//
// [Layout.Coded] prints the number as a code: in an [Alphabet], scrambled, or both. A
// scrambled code is FF1 of the padded number, with the name of the counter's row as the
// tweak. Codes are stored, so nothing about them may ever change.
package format

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Kind is a kind of part in a layout.
type Kind uint8

// The kinds of part.
const (
	literal     Kind = iota
	Year             // {yyyy} and {yy}
	FiscalStart      // {fy} and {fy:2}
	FiscalEnd        // {fyend} and {fyend:2}
	Month            // {MM}
	DayOfMonth       // {dd}
	Code             // {code}
	Scope            // {scope}
	field            // {.Name}
	sequence         // {seq}, {seq:N} and {seq:N+}
	checkDigit       // {check:luhn} and the other schemes
)

type part struct {
	kind   Kind
	scheme checkScheme // of a check
	grows  bool        // whether the number may be wider than width
	width  int         // digits; 0 for text and for an unpadded number
	index  int         // a field's place in Values.Fields
	text   string      // a literal, or a field's name

	coding Coding // of the number and its check digit
}

// Layout is a parsed format such as INV-{yyyy}-{seq:5}. A nil Layout is the
// standard format.
type Layout []part

// standardParts are the parts of the nil Layout.
var standardParts = Layout{namedParts["yyyy"], namedParts["MM"], namedParts["dd"], namedParts["code"], namedParts["seq"]}

func (l Layout) parts() []part {
	if l == nil {
		return standardParts
	}
	return l
}

// Prints reports whether the layout has a part of each of these kinds.
func (l Layout) Prints(kinds ...Kind) bool {
	return !slices.ContainsFunc(kinds, func(kind Kind) bool { return count(l.parts(), kind) == 0 })
}

// Fields returns the distinct names of the {.Name} parts, without the dot.
func (l Layout) Fields() []string {
	var names []string
	for _, p := range l {
		if p.kind == field && !slices.Contains(names, p.text) {
			names = append(names, p.text)
		}
	}
	return names
}

// numberPart returns the one part that prints the number.
func (l Layout) numberPart() *part {
	parts := l.parts()
	for parts[0].kind != sequence {
		parts = parts[1:]
	}
	return &parts[0]
}

// numberIndex returns where the number stands among the parts, or -1 in the standard format.
func (l Layout) numberIndex() int {
	return slices.IndexFunc(l, func(p part) bool { return p.kind == sequence })
}

// Max returns the largest number that the layout can print. fixed reports whether
// a {seq:N} sets that limit.
func (l Layout) Max() (largest int64, fixed bool) {
	if p := l.numberPart(); p.fixedWidth() {
		return p.coding.alphabet().largest[p.width], true
	}
	return math.MaxInt64, false
}

// Grows reports whether the layout has a {seq:N+}.
func (l Layout) Grows() bool { return l.numberPart().grows }

// Sorts reports whether strings of one length, which differ only in their number, are
// in the order of that number under any collation.
func (l Layout) Sorts() bool {
	coding := l.numberPart().coding
	checkComesFirst := count(l[:max(l.numberIndex(), 0)], checkDigit) > 0
	return !coding.Scramble && !coding.alphabet().HasBothCases() && !checkComesFirst
}

// Varies reports whether the number's width depends on the number.
func (l Layout) Varies() bool {
	_, fixed := l.Max()
	return !fixed && l != nil
}

func (p part) fixedWidth() bool { return p.width > 0 && !p.grows }

// isText reports whether the part prints text as it is, and not digits.
func (p part) isText() bool { return p.kind == literal || p.kind == Code || p.isValue() }

func count(parts []part, kind Kind) (n int) {
	for i := range parts {
		if parts[i].kind == kind {
			n++
		}
	}
	return n
}

const (
	maxWidth    = 64 // the largest N of a {seq:N}
	int64Digits = 19 // the most digits of a number
)

var namedParts = map[string]part{
	"yyyy":    {kind: Year, width: 4},
	"yy":      {kind: Year, width: 2},
	"fy":      {kind: FiscalStart, width: 4},
	"fy:2":    {kind: FiscalStart, width: 2},
	"fyend":   {kind: FiscalEnd, width: 4},
	"fyend:2": {kind: FiscalEnd, width: 2},
	"MM":      {kind: Month, width: 2},
	"dd":      {kind: DayOfMonth, width: 2},
	"code":    {kind: Code},
	"scope":   {kind: Scope},
	"seq":     {kind: sequence},

	"check:luhn":    {kind: checkDigit, width: 1, scheme: luhn},
	"check:gs1":     {kind: checkDigit, width: 1, scheme: gs1},
	"check:rf":      {kind: checkDigit, width: 2, scheme: rf},
	"check:belgian": {kind: checkDigit, width: 2, scheme: belgian},
	"check:swiss":   {kind: checkDigit, width: 1, scheme: swiss},
	"check:finnish": {kind: checkDigit, width: 1, scheme: finnish},
}

// Parse parses a format. Its errors say how to correct it. fields are the names that come
// first in Values.Fields, so that several layouts can share one Values.
func Parse(format string, fields ...string) (Layout, error) {
	var layout Layout
	for rest := format; rest != ""; {
		text, after, opened := strings.Cut(rest, "{")
		name, after, closed := strings.Cut(after, "}")
		if strings.Contains(text, "}") || opened != closed {
			return nil, errors.New("the format has an unmatched brace; write parts as in INV-{yyyy}-{seq:5}")
		}
		if text != "" {
			layout = append(layout, part{text: text})
		}
		if opened {
			p, err := parsePart(name)
			if err != nil {
				return nil, err
			}
			if p.kind == field {
				if !slices.Contains(fields, p.text) {
					fields = append(slices.Clip(fields), p.text)
				}
				p.index = slices.Index(fields, p.text)
			}
			layout = append(layout, p)
		}
		rest = after
	}
	if err := layout.check(); err != nil {
		return nil, err
	}
	return layout, layout.checkCoverage()
}

func parsePart(name string) (part, error) {
	name = strings.ReplaceAll(name, " ", "")
	if p, ok := namedParts[name]; ok {
		return p, nil
	}
	if fieldName, ok := strings.CutPrefix(name, "."); ok {
		if !IsName(fieldName) {
			return part{}, fmt.Errorf("{%s} names no field or method; write one name, as in {.Branch}", name)
		}
		return part{kind: field, text: fieldName}, nil
	}
	digits, ok := strings.CutPrefix(name, "seq:")
	if !ok {
		return part{}, fmt.Errorf("the format has no part {%s}; use {yyyy} {yy} {MM} {dd} {fy} {fy:2} {fyend} {fyend:2} "+
			"{code} {scope} {.Name} {seq} {seq:N} {seq:N+} {check:luhn} {check:gs1} {check:rf} {check:belgian} {check:swiss} or {check:finnish}", name)
	}
	digits, grows := strings.CutSuffix(digits, "+")
	width, err := strconv.Atoi(digits)
	if err != nil || width < 1 || width > maxWidth {
		return part{}, fmt.Errorf("{%s} has no valid width; use 1 to %d digits", name, maxWidth)
	}
	return part{kind: sequence, width: width, grows: grows}, nil
}

// IsName reports whether s could be the name of a field or a method.
func IsName(s string) bool {
	for i, r := range s {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r)) {
			return false
		}
	}
	return s != ""
}

// check refuses a layout in which two numbers could print the same string.
func (l Layout) check() error {
	if count(l, sequence) != 1 {
		return errors.New("the format must print the number once; give it one {seq} or {seq:N}")
	}
	at := l.numberIndex()
	start, end := l.runAround(at, decimal)
	for _, p := range l[start:end] {
		if p.isValue() && !l[at].fixedWidth() {
			return fmt.Errorf("%[1]s 1 with number 11 would read like %[1]s 11 with number 1; put a separator between %[1]s and {seq}",
				p.valueName())
		}
	}
	if l.hasValuesOnBothSides() {
		return errors.New("with a value on each side, two numbers could read alike; put a separator before or after {seq}")
	}
	return nil
}

// hasValuesOnBothSides reports whether a {.Name} stands on each side of the number, with no separator between.
func (l Layout) hasValuesOnBothSides() bool {
	at := l.numberIndex()
	start, end := l.runAround(at, l[at].coding.alphabet())
	return count(l[start:at], field) > 0 && count(l[at:end], field) > 0
}

// ValuesTouch reports whether a {.Name} has no separator between it and another {.Name}
// or {scope}. The values 1 and 11 then print the same string as 11 and 1.
func (l Layout) ValuesTouch() bool {
	for i, p := range l {
		if p.kind != field {
			continue
		}
		start, end := l.runAround(i, decimal)
		if count(l[start:end], field)+count(l[start:end], Scope) > 1 {
			return true
		}
	}
	return false
}

// runAround returns the bounds of the parts around l[i], up to the nearest separator on each side.
func (l Layout) runAround(i int, digits *Alphabet) (start, end int) {
	start, end = i, i+1
	for start > 0 && !l[start-1].isSeparator(digits) {
		start--
	}
	for end < len(l) && !l[end].isSeparator(digits) {
		end++
	}
	return start, end
}

// isSeparator reports whether the part is a literal with a character that is not one of the digits.
func (p part) isSeparator(digits *Alphabet) bool {
	return p.kind == literal && strings.Trim(p.text, digits.characters) != ""
}

// isValue reports whether the part prints a record's text, which may be of any length.
func (p part) isValue() bool { return p.kind == Scope || p.kind == field }

func (p part) valueName() string {
	if p.kind == Scope {
		return "{scope}"
	}
	return "{." + p.text + "}"
}

// Ambiguous reports whether other values, with a number further to the left, could print
// the same string as v. Under {.A}-{seq}-{.B}, both (x, 1, 2-y) and (x-1, 2, y) print
// x-1-2-y. Only the second is reported, which leaves one number for each string.
func (l Layout) Ambiguous(v Values) bool {
	at := l.numberIndex()
	if at < 0 || count(l[:at], field) == 0 || count(l[at:], field) == 0 {
		return false // the number can be found from one end
	}
	text := l.Print(v)
	numberStart := len(l[:at].Print(v))
	ends := make([]bool, len(text)+1) // ends[n]: the parts so far could print text[:n]
	ends[0] = true
	for i := range l {
		if i == at {
			clear(ends[numberStart:]) // Only a number that starts further left counts.
		}
		ends = l[i].endsIn(text, ends, &v)
	}
	return ends[len(text)]
}

// endsIn returns where in text the part could end, given where it could start.
func (p *part) endsIn(text string, starts []bool, v *Values) []bool {
	ends := make([]bool, len(starts))
	for start, possible := range starts {
		switch {
		case p.kind == field: // any text, of any length
			ends[start] = possible || start > 0 && ends[start-1]
		case !possible:
		case p.isText():
			if fixed := p.textOf(v); strings.HasPrefix(text[start:], fixed) {
				ends[start+len(fixed)] = true
			}
		default:
			rest := text[start:min(start+maxWidth, len(text))]
			digits := len(rest) - len(strings.TrimLeft(rest, p.coding.alphabet().characters))
			if p.fixedWidth() {
				digits = min(digits, p.width)
			}
			for width := max(p.width, 1); width <= digits; width++ {
				ends[start+width] = true
			}
		}
	}
	return ends
}
