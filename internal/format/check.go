package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// checkScheme is the rule by which a {check:...} part is computed.
type checkScheme uint8

const (
	luhn    checkScheme = iota
	gs1                 // barcodes
	rf                  // the creditor reference of ISO 11649
	belgian             // the structured communication
	swiss               // the QR reference
	finnish             // the national reference number
)

// longestRF is the most letters and digits that ISO 11649 allows, with RF and the check digits.
const longestRF = 25

// checkCoverage refuses check digits that would leave the number unprotected.
func (l Layout) checkCoverage() error {
	at := slices.IndexFunc(l, func(p part) bool { return p.kind == checkDigit })
	if at < 0 {
		return nil
	}
	switch p := l[at]; {
	case count(l, checkDigit) > 1:
		return errors.New("the format has two checks; print a check once")
	case p.scheme == rf:
		return l.checkRF(at)
	case at < l.numberIndex():
		return errors.New("the check covers the digits before it; print it after the number")
	case p.scheme != luhn && p.coding.Alphabet != nil:
		return fmt.Errorf("the check covers only digits, and %s has letters; use {check:luhn}, or remove alphabet", p.coding.Alphabet)
	}
	return nil
}

// checkRF refuses a layout that could print an invalid creditor reference. l[at] is its check.
func (l Layout) checkRF(at int) error {
	if at == 0 || at > l.numberIndex() || l[at-1].kind != literal || !strings.HasSuffix(l[at-1].text, "RF") {
		return errors.New("{check:rf} follows RF, and covers what comes after it; write it as in RF{check:rf}{yyyy}{seq:5}")
	}
	if l[at].coding.alphabet().HasBothCases() {
		return errors.New("{check:rf} cannot tell a from A; use another alphabet, such as base36")
	}
	length := len("RF")
	for _, p := range l[at:] {
		if p.isValue() || p.kind == Code {
			return fmt.Errorf("a value may have any length, and an RF reference has at most %d characters; "+
				"after {check:rf}, print only fixed text, the date and the number", longestRF)
		}
		if p.kind == sequence && !p.fixedWidth() {
			p.width = max(p.width, int64Digits)
		}
		length += p.width
		for _, r := range p.text {
			switch {
			case !unicode.In(r, unicode.Letter, unicode.Number):
			case r > unicode.MaxASCII:
				return fmt.Errorf("{check:rf} cannot cover %q; use only A to Z and 0 to 9 after it", r)
			default:
				length++
			}
		}
	}
	if length > longestRF {
		return fmt.Errorf("the RF reference could have %d characters, and %d is the limit; use a narrower {seq:N}, or print less", length, longestRF)
	}
	return nil
}

// fillCheck writes the check at text[at:], once the rest of text is printed. In an
// alphabet, Luhn's check covers only the number.
func (p *part) fillCheck(text []byte, at int, number []byte) {
	var check int
	switch before := text[:at]; p.scheme {
	case luhn:
		if p.coding.Alphabet != nil {
			before = number
		}
		text[at] = p.coding.alphabet().luhn(before)
		return
	case gs1:
		check = weightedCheck(before, 3, 1)
	case finnish:
		check = weightedCheck(before, 7, 3, 1)
	case swiss:
		check = recursiveCheck(before)
	case belgian:
		check = (mod97(0, before, decimal)+96)%97 + 1 // 97 stands for 0.
	case rf:
		check = 98 - mod97(mod97(0, text[at+p.width:], base36), []byte("RF00"), base36)
	}
	appendDigits(text[:at], uint64(check), p.width)
}

// weightedCheck returns the digit that brings the weighted sum of text's digits to a
// multiple of ten. The weights repeat, from the right.
func weightedCheck(text []byte, weights ...int) int {
	sum, place := 0, 0
	for _, c := range slices.Backward(text) {
		if digit := decimal.numerals[c]; digit != noNumeral {
			sum += int(digit) * weights[place%len(weights)]
			place++
		}
	}
	return (10 - sum%10) % 10
}

// recursiveCheck returns the recursive modulo 10 of text's digits.
func recursiveCheck(text []byte) int {
	carries := [...]byte{0, 9, 4, 6, 8, 2, 7, 1, 3, 5}
	var carry byte
	for _, c := range text {
		if digit := decimal.numerals[c]; digit != noNumeral {
			carry = carries[(carry+digit)%10]
		}
	}
	return int(10-carry) % 10
}

// mod97 continues a remainder over the characters of text that the alphabet has. A
// letter counts as two digits, from 10 for A.
func mod97(remainder int, text []byte, a *Alphabet) int {
	for _, c := range text {
		switch numeral := int(a.numerals[c]); {
		case numeral < 10:
			remainder = (remainder*10 + numeral) % 97
		case numeral != noNumeral:
			remainder = (remainder*100 + numeral) % 97
		}
	}
	return remainder
}

// luhn returns the check character of Luhn mod N. It skips characters that the alphabet lacks.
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
			numeral -= radix - 1 // This adds up the two numerals of the product.
		}
		sum += numeral
		double = !double
	}
	return a.characters[(radix-sum%radix)%radix]
}
