package format

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// nines holds the largest int64 of each number of digits.
var nines = func() (table [20]int64) {
	for digits := 1; digits < len(table)-1; digits++ {
		table[digits] = table[digits-1]*10 + 9
	}
	table[len(table)-1] = math.MaxInt64
	return table
}()

// Digits returns how many decimal digits n has.
func Digits(n int64) int {
	digits := max(bits.Len64(uint64(max(n, 0)))*3/10, 1) // never too many, as log10(2) is over 0.3
	for n > nines[digits] {
		digits++
	}
	return digits
}

// Nines returns the largest int64 of at most that many digits.
func Nines(digits int) int64 { return nines[min(max(digits, 0), len(nines)-1)] }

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
