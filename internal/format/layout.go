package format

import (
	"math"
	"slices"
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
	checkDigit       // {check:luhn}
)

type part struct {
	kind  Kind
	grows bool   // the number may be wider than width
	width int    // digits; 0 for text and for an unpadded number
	index int    // a field's place in Values.Fields
	text  string // a literal, or a field's name

	coding Coding // of the number and its check digit
}

// Layout is a parsed format such as INV-{yyyy}-{seq:5}. A nil Layout is the
// standard format.
type Layout []part

// standardParts lists what Standard prints.
var standardParts = Layout{namedParts["yyyy"], namedParts["MM"], namedParts["dd"], namedParts["code"], namedParts["seq"]}

func (l Layout) parts() []part {
	if l == nil {
		return standardParts
	}
	return l
}

// Prints reports whether the layout has a part of each of these kinds.
func (l Layout) Prints(kinds ...Kind) bool {
	for _, kind := range kinds {
		if !slices.ContainsFunc(l.parts(), func(p part) bool { return p.kind == kind }) {
			return false
		}
	}
	return true
}

// Fields returns the distinct names of the {.Name} parts, without the dot.
func (l Layout) Fields() []string {
	var names []string
	for _, p := range l {
		if p.kind == field && p.index == len(names) {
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

// Max returns the largest number that fits a {seq:N}, and whether there is one.
func (l Layout) Max() (int64, bool) {
	if p := l.numberPart(); p.fixedWidth() {
		return p.coding.alphabet().largest[p.width], true
	}
	return math.MaxInt64, false
}

// Grows reports whether the layout has a {seq:N+}.
func (l Layout) Grows() bool { return l.numberPart().grows }

func (p part) fixedWidth() bool { return p.width > 0 && !p.grows }
