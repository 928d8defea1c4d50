package secret

import (
	"regexp"

	"github.com/seqplugin/seqplugin/internal/model"
)

// LookAlikeSearch looks for a stored string that a scrambled sequence could print, whatever the secret.
// Any other string is harmless, and no counter needs to start above it.
type LookAlikeSearch struct {
	patterns map[*model.Field]*regexp.Regexp
	found    string
	in       *model.Field
}

// Found returns the first such string and its field, or "" and nil if there was none.
func (l *LookAlikeSearch) Found() (text string, in *model.Field) { return l.found, l.in }

// Consider looks at one string that a field holds.
func (l *LookAlikeSearch) Consider(f *model.Field, text string) {
	if l.found == "" && l.couldPrint(f, text) {
		l.found, l.in = text, f
	}
}

func (l *LookAlikeSearch) couldPrint(f *model.Field, text string) bool {
	if f.Tag.FormatFrom != "" {
		return true // with some record's format
	}
	if l.patterns == nil {
		l.patterns = map[*model.Field]*regexp.Regexp{}
	}
	if l.patterns[f] == nil {
		l.patterns[f] = f.Tag.Series.Layout.Pattern()
	}
	return l.patterns[f].MatchString(text)
}
