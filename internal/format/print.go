package format

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"
	"time"
	"unicode/utf8"
)

// Values are what a layout prints.
type Values struct {
	Day         Day
	FirstMonth  time.Month // of the fiscal year; 0 is January
	Code, Scope string
	Fields      []string // for the names that Parse was given, and then for the rest of Layout.Fields
	Number      int64
	Digits      int // the padding of the standard format

	// Only for a scrambled number.
	Cipher *Cipher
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

// appendTo prints into buf, which must be empty, since a check digit covers all that is in it.
func (l Layout) appendTo(buf []byte, v *Values) []byte {
	if l == nil {
		return appendStandard(buf, v.Day, v.Code, v.Number, max(v.Digits, Digits(v.Number)))
	}
	var number []byte // as it was printed
	var check *part
	var checkAt int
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
			check, checkAt = p, len(buf)
			buf = append(buf, "00"[:p.width]...)
		default:
			buf = appendDigits(buf, uint64(v.Day.part(p.kind, v.FirstMonth)), p.width)
		}
	}
	if check != nil {
		check.fillCheck(buf, checkAt, number)
	}
	return buf
}

func (p *part) appendNumber(buf []byte, v *Values) []byte {
	if !p.coding.IsPlain() {
		return p.appendCode(buf, v)
	}
	return appendDigits(buf, uint64(v.Number), max(p.width, Digits(v.Number)))
}

// textOf returns the text of a literal or of a value, and "" for a part that prints digits.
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

// Digits returns how many decimal digits n has.
func Digits(n int64) int {
	digits := max(bits.Len64(uint64(max(n, 0)))*3/10, 1) // This never overshoots, since log10(2) is over 0.3.
	for n > decimal.largest[digits] {
		digits++
	}
	return digits
}

// Nines returns the largest int64 of at most that many digits.
func Nines(digits int) int64 { return decimal.largest[min(max(digits, 0), maxWidth)] }

// pairs holds "00" to "99". Printing one digit at a time is a fifth slower.
var pairs = func() (table [100]uint16) {
	for n := range uint16(len(table)) {
		table[n] = ('0'+n/10)<<8 | ('0' + n%10)
	}
	return table
}()

// appendDigits appends the last width digits of n.
func appendDigits(buf []byte, n uint64, width int) []byte {
	start := len(buf)
	buf = slices.Grow(buf, width)[:start+width]
	digits := buf[start:]
	for len(digits) >= 2 {
		binary.BigEndian.PutUint16(digits[len(digits)-2:], pairs[n%100])
		digits = digits[:len(digits)-2]
		n /= 100
	}
	if len(digits) == 1 {
		digits[0] = '0' + byte(n%10)
	}
	return buf
}

// Padded returns the last width digits of n, with zeros in front.
func Padded(n, width int) string {
	return string(appendDigits(make([]byte, 0, bufferSize), uint64(n), width))
}

// Around returns what v prints before and after the number, each up to any check digit. Both are empty for the standard format.
func (l Layout) Around(v Values) (before, after string) {
	if l == nil {
		return "", ""
	}
	upToCheck := func(parts Layout) string {
		if at := slices.IndexFunc(parts, func(p part) bool { return p.kind == checkDigit }); at >= 0 {
			parts = parts[:at]
		}
		return parts.Print(v)
	}
	at := l.numberIndex()
	return upToCheck(l[:at]), upToCheck(l[at+1:])
}

// Hash adds to h all that v prints beside the number.
func (l Layout) Hash(h *maphash.Hash, v Values) {
	for _, p := range l.parts() {
		h.WriteString(p.textOf(&v))
		maphash.WriteComparable(h, p.width)
		if Year <= p.kind && p.kind <= DayOfMonth {
			maphash.WriteComparable(h, v.Day.part(p.kind, v.FirstMonth))
		}
	}
}
