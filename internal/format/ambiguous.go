package format

import (
	"errors"
	"fmt"
	"strings"
)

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
