package format

import (
	"hash/maphash"
	"strings"
)

// NumberIn returns the number with which v prints text in some letter case, or 0.
// exact reports whether the case is the same too.
func (l Layout) NumberIn(text string, v Values) (number int64, exact bool) {
	digits, _, ok := l.find(text, &v)
	if ok {
		v.Number, ok = l.numberPart().readNumber(digits, &v)
	}
	if !ok || v.Number < 1 {
		return 0, false
	}
	printed := l.Print(v)
	if !strings.EqualFold(printed, text) {
		return 0, false
	}
	return v.Number, printed == text
}

// Sorts reports whether strings of one length, which differ only in their number, are
// in the order of that number under any collation.
func (l Layout) Sorts() bool {
	coding := l.numberPart().coding
	checkComesFirst := count(l[:max(l.numberIndex(), 0)], checkDigit) > 0
	return !coding.Scramble && !coding.alphabet().HasBothCases() && !checkComesFirst
}

// Prefix returns what v prints before a number whose width varies, and false if the width is fixed.
func (l Layout) Prefix(v Values) (prefix string, varies bool) {
	if _, fixed := l.Max(); fixed || l == nil {
		return "", false
	}
	return l[:l.numberIndex()].Print(v), true
}

// Hash adds to h all that v prints beside the number.
func (l Layout) Hash(h *maphash.Hash, v Values) {
	for _, p := range l.parts() {
		h.WriteString(p.textOf(&v))
		if Year <= p.kind && p.kind <= DayOfMonth {
			maphash.WriteComparable(h, v.Day.part(p.kind, v.FirstMonth))
		}
	}
}
