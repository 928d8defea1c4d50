package model

import (
	"cmp"
	"fmt"
	"time"

	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/tag"
)

// callTime reads the clock once, so that a batch which crosses midnight keeps one date.
func (l *Locator) callTime() time.Time {
	switch {
	case !l.now.IsZero():
	case l.Clock != nil:
		l.now = l.Clock()
	default:
		l.now = time.Now()
	}
	return l.now
}

// Stamp returns the time for a date that GORM or the server would set to now. It prefers the plugin's own clock to GORM's.
func (l *Locator) Stamp() time.Time {
	if l.Clock != nil {
		return l.callTime()
	}
	return l.GORMClock()
}

// dayOf returns the record's date as it is stored, or else today's.
func (l *Locator) dayOf(f *Field, r record.Record) (day format.Day, fromRecord bool, err error) {
	zone, err := f.zoneOf(r)
	if err != nil {
		return 0, false, f.badInput("zone", f.inputs.zone, err)
	}
	zone = cmp.Or(zone, l.Zone)
	date, err := f.dateOf(r)
	if err != nil {
		return 0, false, f.badInput("date", f.inputs.date, err)
	}
	if date.IsZero() {
		return format.DayOf(l.callTime().In(zone)), false, nil
	}
	if column := f.DateColumn(); column == nil {
		date = date.In(zone)
	} else if date, err = l.storedTime(column, r, date, zone); err != nil {
		return 0, false, err
	}
	if date.Year() < 0 || date.Year() > 9999 {
		return 0, false, f.badInput("date", f.inputs.date, fmt.Errorf("is in the year %d; pass one up to 9999", date.Year()))
	}
	return format.DayOf(date), true, nil
}

// dateOf returns the zero time if the tag or the record has no date.
func (f *Field) dateOf(r record.Record) (time.Time, error) {
	if f.inputs.date == nil {
		return time.Time{}, nil
	}
	v, err := f.inputs.date.read(r)
	if err != nil {
		return time.Time{}, err
	}
	return record.Time(v)
}

// zoneOf returns nil for the plugin's zone.
func (f *Field) zoneOf(r record.Record) (*time.Location, error) {
	in := f.inputs.zone
	if in == nil {
		return f.Tag.Zone, nil
	}
	if in.typ == locationType {
		v, err := in.read(r)
		if err != nil {
			return nil, err
		}
		if zone, ok := v.Interface().(*time.Location); ok { // or else a map gave its name
			return zone, nil
		}
	}
	name, _, err := in.text(r)
	if err != nil {
		return nil, err
	}
	zone, err := tag.LoadZone(name)
	if err != nil {
		return nil, fmt.Errorf("is refused: %w", err)
	}
	return zone, nil
}
