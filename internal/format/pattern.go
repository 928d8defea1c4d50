package format

import (
	"fmt"
	"regexp"
	"strings"
)

// Pattern matches every string that a layout of fixed width could print, with any
// values and any secret. It ignores letter case unless the alphabet has both cases.
func (l Layout) Pattern() *regexp.Regexp {
	var pattern strings.Builder
	if !l.numberPart().coding.alphabet().HasBothCases() {
		pattern.WriteString("(?i)")
	}
	pattern.WriteString("(?s)^")
	for _, p := range l {
		switch p.kind {
		case literal:
			pattern.WriteString(regexp.QuoteMeta(strings.ToValidUTF8(p.text, "\uFFFD")))
		case Code, Scope, field:
			pattern.WriteString(".*")
		default:
			fmt.Fprintf(&pattern, "[%s]{%d}", p.coding.alphabet().characters, p.width)
		}
	}
	return regexp.MustCompile(pattern.String() + " *$") // a char column is padded
}
