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

// Varies reports whether the number's width depends on the number.
func (l Layout) Varies() bool {
	_, fixed := l.Max()
	return !fixed && l != nil
}

// Around returns what v prints before the number, and after it up to any check digit. Both are empty for the standard format.
func (l Layout) Around(v Values) (before, after string) {
	if l == nil {
		return "", ""
	}
	at := l.numberIndex()
	end := at + 1
	for end < len(l) && l[end].kind != checkDigit {
		end++
	}
	return l[:at].Print(v), l[at+1 : end].Print(v)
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
