package tag

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// The most bytes that a record may supply.
const (
	MaxFormat = 255 // as a format
	MaxValue  = 255 // as a printed {.Name} or a zone
)

// cacheSize bounds the series that a tag remembers, and the zones. The limits above
// bound the size of each.
const cacheSize = 1024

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

// Resolve returns the series of a record with these settings, which it checks as
// it does a tag's own. The errors say how to correct the settings.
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
	key.format = strings.Clone(key.format) // it may be a slice of a much longer string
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
		if len(s.Format) > MaxFormat {
			return key, fmt.Errorf("the format in %s has %d bytes; use at most %d", t.FormatFrom, len(s.Format), MaxFormat)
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
	return &series, t.checkSeries(&series)
}

// setRecordFormat parses a customer's text, which may print only what the tag offers.
func (t *Tag) setRecordFormat(series *Series, text string) error {
	if text == "" {
		return errors.New("the format is empty; set one such as INV-{yyyy}-{seq:5}, or Preload the association that holds it")
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return errors.New("the format has a control character or is not UTF-8; use plain text")
	}
	if err := series.setFormat(text); err != nil {
		return err
	}
	if err := series.setCoding(t.Coding); err != nil {
		return err
	}
	for _, name := range series.Fields {
		if !slices.Contains(t.Fields, name) && !slices.Contains(t.Scopes, name) {
			return fmt.Errorf("the format may not print {.%s}; remove it, or list it in the tag's fields option", name)
		}
	}
	return nil
}
