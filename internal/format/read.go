package format

import "strconv"

// Read is Print backwards: it returns the number in text, and a valid date with
// which the layout prints that text. ok is false if it prints no such text.
//
// v gives all but the number. A two-digit year is placed in the century nearest
// v.Day, which also supplies the parts of the date that are not printed. The
// standard format is read with any padding.
func (l Layout) Read(text string, v Values) (number int64, day Day, ok bool) {
	parts := l.parts()
	// Only the number's width is unknown, so it is what the other parts leave.
	numberWidth := len(text)
	for i := range parts {
		if p := &parts[i]; p.kind != sequence {
			numberWidth -= p.width + len(p.textOf(&v))
		}
	}
	if numberWidth < 1 {
		return 0, 0, false
	}

	var date printedDate
	rest := text
	for i := range parts {
		p := &parts[i]
		width := p.width + len(p.textOf(&v))
		switch p.kind {
		case sequence:
			n, err := strconv.ParseInt(rest[:numberWidth], 10, 64)
			if err != nil || n < 1 || p.fixedWidth() && numberWidth != p.width {
				return 0, 0, false
			}
			number, width = n, numberWidth
		case Year, FiscalStart, FiscalEnd, Month, DayOfMonth:
			n, err := strconv.Atoi(rest[:width])
			if err != nil {
				return 0, 0, false
			}
			if width > date[p.kind].width {
				date[p.kind] = printedPart{value: n, width: width}
			}
		}
		rest = rest[width:]
	}
	day, ok = date.nearest(v.Day, v.FirstMonth)
	if !ok {
		return 0, 0, false
	}

	// Printing it again checks the literals, values, padding and check digit.
	v.Number, v.Day, v.Digits = number, day, numberWidth
	if string(l.appendTo(make([]byte, 0, bufferSize), &v)) != text {
		return 0, 0, false
	}
	return number, day, true
}
