package model

import (
	"cmp"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"time"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/record"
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

// storedTime returns the time that a date column keeps, in the zone in which its day is read.
// If the record is yet to be written, the Value method of the field's type says what is sent.
func (l *Locator) storedTime(field *schema.Field, r record.Record, sent time.Time, zone *time.Location) (time.Time, error) {
	column, err := l.columnOf(field)
	if err != nil {
		return time.Time{}, err
	}
	if v := r.ToStore(field); (r.IsNew() || column.Date) && v.Type() != timeType && v.Type() != reflect.PointerTo(timeType) {
		switch value, _ := driver.DefaultParameterConverter.ConvertValue(v.Interface()); value := value.(type) {
		case time.Time:
			sent = value
		case string:
			if day, err := time.Parse(time.DateOnly, value); err == nil {
				return day, nil
			}
		}
	}
	date := sent.Truncate(column.Truncates).Round(column.Rounds)
	switch {
	case column.Date: // a calendar date has no zone to be moved to
		return date.In(cmp.Or(column.Zone, date.Location())), nil
	case column.DropsZone && isStamped(field): // the stored clock time is in the zone of whoever stamped it
		return onClockOf(l.Stamp().Location(), date).In(zone), nil
	case column.DropsZone:
		return date, nil
	}
	return date.In(zone), nil
}

// RequireSaved refuses a record whose inputs are set, and differ from those of its stored copy.
// The number would go by the stored inputs, and contradict the record once that is saved.
func (l *Locator) RequireSaved(f *Field, held, stored record.Record) error {
	for _, in := range f.inputs.all {
		if !in.stored() || held.IsBlank(in.field) {
			continue
		}
		saved := stored.Clone(f.Column.Schema)
		saved.CopyFrom(held, in.field)
		if l.storedForm(f, in, saved) != l.storedForm(f, in, stored) {
			return f.badInput("input", in, errors.New("differs from the stored one; save the record first, or load it again"))
		}
	}
	return nil
}

// storedForm returns the day or the text that an input has once it is stored. It leaves errors to Locate.
func (l *Locator) storedForm(f *Field, in *input, r record.Record) any {
	if in == f.inputs.date {
		day, _, _ := l.dayOf(f, r)
		return day
	}
	text, _, _ := in.text(r)
	text, _ = l.storedText(in, text)
	return text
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
