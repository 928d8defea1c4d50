package format

import "strings"

// Ambiguous reports whether other values with another number could print what v
// prints, as x-1 with 2 and y does under {.A}-{seq}-{.B}, where x with 1 and 2-y
// gives x-1-2-y too. Of all the ways to print one string, only that whose number
// stands first is not ambiguous.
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
			clear(ends[numberStart:])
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
		case p.kind == literal || p.kind == Code || p.kind == Scope:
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
