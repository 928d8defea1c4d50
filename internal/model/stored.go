package model

import (
	"cmp"
	"encoding/hex"
	"regexp"
	"slices"
	"time"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// A column may give a value back in another form than it was sent. An input is always
// taken in the form that comes back, so that a record has one counter and one string.

// DependsOnColumns reports whether a Locator may have to ask about the columns of the field's inputs.
func (f *Field) DependsOnColumns() bool {
	return slices.ContainsFunc(f.inputs.all, func(in *input) bool { return in.stored() && !in.integer })
}

func (l *Locator) columnOf(field *schema.Field) (dialect.Column, error) {
	if !l.described {
		table, err := l.Describe()
		if err != nil {
			return dialect.Column{}, err
		}
		l.table, l.described = table, true
	}
	column, _ := l.table.Column(field.DBName)
	return column, nil
}

// storedText returns an input's text as its column gives it back.
func (l *Locator) storedText(in *input, text string) (string, error) {
	if text == "" || !in.stored() || in.integer {
		return text, nil
	}
	sent := text
	if in.isHex {
		bytes, _ := hex.DecodeString(text)
		sent = string(bytes)
	}
	if !dialect.MayRespell(l.Dialect, sent) {
		return text, nil
	}
	column, err := l.columnOf(in.field)
	if err != nil || column.Respell == nil {
		return text, err
	}
	return in.encode(column.Respell(sent)), nil
}

// storedTime returns the time that a date column keeps, on the calendar that tells its day.
// field is nil for a date that is not stored.
func (l *Locator) storedTime(field *schema.Field, sent time.Time, zone *time.Location) (time.Time, error) {
	if field == nil {
		return sent.In(zone), nil
	}
	column, err := l.columnOf(field)
	if err != nil {
		return time.Time{}, err
	}
	date := sent.Round(column.Rounds)
	switch {
	case column.Date: // a calendar date has no zone to be moved to
		return date.In(cmp.Or(column.Zone, date.Location())), nil
	case column.DropsZone && isStamped(field): // its clock is the one that stamps it
		return onClockOf(l.Stamp().Location(), date).In(zone), nil
	case column.DropsZone:
		return date, nil
	}
	return date.In(zone), nil
}

// onClockOf returns the instant at which a clock in that zone shows what t shows in its own.
func onClockOf(zone *time.Location, t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
}

var defaultsToNow = regexp.MustCompile(`(?i)^\(?(current_timestamp|current_date|localtimestamp|now|curdate)(\(\d?\))?\)?$`)

// isStamped reports whether GORM or the server sets a date field to now.
func isStamped(date *schema.Field) bool {
	return date.AutoCreateTime > 0 || date.AutoUpdateTime > 0 || DefaultsToNow(date)
}

// DefaultsToNow reports whether the server sets a date field to now.
func DefaultsToNow(date *schema.Field) bool {
	return date.DefaultValue != "" && defaultsToNow.MatchString(date.DefaultValue)
}
