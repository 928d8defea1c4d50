package format

import (
	"math"
	"slices"
	"strings"
)

// Alphabet is the characters in which a number is printed. A character's place in
// it is its numeral, from 0 up. The characters and their order are a stored form.
type Alphabet struct {
	name       string
	characters string
	numerals   [256]byte           // by character, also for one that may be typed in its place
	largest    [maxWidth + 1]int64 // the largest number of each width
}

const noNumeral = math.MaxUint8

// The alphabets. A format prints decimal digits unless it is given another.
var (
	decimal = newAlphabet("decimal", "0123456789", nil)
	Base32  = newAlphabet("base32", "0123456789ABCDEFGHJKMNPQRSTVWXYZ", map[byte]byte{'O': '0', 'I': '1', 'L': '1'}) // Crockford's
	Base36  = newAlphabet("base36", "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", nil)
	Base62  = newAlphabet("base62", "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", nil)
)

// AlphabetNamed returns base32, base36 or base62, and nil for any other name.
func AlphabetNamed(name string) *Alphabet {
	for _, a := range []*Alphabet{Base32, Base36, Base62} {
		if a.name == name {
			return a
		}
	}
	return nil
}

// newAlphabet takes the characters that are mistaken for one of its own as lookAlikes.
func newAlphabet(name, characters string, lookAlikes map[byte]byte) *Alphabet {
	a := &Alphabet{name: name, characters: characters}
	for c := range a.numerals {
		meant := byte(c)
		if !a.HasBothCases() && 'a' <= meant && meant <= 'z' {
			meant -= 'a' - 'A'
		}
		if own, ok := lookAlikes[meant]; ok {
			meant = own
		}
		a.numerals[c] = noNumeral
		if numeral := strings.IndexByte(characters, meant); numeral >= 0 {
			a.numerals[c] = byte(numeral)
		}
	}
	radix := int64(a.radix())
	for width := 1; width <= maxWidth; width++ {
		a.largest[width] = math.MaxInt64
		if narrower := a.largest[width-1]; narrower < math.MaxInt64/radix {
			a.largest[width] = narrower*radix + radix - 1
		}
	}
	return a
}

// String returns the alphabet's name.
func (a *Alphabet) String() string { return a.name }

// HasBothCases reports whether a and A are different numerals.
func (a *Alphabet) HasBothCases() bool { return strings.Contains(a.characters, "a") }

func (a *Alphabet) radix() int { return len(a.characters) }

// split fills numerals with those of n, the most significant first.
func (a *Alphabet) split(numerals []byte, n uint64) {
	radix := uint64(a.radix())
	for i := len(numerals) - 1; i >= 0; i-- {
		numerals[i] = byte(n % radix)
		n /= radix
	}
}

// join is split backwards. ok is false if the number is too large for an int64.
func (a *Alphabet) join(numerals []byte) (n int64, ok bool) {
	radix := int64(a.radix())
	for _, numeral := range numerals {
		if n > (math.MaxInt64-int64(numeral))/radix {
			return 0, false
		}
		n = n*radix + int64(numeral)
	}
	return n, true
}

// luhn returns the check character of Luhn mod N for those characters of text that the alphabet has.
func (a *Alphabet) luhn(text []byte) byte {
	radix := a.radix()
	sum, double := 0, true
	for _, c := range slices.Backward(text) {
		numeral := int(a.numerals[c])
		if numeral == noNumeral {
			continue
		}
		if double {
			numeral *= 2
		}
		if numeral >= radix {
			numeral -= radix - 1 // the sum of its two numerals
		}
		sum += numeral
		double = !double
	}
	return a.characters[(radix-sum%radix)%radix]
}

// correct replaces each character that stands for one of the alphabet's own.
func (a *Alphabet) correct(typed string) []byte {
	meant := []byte(typed)
	for i, c := range meant {
		if numeral := a.numerals[c]; numeral != noNumeral {
			meant[i] = a.characters[numeral]
		}
	}
	return meant
}
