package format

import (
	"time"
	"unicode/utf8"

	"github.com/seqplugin/seqplugin/internal/ff1"
)

// Values are what a layout prints.
type Values struct {
	Day         Day
	FirstMonth  time.Month // of the fiscal year; 0 is January
	Code, Scope string
	Fields      []string // in the order of Layout.Fields
	Number      int64
	Digits      int // the padding of the standard format

	// Only for a scrambled number.
	Cipher *ff1.Cipher
	Row    string // the name of its counter's row
}

// bufferSize is enough for most strings to be built on the stack.
const bufferSize = 64

// Standard returns yyyyMMdd, the code, and n padded to digits.
func Standard(day Day, code string, n int64, digits int) string {
	return string(appendStandard(make([]byte, 0, bufferSize), day, code, n, digits))
}

func appendStandard(buf []byte, day Day, code string, n int64, digits int) []byte {
	buf = appendDigits(buf, uint64(day), 8)
	return appendDigits(append(buf, code...), uint64(n), digits)
}

// Print returns the document number. v.Number must not exceed l.Max.
func (l Layout) Print(v Values) string {
	return string(l.appendTo(make([]byte, 0, bufferSize), &v))
}

// appendTo prints into an empty buffer.
func (l Layout) appendTo(buf []byte, v *Values) []byte {
	if l == nil {
		return appendStandard(buf, v.Day, v.Code, v.Number, max(v.Digits, Digits(v.Number)))
	}
	var number []byte // as it was printed
	for i := range l {
		switch p := &l[i]; p.kind {
		case literal:
			buf = append(buf, p.text...)
		case Code, Scope, field:
			buf = append(buf, p.textOf(v)...)
		case sequence:
			start := len(buf)
			buf = p.appendNumber(buf, v)
			number = buf[start:]
		case checkDigit:
			buf = append(buf, p.checkOf(buf, number))
		default:
			buf = appendDigits(buf, uint64(v.Day.part(p.kind, v.FirstMonth)), p.width)
		}
	}
	return buf
}

func (p *part) appendNumber(buf []byte, v *Values) []byte {
	if p.coding.IsPlain() {
		return appendDigits(buf, uint64(v.Number), max(p.width, Digits(v.Number)))
	}
	return p.appendCode(buf, v)
}

// checkOf returns the check character. It covers every digit before it, or with an
// alphabet the number alone.
func (p *part) checkOf(before, number []byte) byte {
	if alphabet := p.coding.Alphabet; alphabet != nil {
		return alphabet.luhn(number)
	}
	return decimal.luhn(before)
}

// textOf returns what a part prints as it is: nothing, if it prints digits.
func (p *part) textOf(v *Values) string {
	switch p.kind {
	case Code:
		return v.Code
	case Scope:
		return v.Scope
	case field:
		return v.Fields[p.index]
	}
	return p.text
}

// Fit returns the largest number that Max allows and whose string has at most
// size characters with these values, or 0 if none has. A size of 0 is no limit.
func (l Layout) Fit(v Values, size int) int64 {
	limit, fixed := l.Max()
	if size == 0 {
		return limit
	}
	room := size // for the number
	for _, p := range l.parts() {
		if p.kind != sequence {
			room -= p.width + utf8.RuneCountInString(p.textOf(&v))
		}
	}
	padding := l.numberPart().width
	if l == nil {
		padding = v.Digits
	}
	switch {
	case room < padding:
		return 0
	case fixed:
		return limit
	}
	return Nines(room)
}
