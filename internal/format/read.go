package format

import (
	"iter"
	"strconv"
	"strings"
)

// Reader finds the number in a string that one of a field's formats printed.
type Reader struct {
	Layouts []Layout // the current format, and then earlier ones
	Codes   []string // those that {code} may have printed; at least one

	// Values has the record's other values. Its Day supplies the parts of the date that
	// are not printed, and a two-digit year is placed in the century nearest to it.
	Values Values

	// RowOn names the counter's row for a date. Only a scrambled number needs it.
	RowOn func(Day) string
}

// Reading is what a string says.
type Reading struct {
	Number int64
	Day    Day // a valid date that prints as the string shows it
	Code   string
	Text   string // the string as it is stored
}

// Read reads a stored string. A plain number may have any padding, since its format may
// have been widened. A format that prints exactly this padding comes first.
func (r *Reader) Read(text string) (Reading, bool) {
	if read, ok := r.readFirst(text, false); ok {
		return read, true
	}
	return r.readFirst(text, true)
}

func (r *Reader) readFirst(text string, anyPadding bool) (Reading, bool) {
	for _, layout := range r.Layouts {
		for _, code := range r.Codes {
			if read, ok := r.readWith(layout, code, text, anyPadding); ok {
				return read, true
			}
		}
	}
	return Reading{}, false
}

func (r *Reader) readWith(l Layout, code, text string, anyPadding bool) (Reading, bool) {
	v, number := r.Values, l.numberPart()
	v.Code = code
	digits, day, ok := l.find(text, &v)
	if !ok {
		return Reading{}, false
	}
	if number.coding.Scramble {
		v.Row = r.RowOn(day)
	}
	v.Day, v.Digits, v.anyPadding = day, len(digits), anyPadding
	v.Number, ok = number.readNumber(digits, &v)
	if !ok || v.Number < 1 {
		return Reading{}, false
	}

	// Printing the string again checks the literals, values, padding and check digits.
	if string(l.appendTo(make([]byte, 0, bufferSize), &v)) != text {
		return Reading{}, false
	}
	return Reading{Number: v.Number, Day: day, Code: code, Text: text}, true
}

// find returns the characters of the number in text, and its date.
func (l Layout) find(text string, v *Values) (digits string, day Day, ok bool) {
	var date printedDate
	for p, piece := range l.pieces(text, v) {
		switch p.kind {
		case sequence:
			digits = piece
		case Year, FiscalStart, FiscalEnd, Month, DayOfMonth:
			n, err := strconv.Atoi(piece)
			if err != nil {
				return "", 0, false
			}
			if p.width > date[p.kind].width {
				date[p.kind] = printedPart{value: n, width: p.width}
			}
		}
	}
	if digits == "" {
		return "", 0, false
	}
	day, ok = date.nearest(v.Day, v.FirstMonth)
	return digits, day, ok
}

// pieces cuts text into a piece for each part. It yields nothing if the layout prints
// no string of that length.
func (l Layout) pieces(text string, v *Values) iter.Seq2[*part, string] {
	return func(yield func(*part, string) bool) {
		numberWidth, ok := l.numberWidthIn(text, v)
		if !ok {
			return
		}
		parts, rest := l.parts(), text
		for i := range parts {
			p := &parts[i]
			width := p.width + len(p.textOf(v))
			if p.kind == sequence {
				width = numberWidth
			}
			if !yield(p, rest[:width]) {
				return
			}
			rest = rest[width:]
		}
	}
}

// numberWidthIn returns what the other parts leave of text, since their widths are known.
func (l Layout) numberWidthIn(text string, v *Values) (width int, ok bool) {
	parts := l.parts()
	width = len(text)
	for i := range parts {
		if p := &parts[i]; p.kind != sequence {
			width -= p.width + len(p.textOf(v))
		}
	}
	if number := l.numberPart(); !number.coding.IsPlain() {
		return width, width == number.width
	}
	return width, 1 <= width && width <= maxWidth
}

func (p *part) readNumber(digits string, v *Values) (int64, bool) {
	if !p.coding.IsPlain() {
		return p.readCode(digits, v)
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	return n, err == nil && (!p.fixedWidth() || n <= Nines(p.width))
}

// Correct returns what a person who typed this text meant, for Read to check. It
// forgives spaces at the ends, letter case unless the alphabet has both cases, and
// the characters that the alphabet leaves out for looking like its own.
func (l Layout) Correct(typed string, v Values) string {
	if meant := l.correctPieces(strings.TrimSpace(typed), &v); meant != "" {
		return meant
	}
	return l.correctPieces(typed, &v) // a value at one end may have spaces of its own
}

func (l Layout) correctPieces(typed string, v *Values) string {
	alphabet := l.numberPart().coding.alphabet()
	var meant strings.Builder
	for p, piece := range l.pieces(typed, v) {
		text := p.textOf(v)
		switch {
		case text == "":
			meant.Write(alphabet.correct(piece))
		case !alphabet.HasBothCases() && strings.EqualFold(piece, text):
			meant.WriteString(text)
		default:
			meant.WriteString(piece)
		}
	}
	return meant.String()
}

// NumberIn returns the number with which v prints text in some letter case, or 0.
// exact reports whether the case is the same too.
func (l Layout) NumberIn(text string, v Values) (number int64, exact bool) {
	digits, _, ok := l.find(text, &v)
	if ok {
		v.Number, ok = l.numberPart().readNumber(digits, &v)
	}
	if !ok || v.Number < 1 {
		return 0, false
	}
	printed := l.Print(v)
	if !strings.EqualFold(printed, text) {
		return 0, false
	}
	return v.Number, printed == text
}
