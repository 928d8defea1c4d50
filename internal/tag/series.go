package tag

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/seqplugin/seqplugin/internal/bounded"
	"github.com/seqplugin/seqplugin/internal/format"
)

// Period says how often a counter starts again.
type Period int

// The periods. Their values are stored as part of a Scheme, and must not change.
const (
	Never Period = iota
	Yearly
	Monthly
	Daily
)

var periods = map[string]Period{"yearly": Yearly, "monthly": Monthly, "daily": Daily}

// Series is how numbers are printed and when they start again. It is shared, and
// must not be changed.
type Series struct {
	Layout     format.Layout // nil for the standard format, and for an integer
	Reset      Period
	FirstMonth time.Month // of the fiscal year; 0 is January

	Layouts []format.Layout // all that are read: Layout, and then those of the was options
	Fields  []string        // the names that any of Layouts prints, in the order of format.Values.Fields
}

// PeriodOf returns the name of the period that day lies in: nothing, 2026, 202612
// or 20261225. A fiscal year is named by the year in which it starts.
func (s *Series) PeriodOf(day format.Day) string {
	switch s.Reset {
	case Yearly:
		return format.Padded(day.FiscalYear(s.FirstMonth), len("yyyy"))
	case Monthly:
		return format.Padded(day.Year()*100+int(day.Month()), len("yyyyMM"))
	case Daily:
		return format.Padded(int(day), len("yyyyMMdd"))
	}
	return ""
}

// Dated reports whether a string of this series shows any part of a date.
func (s *Series) Dated() bool {
	return s.printsAYear() || s.Layout.Prints(format.Month) || s.Layout.Prints(format.DayOfMonth)
}

// PrintsWholeDate reports whether a string of this series tells its day.
func (s *Series) PrintsWholeDate() bool {
	return s.printsAYear() && s.Layout.Prints(format.Month, format.DayOfMonth)
}

// ReadsCode reports whether the current format or an earlier one prints {code}.
func (s *Series) ReadsCode() bool {
	return slices.ContainsFunc(s.Layouts, func(l format.Layout) bool { return l.Prints(format.Code) })
}

func (s *Series) printsScope(name string) bool {
	return s.Layout.Prints(format.Scope) || slices.Contains(s.Layout.Fields(), name)
}

func (s *Series) printsAYear() bool { return s.Layout.Prints(format.Year) || s.printsFiscalYear() }

func (s *Series) printsFiscalYear() bool {
	return s.Layout.Prints(format.FiscalStart) || s.Layout.Prints(format.FiscalEnd)
}

// parseFormat parses a format, and adds the names that it prints to s.Fields.
func (s *Series) parseFormat(text string) (format.Layout, error) {
	layout, err := format.Parse(text, s.Fields...)
	for _, name := range layout.Fields() {
		if !slices.Contains(s.Fields, name) {
			s.Fields = append(slices.Clip(s.Fields), name)
		}
	}
	return layout, err
}

// Records supply formats, values and zones, so their size and the caches of them are bounded.
const (
	MaxValue  = 255  // the most bytes of a printed {.Name} or a zone's name
	maxFormat = 255  // the most bytes of a format
	cacheSize = 1024 // the most series that one tag remembers, and the most zones
)

// Settings are what a record says about its series. Only those that the tag
// takes from the record are looked at.
type Settings struct {
	Format     string
	Reset      string // empty for never
	FirstMonth int64  // 0 for January
}

type seriesKey struct {
	format     string
	reset      Period
	firstMonth time.Month
}

// Resolve returns the series of a record with these settings, checked by the same rules
// as a tag. The errors say how to correct the settings.
func (t *Tag) Resolve(s Settings) (*Series, error) {
	if !t.Varies() {
		return &t.Series, nil
	}
	key, err := t.keyOf(s)
	if err != nil {
		return nil, err
	}
	if series, ok := t.resolved.Get(key); ok {
		return series, nil
	}
	key.format = strings.Clone(key.format) // The cache must not keep a longer string alive.
	series, err := t.newSeries(key)
	if err != nil {
		return nil, err
	}
	t.resolved.Put(key, series)
	return series, nil
}

func (t *Tag) keyOf(s Settings) (seriesKey, error) {
	key := seriesKey{reset: t.Series.Reset, firstMonth: t.Series.FirstMonth}
	if t.FormatFrom != "" {
		if len(s.Format) > maxFormat {
			return key, fmt.Errorf("the format in %s has %d bytes; use at most %d", t.FormatFrom, len(s.Format), maxFormat)
		}
		key.format = strings.TrimSpace(s.Format)
	}
	if t.ResetFrom != "" {
		name := strings.ToLower(strings.TrimSpace(s.Reset))
		key.reset = periods[name]
		if key.reset == Never && name != "" && name != "never" {
			return key, fmt.Errorf("%.40q in %s is no period; use daily, monthly or yearly, or leave it empty", s.Reset, t.ResetFrom)
		}
	}
	if t.FiscalFrom != "" {
		if s.FirstMonth < 0 || s.FirstMonth > 12 {
			return key, fmt.Errorf("%d in %s is no month; use 1 to 12, or 0 for January", s.FirstMonth, t.FiscalFrom)
		}
		key.firstMonth = max(time.Month(s.FirstMonth), time.January)
	}
	return key, nil
}

func (t *Tag) newSeries(key seriesKey) (*Series, error) {
	series := t.Series
	series.Reset, series.FirstMonth = key.reset, key.firstMonth
	if t.FormatFrom != "" {
		if err := t.setRecordFormat(&series, key.format); err != nil {
			return nil, fmt.Errorf("%q in %s: %w", key.format, t.FormatFrom, err)
		}
	}
	series.Layouts = []format.Layout{series.Layout}
	for _, was := range t.was {
		if t.checkWas(series, was) == nil {
			series.Layouts = append(series.Layouts, was)
		}
	}
	return &series, t.checkSeries(&series)
}

// setRecordFormat parses a format from a record. A customer may have written it, so it
// may print only the fields that the tag lists.
func (t *Tag) setRecordFormat(series *Series, text string) error {
	if text == "" {
		return errors.New("the format is empty; set one such as INV-{yyyy}-{seq:5}, or Preload the association that holds it")
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return errors.New("the format has a control character or is not UTF-8; use plain text")
	}
	layout, err := series.parseFormat(text)
	if err != nil {
		return err
	}
	series.Layout, err = layout.Coded(t.Coding)
	if err != nil {
		return err
	}
	for _, name := range layout.Fields() {
		if !slices.Contains(t.Fields, name) && !slices.Contains(t.Scopes, name) {
			return fmt.Errorf("the format may not print {.%s}; remove it, or list it in the tag's fields option", name)
		}
	}
	return nil
}

var zones = bounded.Map[string, *time.Location]{Limit: cacheSize}

// LoadZone returns the time zone of that name, or nil for an empty name.
func LoadZone(name string) (*time.Location, error) {
	if len(name) > MaxValue {
		return nil, fmt.Errorf("the zone has %d bytes, and %d is the limit; use a name such as Asia/Tokyo", len(name), MaxValue)
	}
	name = strings.TrimSpace(name)
	if name == "" {
		return nil, nil
	}
	if zone, ok := zones.Get(name); ok {
		return zone, nil
	}
	if name == "Local" || strings.EqualFold(path.Base(name), "localtime") {
		return nil, fmt.Errorf("zone %q differs from one machine to the next; use a name such as Asia/Tokyo", name)
	}
	name = strings.Clone(name) // it may be a slice of a much longer string
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("zone %q is unknown; use a name such as Asia/Tokyo "+
			"(import time/tzdata on a machine without zone files)", name)
	}
	zones.Put(name, zone)
	return zone, nil
}
