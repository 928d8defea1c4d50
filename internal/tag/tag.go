// Package tag parses seq tags, and refuses those that could repeat a number. It
// knows no database and no model: a name in a tag is only text here.
//
// [Parse] turns a tag's value into a [Tag]. Part of a Tag is its [Series]: how
// numbers are printed, and when they start again. A tag may leave the format, the
// period or the fiscal year's first month to each record. [Tag.Resolve] then makes
// the record's Series from its [Settings], and checks it by the same rules.
//
// Besides what would repeat a number, Parse refuses an option that changes
// nothing, since that hides a mistake. Every error says how to correct the tag.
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
	Sequence       string // empty if there is a Source
	Source         string // the tagged field whose number this one prints, if the tag starts with .Name
	PerTable       bool   // the sequence is TABLE.Sequence
	Text           bool   // fills a string field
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

	was      []format.Layout // earlier formats, which are read and never printed
	soleKey  bool
	resolved bounded.Map[seriesKey, *Series]
}

// Off reports whether a tag's value is "-", which stands for no tag.
func Off(value string) bool { return strings.TrimSpace(value) == "-" }

// Derived reports whether the tag may have a counter for each scope or period.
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

// HiddenScopes returns the scopes that the tag's own format does not print. For an integer,
// or a format from the record, that is all of them.
func (t *Tag) HiddenScopes() []string {
	return slices.DeleteFunc(slices.Clone(t.Scopes), t.Series.printsScope)
}

func (t *Tag) resets() bool { return t.Series.Reset != Never || t.ResetFrom != "" }

func (t *Tag) zoned() bool { return t.Zone != nil || t.ZoneFrom != "" }

// Scheme sums up the settings that decide which code a scrambled number gets: the alphabet,
// and how the counters' rows are named. If one of them changed, an old code could be given
// again. The width is left out, since codes of different widths never match.
//
// Schemes are stored, and must not change. The six digits are the radix (2), the number of scopes (1), the
// period (1) and the first month of a yearly period (2).
type Scheme int64

// SchemeLimit is above every Scheme.
const SchemeLimit Scheme = 1_000_000

// The digits of a Scheme that stand for a setting which the record supplies.
const (
	periodOfRecord = 9
	monthOfRecord  = 99
)

// Scheme returns the tag's scheme.
func (t *Tag) Scheme() Scheme {
	period := int(t.Series.Reset)
	if t.ResetFrom != "" {
		period = periodOfRecord
	}
	month := int(max(t.Series.FirstMonth, time.January))
	switch {
	case t.Series.Reset != Yearly && t.ResetFrom == "":
		month = 0
	case t.FiscalFrom != "":
		month = monthOfRecord
	}
	return Scheme(t.Coding.Radix()*10_000 + min(len(t.Scopes), 9)*1000 + period*100 + month)
}
