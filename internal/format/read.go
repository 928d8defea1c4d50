package format

import (
	"slices"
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
	Layout Layout // which printed it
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
	v.Day, v.Digits = day, len(digits)
	v.Number, ok = number.readNumber(digits, &v)
	if !ok || v.Number < 1 {
		return Reading{}, false
	}
	if anyPadding && l != nil {
		l = slices.Clone(l)
		l.numberPart().width = len(digits)
	}

	// Printing the string again checks the literals, values, padding and check digits.
	if string(l.appendTo(make([]byte, 0, bufferSize), &v)) != text {
		return Reading{}, false
	}
	return Reading{Number: v.Number, Day: day, Code: code, Text: text, Layout: l}, true
}

// maxCodeBytes is the most that a row's code can have: five characters of four bytes.
const maxCodeBytes = 20

// DaysIn returns the dates that text could show, whatever its code. A caller needs them to
// find the row that has the code.
func (r *Reader) DaysIn(text string) (days []Day) {
	v := r.Values
	for _, layout := range r.Layouts {
		for v.Code = ""; len(v.Code) <= maxCodeBytes; v.Code += "?" {
			if _, day, ok := layout.find(text, &v); ok && !slices.Contains(days, day) {
				days = append(days, day)
			}
		}
	}
	return days
}

// find cuts text by the widths of the parts, and returns the characters of its number and
// its date. The number gets the width that the other parts leave.
func (l Layout) find(text string, v *Values) (digits string, day Day, ok bool) {
	parts, number := l.parts(), l.numberPart()
	numberWidth := len(text) + number.width
	for i := range parts {
		numberWidth -= parts[i].width + len(parts[i].textOf(v))
	}
	if numberWidth < 1 || numberWidth > maxWidth || !number.coding.IsPlain() && numberWidth != number.width {
		return "", 0, false
	}
	var date printedDate
	for i := range parts {
		p := &parts[i]
		width := p.width + len(p.textOf(v))
		switch p.kind {
		case sequence:
			width, digits = numberWidth, text[:numberWidth]
		case Year, FiscalStart, FiscalEnd, Month, DayOfMonth:
			n, err := strconv.ParseUint(text[:width], 10, 16)
			if err != nil {
				return "", 0, false
			}
			if width > date[p.kind].width {
				date[p.kind] = printedPart{value: int(n), width: width}
			}
		}
		text = text[width:]
	}
	day, ok = date.nearest(v.Day, v.FirstMonth)
	return digits, day, ok
}

func (p *part) readNumber(digits string, v *Values) (int64, bool) {
	if !p.coding.IsPlain() {
		return p.readCode(digits, v)
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	return n, err == nil && (!p.fixedWidth() || n <= Nines(p.width))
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
