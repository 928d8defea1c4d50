package format

import (
	"errors"
	"fmt"
	"strings"
)

// check refuses a layout in which two numbers could read alike, and a check
// digit that does not protect the number.
func (l Layout) check() error {
	if count(l, sequence) != 1 {
		return errors.New("the format must print the number once; give it one {seq} or {seq:N}")
	}
	at := l.numberIndex()
	if count(l[:at], checkDigit) > 0 || count(l, checkDigit) > 1 {
		return errors.New("a check digit covers the digits before it; print {check:luhn} once, after the number")
	}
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

// hasValuesOnBothSides reports whether no separator parts the number from a {.Name} on either side.
func (l Layout) hasValuesOnBothSides() bool {
	at := l.numberIndex()
	start, end := l.runAround(at, l[at].coding.alphabet())
	return count(l[start:at], field) > 0 && count(l[at:end], field) > 0
}

// ValuesTouch reports whether no separator parts a {.Name} from another one or
// from {scope}, so that 1 with 11 reads like 11 with 1.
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

// runAround returns the bounds of the parts that no separator parts from l[i].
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

func count(parts []part, kind Kind) (n int) {
	for _, p := range parts {
		if p.kind == kind {
			n++
		}
	}
	return n
}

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
