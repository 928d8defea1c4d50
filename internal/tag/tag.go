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
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/seqplugin/seqplugin/internal/bounded"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Tag is a parsed seq tag. It must not be changed or copied, and is safe for
// concurrent use. Names of fields and methods have no dot.
type Tag struct {
	Sequence       string // if there is a Source, empty until Follow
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

// NeverWraps reports whether the tag forbids its row to start again after its max.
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

func (t *Tag) usesDate() bool { return t.FormatFrom != "" || t.resets() || t.Text && t.Series.Dated() }

func (t *Tag) zoned() bool { return t.Zone != nil || t.ZoneFrom != "" }

// Scheme sums up the settings that decide which code a scrambled number gets: the alphabet,
// and how the counters' rows are named. If one of them changed, an old code could be given
// again. The width is left out, since codes of different widths never match.
//
// Schemes are stored, and must not change. The six digits are the radix (2), the number of scopes (1), the
// period (1) and the first month of a yearly period (2).
type Scheme int64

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

// check refuses the faults that can be found without a record.
func (t *Tag) check() error {
	if err := cmp.Or(t.checkWrapping(), t.checkTimeFloor(), t.checkStart(), t.checkEffects()); err != nil {
		return err
	}
	if t.Source != "" {
		return nil // Follow checks the rest, which needs the scopes and the period of the source's tag.
	}
	return t.checkFormats()
}

// Follow completes a tag that has a Source, with all that the source's tag says about counting.
// Call it once, before any other use of the tag.
func (t *Tag) Follow(source *Tag) error {
	if t.Coding.Scramble && source.Text && !source.Coding.Scramble {
		return fmt.Errorf("%s shows the number that scramble would hide; make it an integer, or remove scramble", t.Source)
	}
	if source.Cycle && t.Text && !t.Cycle {
		return fmt.Errorf("%s wraps, so this string would repeat; add cycle", t.Source)
	}
	if source.usesDate() {
		if t.Date != "" || t.zoned() || t.Series.FirstMonth != 0 || t.FiscalFrom != "" {
			return fmt.Errorf("it has the date of its source; move date, zone and fiscal to the tag of %s", t.Source)
		}
		t.Date, t.Zone, t.ZoneFrom = source.Date, source.Zone, source.ZoneFrom
		t.Series.FirstMonth, t.FiscalFrom = source.Series.FirstMonth, source.FiscalFrom
	}
	t.Sequence, t.PerTable, t.Scopes = source.Sequence, source.PerTable, source.Scopes
	t.Series.Reset, t.ResetFrom = source.Series.Reset, source.ResetFrom
	t.Gapless, t.Manual, t.TimeFloor = source.Gapless, source.Manual, source.TimeFloor
	return t.checkFormats()
}

// checkFormats checks the tag's own format and the earlier ones against its scopes and its period.
func (t *Tag) checkFormats() error {
	series := t.Series
	if t.FiscalFrom != "" {
		series.FirstMonth = time.April // The format must suit any month, and April stands for all but January.
	}
	for _, was := range t.was {
		if err := t.checkWas(series, was); err != nil {
			return err
		}
	}
	if t.FormatFrom != "" {
		return nil // Resolve checks each record's series.
	}
	return t.checkSeries(&series)
}

// SeriesOf returns s with the period of the counter that printed one of its layouts. An earlier format
// that does not show the period of s came from a counter with the shortest period that it does show.
func (t *Tag) SeriesOf(layout format.Layout, s Series) *Series {
	for ; ; s.Reset-- {
		if _, ok := t.printsPeriod(&Series{Layout: layout, Reset: s.Reset, FirstMonth: s.FirstMonth}); ok {
			return &s
		}
		if s.Reset == Yearly && layout.Prints(format.Year) { // It counted in calendar years.
			s.FirstMonth = time.January
			return &s
		}
	}
}

// checkWas refuses an earlier format whose strings cannot be read under this tag.
func (t *Tag) checkWas(s Series, was format.Layout) error {
	if old := t.SeriesOf(was, s); t.Coding.Scramble && (old.Reset != s.Reset || old.FirstMonth != s.FirstMonth) {
		return errors.New("was does not show the period, and a scrambled sequence cannot change its period; remove it")
	}
	if len(t.Scopes) != 1 && was.Prints(format.Scope) {
		return errors.New("was prints {scope}, but the tag has no single scope; print the field by its name, as in {.TenantID}")
	}
	// Whether two formats overlap is hard to tell, so the first numbers are tried.
	v := format.Values{Day: 20261225, FirstMonth: s.FirstMonth, Code: "X", Scope: "X", Fields: s.Fields}
	both := format.Reader{Layouts: []format.Layout{s.Layout, was}, Codes: []string{v.Code}, Values: v}
	most, _ := was.Max()
	for v.Number = 1; v.Number <= min(most, 100) && t.Coding.IsPlain(); v.Number++ {
		if read, ok := both.Read(was.Print(v)); ok && read.Number != v.Number {
			return fmt.Errorf("the format would read the earlier %s as number %d; give it another prefix", read.Text, read.Number)
		}
	}
	return nil
}

func (t *Tag) checkWrapping() error {
	switch {
	case !t.Cycle:
		return nil
	case t.Source != "" && !t.Text:
		return errors.New("cycle lets a string leave out its source's period, and an integer prints none; remove cycle")
	case t.Source != "" && t.Coding.IsPlain():
		return nil // Here cycle only allows the string to repeat in each period.
	case t.NoCycle:
		return errors.New("cycle contradicts nocycle; keep one")
	case t.Derived():
		return errors.New("a counter with reset or scope never wraps; remove cycle")
	case t.zoned() || t.Varies():
		return errors.New("a counter with a zone, or with settings from the record, never wraps; remove cycle")
	case t.TimeFloor:
		return errors.New("a counter with timefloor never wraps; remove cycle")
	case !t.Coding.IsPlain():
		return errors.New("a code must stay unique, so a counter with alphabet or scramble never wraps; remove cycle")
	}
	return nil
}

func (t *Tag) checkTimeFloor() error {
	switch {
	case !t.TimeFloor:
	case t.Gapless:
		return errors.New("timefloor skips numbers, which contradicts gapless; keep one")
	case t.Start != 0:
		return errors.New("with timefloor the numbers start at the clock; remove start, or timefloor")
	}
	return nil
}

func (t *Tag) checkStart() error {
	if most, _ := t.Series.Layout.Max(); t.Start > most {
		return fmt.Errorf("start=%d does not fit the format, which ends at %d; lower it, or widen {seq:N}", t.Start, most)
	}
	return nil
}

// checkEffects refuses an option that changes nothing, since it hides a mistake.
// An option counts as used if a format or a period from a record could use it.
func (t *Tag) checkEffects() error {
	s, anyFormat := &t.Series, t.FormatFrom != ""
	usesFiscal := anyFormat || t.ResetFrom != "" || s.Reset == Yearly || s.printsFiscalYear()
	switch {
	case len(t.was) > 0 && !t.Text:
		return errors.New("only a string has an earlier format; add format, or remove was")
	case t.Code != "" && !t.Text:
		return errors.New("only a string has a code; add the string option, or remove code")
	case t.Code != "" && !anyFormat && !s.ReadsCode():
		return errors.New("the format does not print the code; add {code}, or remove code")
	case t.Date != "" && !t.usesDate():
		return errors.New("nothing uses the date; add reset, print the date, or remove date")
	case t.zoned() && !t.usesDate():
		return errors.New("nothing uses the zone; add reset, print the date, or remove zone")
	case (s.FirstMonth != 0 || t.FiscalFrom != "") && !usesFiscal:
		return errors.New("nothing uses the fiscal year; add reset=yearly, print {fy}, or remove fiscal")
	case len(t.Fields) > 0 && !anyFormat:
		return errors.New("fields lists what a format from the record may print; write format=.Name, or remove fields")
	case t.Gapless && t.Step > 1:
		return errors.New("step is how many numbers a process caches, and gapless ones are never cached; remove step")
	}
	return nil
}

// checkSeries refuses a series that could give one value twice.
func (t *Tag) checkSeries(s *Series) error {
	switch {
	case len(t.Scopes) == 0 && s.Layout.Prints(format.Scope):
		return errors.New("the format prints {scope}, but there is none; add scope=FIELD")
	case len(t.Scopes) > 1 && s.Layout.Prints(format.Scope):
		return fmt.Errorf("{scope} prints a single scope; print each by its name, as in {.%s}", t.Scopes[0])
	}
	if most, _ := s.Layout.Max(); t.TimeFloor && most < seqrow.MaxSafe {
		return fmt.Errorf("with timefloor the numbers go up to 2^53-1, but the format ends at %d; "+
			"use {seq:%d} or wider, or remove timefloor", most, t.Coding.WidthFor(seqrow.MaxSafe))
	}
	if t.Text {
		if needed, ok := t.printsPeriod(s); !ok {
			if t.Source != "" && !t.soleKey {
				needed += ", or add cycle if it may repeat"
			}
			return fmt.Errorf("the format would repeat after a reset; print %s", needed)
		}
	}
	if t.soleKey {
		return t.checkKey(s)
	}
	return nil
}

// printsPeriod reports whether a string shows its period. needed names the parts that would show it.
func (t *Tag) printsPeriod(s *Series) (needed string, ok bool) {
	prints := s.Layout.Prints
	// A record's month may change, and then two counters would share one {fyend},
	// or one {yyyy}{MM}. Only {fy} always names the counter.
	fixedMonth := t.FiscalFrom == ""
	fiscalYear := prints(format.FiscalStart) || fixedMonth && prints(format.FiscalEnd)
	year := fiscalYear || prints(format.Year)
	switch {
	case t.Cycle && !t.soleKey: // Only a tag with a Source has both cycle and a period.
		return "", true
	case s.Reset == Daily:
		return "{yyyy} and {MM} and {dd}", year && prints(format.Month, format.DayOfMonth)
	case s.Reset == Monthly:
		return "{yyyy} and {MM}", year && prints(format.Month)
	case s.Reset == Never:
		return "", true
	case s.FirstMonth <= time.January:
		return "{yyyy}", year
	case fixedMonth:
		return "{fy} or {fyend}, since a fiscal year spans two calendar years", fiscalYear || prints(format.Year, format.Month)
	}
	return "{fy}, since the fiscal year's first month comes from the record", fiscalYear
}

// checkKey refuses a sole primary key to which two counters could give one value.
func (t *Tag) checkKey(s *Series) error {
	if t.resets() && !t.Text {
		return errors.New("the key would repeat after a reset; print the period with format, or remove reset")
	}
	for _, scope := range t.Scopes {
		if s.printsScope(scope) {
			continue
		}
		part := "{scope}"
		if len(t.Scopes) > 1 {
			part = "{." + scope + "}"
		}
		return fmt.Errorf("the key would repeat in each scope; print %s with format, or make the scope part of the key", part)
	}
	if len(t.Scopes) > 0 && s.Layout.ValuesTouch() {
		return errors.New("the key could repeat, since 1 with 11 reads like 11 with 1; put a separator between the values that it prints")
	}
	return nil
}
