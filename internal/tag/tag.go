package tag

import (
	"slices"
	"strings"
	"time"

	"github.com/seqplugin/seqplugin/internal/bounded"
	"github.com/seqplugin/seqplugin/internal/format"
)

// Tag is a parsed seq tag. It must not be changed or copied, and is safe for
// concurrent use. Names of fields and methods have no dot.
type Tag struct {
	Sequence       string
	PerTable       bool // the sequence is TABLE.Sequence
	Text           bool // fills a string field
	Cycle, NoCycle bool
	Gapless        bool
	Manual         bool
	TimeFloor      bool
	Code           string // empty for the row's code
	Start, Step    int64  // the min and the step of a new row; 0 if not given
	Coding         format.Coding

	Date   string
	Scopes []string
	Fields []string // what a format from the record may print, besides Scopes

	Series Series         // what the tag fixes; Resolve adds what the record says
	Zone   *time.Location // nil unless the tag names a zone

	// These name what the record supplies, and are otherwise empty.
	FormatFrom, ResetFrom, FiscalFrom, ZoneFrom string

	soleKey  bool
	resolved bounded.Map[seriesKey, *Series]
}

// Off reports whether a tag's value is "-", which stands for no tag.
func Off(value string) bool { return strings.TrimSpace(value) == "-" }

// Derived reports whether the tag may count in derived rows.
func (t *Tag) Derived() bool { return len(t.Scopes) > 0 || t.resets() }

// Varies reports whether the format, the period or the fiscal year's first month
// comes from the record.
func (t *Tag) Varies() bool { return t.FormatFrom != "" || t.ResetFrom != "" || t.FiscalFrom != "" }

// NeverWraps reports whether the tag forbids a second pass through its row's range.
func (t *Tag) NeverWraps() bool {
	if t.TimeFloor || !t.Coding.IsPlain() {
		return true
	}
	repeats := t.Text && !t.Series.PrintsWholeDate()
	return t.NoCycle || t.zoned() || t.Varies() || repeats && !t.Cycle
}

// HidesAScope reports whether the tag's own format leaves out one of its scopes.
func (t *Tag) HidesAScope() bool {
	return t.FormatFrom == "" && slices.ContainsFunc(t.Scopes, func(scope string) bool { return !t.Series.printsScope(scope) })
}

func (t *Tag) resets() bool { return t.Series.Reset != Never || t.ResetFrom != "" }

func (t *Tag) zoned() bool { return t.Zone != nil || t.ZoneFrom != "" }
