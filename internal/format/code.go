package format

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Coding says how a number is printed. Its zero value is plain decimal.
type Coding struct {
	Alphabet *Alphabet // nil for decimal digits
	Scramble bool
}

// IsPlain reports whether the number is printed as it is, in decimal.
func (c Coding) IsPlain() bool { return c == Coding{} }

func (c Coding) alphabet() *Alphabet { return cmp.Or(c.Alphabet, decimal) }

// Radix returns the size of the alphabet.
func (c Coding) Radix() int { return c.alphabet().radix() }

// WidthFor returns the narrowest {seq:N} that holds n.
func (c Coding) WidthFor(n int64) int {
	width := 1
	for c.alphabet().largest[width] < n {
		width++
	}
	return width
}

// Coded returns the layout with its number printed as c says. Its errors say how to
// correct the format.
func (l Layout) Coded(c Coding) (Layout, error) {
	if c.IsPlain() {
		return l, nil
	}
	if err := c.checkWidth(l.numberPart()); err != nil {
		return nil, err
	}
	coded := slices.Clone(l)
	for i := range coded {
		if p := &coded[i]; p.kind == sequence || p.kind == checkDigit {
			p.coding = c
		}
	}
	if coded.hasValuesOnBothSides() {
		return nil, fmt.Errorf("with a value on each side, two codes could read alike; "+
			"put a separator that is no character of %s, such as -, before or after {seq}", c.alphabet())
	}
	return coded, coded.checkCoverage()
}

func (c Coding) checkWidth(number *part) error {
	if !number.fixedWidth() {
		return errors.New("alphabet and scramble need a number of fixed width; give the format a {seq:N}, as in format=ord_{seq:8}")
	}
	narrowest := c.WidthFor(minDomain - 1)
	switch {
	case !c.Scramble:
	case number.width < narrowest:
		return fmt.Errorf("{seq:%d} has fewer than a million codes in %s, which is too few to scramble; use {seq:%d} or wider",
			number.width, c.alphabet(), narrowest)
	case number.width > MaxLength:
		return fmt.Errorf("{seq:%d} is too wide to scramble; use at most {seq:%d}", number.width, MaxLength)
	}
	return nil
}

// appendCode appends v.Number in the part's alphabet, scrambled if the part says so.
func (p *part) appendCode(buf []byte, v *Values) []byte {
	alphabet, start := p.coding.alphabet(), len(buf)
	buf = slices.Grow(buf, p.width)[:start+p.width]
	code := buf[start:]
	split(code, uint64(v.Number), alphabet.radix())
	if p.coding.Scramble {
		v.Cipher.Encrypt(code, alphabet.radix(), v.Row)
	}
	for i, numeral := range code {
		code[i] = alphabet.characters[numeral]
	}
	return buf
}

// readCode returns the number for which appendCode prints code.
func (p *part) readCode(code string, v *Values) (number int64, ok bool) {
	alphabet := p.coding.alphabet()
	numerals := append(make([]byte, 0, maxWidth), code...)
	for i, c := range numerals {
		numerals[i] = alphabet.numerals[c]
	}
	if slices.Contains(numerals, noNumeral) {
		return 0, false
	}
	if p.coding.Scramble {
		v.Cipher.Decrypt(numerals, alphabet.radix(), v.Row)
	}
	return alphabet.join(numerals)
}

// Alphabet is the characters in which a number is printed. A character's numeral is its
// index. Stored codes depend on the characters and their order, so neither may change.
type Alphabet struct {
	name       string
	characters string
	numerals   [256]byte           // the numeral of each character, and of its look-alikes
	largest    [maxWidth + 1]int64 // the largest number of each width
}

// noNumeral marks a character that an alphabet lacks.
const noNumeral = math.MaxUint8

var (
	decimal = newAlphabet("decimal", "0123456789", nil) // for a format that is given no alphabet
	base36  = newAlphabet("base36", "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", nil)
)

var alphabets = []*Alphabet{
	newAlphabet("base20", "23456789CFGHJMPQRVWX", nil),                                                     // Open Location Code's, which spells no words
	newAlphabet("base32", "0123456789ABCDEFGHJKMNPQRSTVWXYZ", map[byte]byte{'O': '0', 'I': '1', 'L': '1'}), // Crockford's
	base36,
	newAlphabet("base62", "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", nil),
}

// AlphabetNamed returns base20, base32, base36 or base62, and nil for any other name.
func AlphabetNamed(name string) *Alphabet {
	for _, a := range alphabets {
		if a.name == name {
			return a
		}
	}
	return nil
}

// newAlphabet builds an alphabet. lookAlikes maps a character that people mistype to the one that they mean.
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
func split(numerals []byte, n uint64, radix int) {
	for i := len(numerals) - 1; i >= 0; i-- {
		numerals[i] = byte(n % uint64(radix))
		n /= uint64(radix)
	}
}

// join returns the number that the numerals spell. ok is false if it is too large for an int64.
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

// correct returns the alphabet's own character for a look-alike or the other letter case.
func (a *Alphabet) correct(typed byte) byte {
	if numeral := a.numerals[typed]; numeral != noNumeral {
		return a.characters[numeral]
	}
	return typed
}
