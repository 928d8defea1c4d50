package format

import (
	"encoding/binary"
	"math"
	"slices"
)

// Digits returns how many decimal digits n has. A logarithm would round wrongly.
func Digits(n int64) int {
	digits := 1
	for limit := uint64(10); limit <= uint64(max(n, 0)); limit *= 10 {
		digits++
	}
	return digits
}

// Nines returns the largest int64 of at most that many digits.
func Nines(digits int) int64 {
	if digits > 18 {
		return math.MaxInt64
	}
	var n int64
	for range digits {
		n = n*10 + 9
	}
	return n
}

// pairs holds "00" to "99". Printing digits singly makes a string a fifth slower.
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
	for ; len(digits) >= 2; digits, n = digits[:len(digits)-2], n/100 {
		binary.BigEndian.PutUint16(digits[len(digits)-2:], pairs[n%100])
	}
	if len(digits) == 1 {
		digits[0] = '0' + byte(n%10)
	}
	return buf
}

// luhn returns Luhn's check digit for the digits 0 to 9 in text.
func luhn(text []byte) byte {
	sum, double := 0, true
	for _, c := range slices.Backward(text) {
		if c < '0' || c > '9' {
			continue
		}
		digit := int(c - '0')
		if double {
			digit = 2*digit/10 + 2*digit%10
		}
		sum, double = sum+digit, !double
	}
	return '0' + byte((10-sum%10)%10)
}

// Padded returns the last width digits of n, with zeros in front.
func Padded(n, width int) string {
	return string(appendDigits(make([]byte, 0, bufferSize), uint64(n), width))
}
