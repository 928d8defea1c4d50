package format

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"
)

// maxTyped is the most bytes of a text that is not exactly as it was printed.
const maxTyped = 1024

// ReadTyped reads a string as people retype and paste it. ok is false if no format prints
// it, or if it could mean two numbers.
func (r *Reader) ReadTyped(typed string) (best Reading, ok bool) {
	if read, ok := r.readFirst(typed, false); ok || len(typed) > maxTyped {
		return read, ok
	}
	chars := charsOf(make([]char, 0, bufferSize), typed)
	var fewest edits
	for _, layout := range r.Layouts {
		for _, code := range r.Codes {
			m := matcher{layout: layout, values: r.Values, typed: chars}
			m.values.Code = code
			for _, guess := range m.guesses() {
				read, fits := r.readWith(layout, code, guess.text, false)
				switch {
				case !fits:
				case ok && (read.Number != best.Number || read.Day != best.Day):
					return Reading{}, false
				case !ok || guess.edits < fewest:
					best, fewest, ok = read, guess.edits, true
				}
			}
		}
	}
	return best, ok
}

// char is a letter or a digit of a text, and what stands between it and the one before.
type char struct {
	r   rune
	gap gap
}

type gap uint8

const (
	noGap       gap = iota
	groupGap        // spaces or dashes, which people put anywhere
	punctuation     // any other sign, which must stand between two parts, or where the format has one
)

// charsOf appends the letters and digits of text, in their usual width, and drops what is
// invisible. A last char with no rune holds the gap at the end.
func charsOf(chars []char, text string) []char {
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		text = norm.NFC.String(width.Fold.String(text))
	}
	var before gap
	for _, r := range text {
		switch {
		case r > unicode.MaxASCII && unicode.In(r, unicode.Cf, unicode.Variation_Selector):
		case unicode.IsSpace(r) || unicode.Is(unicode.Dash, r) || r == 'ー': // A Japanese keyboard's dash key types this letter.
			before = max(before, groupGap)
		case unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r) || r == utf8.RuneError:
			chars, before = append(chars, char{r, before}), noGap
		default:
			before = punctuation
		}
	}
	return append(chars, char{gap: before})
}

// edits are the ways in which a typed text departs from the printed one. A lower value is a closer match.
type edits uint8

const (
	grouped    edits = 1 << iota // there is a gap inside a part
	joined                       // a separator between two digits is missing
	unprefixed                   // the prefix is missing
	repadded                     // leading zeros are missing, or there are too many
)

// guess is a string that a person may have meant. Its date and its check digits are not yet verified.
type guess struct {
	text  string
	edits edits
}

// matcher finds every way to lay a typed text over the parts of a layout.
type matcher struct {
	layout Layout
	values Values
	typed  []char
}

func (m *matcher) guesses() []guess {
	parts, buf := m.layout.parts(), make([]byte, 0, bufferSize)
	found := m.match(parts, 0, buf, 0)

	// A prefix with a digit must be typed, since it could not be told from the number.
	prefix, rest := buf, parts
	for rest[0].isText() {
		prefix, rest = append(prefix, rest[0].textOf(&m.values)...), rest[1:]
	}
	if len(prefix) == 0 || strings.ContainsFunc(string(prefix), unicode.IsNumber) {
		return found
	}
	return append(found, m.match(rest, 0, prefix, unprefixed)...)
}

// match lays m.typed[at:] over parts. meant is what the earlier parts print, and made is how they were edited.
func (m *matcher) match(parts []part, at int, meant []byte, made edits) (found []guess) {
	left := len(m.typed) - 1 - at
	if len(parts) == 0 {
		if left > 0 || !m.allows(made) {
			return nil
		}
		return []guess{{string(meant), made}}
	}
	p := &parts[0]
	if p.isText() {
		text := p.textOf(&m.values)
		end, more, ok := m.matchText(text, at)
		if !ok {
			return nil
		}
		return m.match(parts[1:], end, append(meant, text...), made|more)
	}
	shortest, longest := m.widthsOf(p, at)
	if len(parts) == 1 {
		shortest = max(shortest, left)
	}
	for end := at + shortest; end <= at+min(longest, left); end++ {
		if longer, more, ok := m.appendDigits(meant, p, at, end); ok {
			found = append(found, m.match(parts[1:], end, longer, made|more)...)
		}
	}
	return found
}

// widthsOf returns how many characters from m.typed[at] may stand for a part. A month or a
// day may lack its zero, unless a number of varying width could have taken that digit.
func (m *matcher) widthsOf(p *part, at int) (shortest, longest int) {
	switch {
	case p.kind == sequence && p.coding.IsPlain():
		return 1, maxWidth
	case (p.kind == Month || p.kind == DayOfMonth) && m.typed[at].r != 0 && m.isEdge(at+1) && m.layout.numberPart().fixedWidth():
		return 1, p.width
	}
	return p.width, p.width
}

// allows refuses the edits that together could move a digit from one part to the next.
// Under {yy}-{seq:5}, 12345 must not mean 12-00345. Under {scope}-{seq}, 11-5 must not mean 1-15.
func (m *matcher) allows(all edits) bool {
	if all&repadded != 0 {
		return all&(grouped|joined) == 0
	}
	hasDigits := func(p part) bool { return p.isValue() && strings.ContainsFunc(p.textOf(&m.values), unicode.IsDigit) }
	if all&joined != 0 && !m.layout.numberPart().fixedWidth() && slices.ContainsFunc(m.layout, hasDigits) {
		return false // 115 could be 1-15 or 11-5.
	}
	lengthIsFixed := m.layout.numberPart().fixedWidth() && !slices.ContainsFunc(m.layout, part.isValue)
	return all&joined == 0 || all&grouped == 0 && (lengthIsFixed || all&unprefixed == 0)
}

// matchText returns where a literal or a value ends that starts at m.typed[at].
func (m *matcher) matchText(text string, at int) (end int, made edits, ok bool) {
	bothCases := m.layout.numberPart().coding.alphabet().HasBothCases()
	for i, want := range charsOf(make([]char, 0, bufferSize), text) {
		end = at + i
		got := m.typed[end]
		if want.gap != noGap && !m.isEdge(end) {
			made |= joined
		}
		if want.r == 0 {
			break
		}
		if i > 0 && want.gap == noGap && got.gap != noGap {
			made |= grouped
		}
		if got.r != want.r && (bothCases || !strings.EqualFold(string(got.r), string(want.r))) {
			return 0, 0, false
		}
	}
	return end, made, true
}

// appendDigits appends m.typed[at:end] as the part prints it.
func (m *matcher) appendDigits(meant []byte, p *part, at, end int) (longer []byte, made edits, ok bool) {
	start, alphabet := len(meant), m.layout.numberPart().coding.alphabet()
	for i, c := range m.typed[at:end] {
		if c.r > unicode.MaxASCII || i > 0 && c.gap == punctuation {
			return nil, 0, false
		}
		if i > 0 && c.gap == groupGap {
			made = grouped
		}
		own := alphabet.correct(byte(c.r))
		if p.coding.Alphabet == nil && decimal.numerals[own] == noNumeral {
			return nil, 0, false
		}
		meant = append(meant, own)
	}
	if !p.coding.IsPlain() || m.layout == nil && p.kind == sequence { // Only its row knows the standard format's padding.
		return meant, made, true
	}
	for len(meant)-start > max(p.width, 1) && meant[start] == '0' {
		meant = slices.Delete(meant, start, start+1)
	}
	for len(meant)-start < p.width {
		meant = slices.Insert(meant, start, '0')
	}
	if len(meant)-start != end-at {
		return meant, made | repadded, m.isEdge(at)
	}
	return meant, made, true
}

// isEdge reports whether a run of digits could start or end at m.typed[i].
func (m *matcher) isEdge(i int) bool {
	return i == 0 || m.typed[i].gap != noGap || !unicode.IsDigit(m.typed[i].r) || !unicode.IsDigit(m.typed[i-1].r)
}
