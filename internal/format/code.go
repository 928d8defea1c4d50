package format

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/seqplugin/seqplugin/internal/ff1"
)

// Coding says how a number is printed as a code. Its zero value is plain decimal.
type Coding struct {
	Alphabet *Alphabet // nil for decimal digits
	Scramble bool
}

// IsPlain reports whether the number is printed as it is, in decimal.
func (c Coding) IsPlain() bool { return c == Coding{} }

func (c Coding) alphabet() *Alphabet { return cmp.Or(c.Alphabet, decimal) }

// Radix returns how many characters the number is printed in.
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
	return coded, nil
}

func (c Coding) checkWidth(number *part) error {
	if !number.fixedWidth() {
		return errors.New("alphabet and scramble need a number of fixed width; give the format a {seq:N}, as in format=ord_{seq:8}")
	}
	narrowest := c.WidthFor(ff1.MinDomain - 1)
	switch {
	case !c.Scramble:
	case number.width < narrowest:
		return fmt.Errorf("{seq:%d} has fewer than a million codes in %s, which is too few to scramble; use {seq:%d} or wider",
			number.width, c.alphabet(), narrowest)
	case number.width > ff1.MaxLength:
		return fmt.Errorf("{seq:%d} is too wide to scramble; use at most {seq:%d}", number.width, ff1.MaxLength)
	}
	return nil
}

// appendCode appends the code of v.Number. p is the number's part.
func (p *part) appendCode(buf []byte, v *Values) []byte {
	alphabet, start := p.coding.alphabet(), len(buf)
	buf = slices.Grow(buf, p.width)[:start+p.width]
	code := buf[start:]
	alphabet.split(code, uint64(v.Number))
	if p.coding.Scramble {
		v.Cipher.Encrypt(code, alphabet.radix(), v.Row)
	}
	for i, numeral := range code {
		code[i] = alphabet.characters[numeral]
	}
	return buf
}

// readCode is appendCode backwards.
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
