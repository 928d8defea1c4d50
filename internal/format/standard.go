package format

import (
	"encoding/binary"
	"slices"
)

// StandardParts lists what Standard prints.
var StandardParts = Layout{namedParts["yyyy"], namedParts["MM"], namedParts["dd"], namedParts["code"], namedParts["seq"]}

// Standard returns yyyyMMdd, the code, and n padded to digits.
func Standard(day Day, code string, n int64, digits int) string {
	buf := appendDigits(make([]byte, 0, 64), uint64(day), 8)
	return string(appendDigits(append(buf, code...), uint64(n), digits))
}

// Digits returns how many decimal digits n has. A logarithm would round wrongly.
func Digits(n int64) int {
	digits := 1
	for ; n > 9; n /= 10 {
		digits++
	}
	return digits
}

// appendDigits appends the last width digits of n.
func appendDigits(buf []byte, n uint64, width int) []byte {
	start := len(buf)
	buf = slices.Grow(buf, width)[:start+width]
	end := len(buf)
	for ; end-8 >= start; end, n = end-8, n/1e8 {
		binary.LittleEndian.PutUint64(buf[end-8:], eightDigits(n%1e8))
	}
	for ; end > start; end, n = end-1, n/10 {
		buf[end-1] = '0' + byte(n%10)
	}
	return buf
}

// eightDigits returns the text of n < 1e8, its first digit in the lowest byte.
func eightDigits(n uint64) uint64 {
	return uint64(fourDigits[n/10000]) | uint64(fourDigits[n%10000])<<32
}

// fourDigits holds "0000" to "9999" in the same way.
var fourDigits = func() (table [10000]uint32) {
	for n := range uint32(len(table)) {
		table[n] = 0x30303030 + n/1000 + n/100%10<<8 + n/10%10<<16 + n%10<<24
	}
	return table
}()
