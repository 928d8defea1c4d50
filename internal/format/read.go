package format

import (
	"iter"
	"strconv"
	"strings"
)

// Read returns the number and a valid date for which Print returns text. ok is false
// if there are none.
//
// v supplies the other values. A two-digit year is placed in the century nearest
// v.Day, which also supplies the parts of the date that are not printed. The
// standard format is read with any padding.
func (l Layout) Read(text string, v Values) (number int64, day Day, ok bool) {
	digits, day, ok := l.find(text, &v)
	if !ok {
		return 0, 0, false
	}
	number, ok = l.numberPart().readNumber(digits, &v)
	if !ok || number < 1 {
		return 0, 0, false
	}

	// Printing the string again checks the literals, values, padding and check digit.
	v.Number, v.Day, v.Digits = number, day, len(digits)
	if string(l.appendTo(make([]byte, 0, bufferSize), &v)) != text {
		return 0, 0, false
	}
	return number, day, true
}

// DayIn returns the date that Read would return, and checks nothing else. A caller needs
// the date to name the counter's row, and needs the row to read a scrambled number.
func (l Layout) DayIn(text string, v Values) (Day, bool) {
	_, day, ok := l.find(text, &v)
	return day, ok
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
	if number := l.numberPart(); number.fixedWidth() {
		return width, width == number.width
	}
	return width, 1 <= width && width <= maxWidth
}

func (p *part) readNumber(digits string, v *Values) (int64, bool) {
	if !p.coding.IsPlain() {
		return p.readCode(digits, v)
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	return n, err == nil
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
