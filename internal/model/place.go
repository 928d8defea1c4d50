package model

import (
	"cmp"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"time"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/tag"
)

const maxScope = 65535 // bytes

var errNoScope = errors.New("is zero or nil; set it first")

// Place is where a record's field counts, and all that is printed with its number.
type Place struct {
	ID     seqrow.ID // of the counter's row
	Scopes []string
	Period string
	Series *tag.Series // the format and the kind of period, which a record may choose

	HasDate bool // the date comes from the record, and not from the clock

	values format.Values
}

// Day returns the date that is printed.
func (p *Place) Day() format.Day { return p.values.Day }

func (p *Place) hasPartsOf(other *Place) bool {
	sameDate := p.values.Day == other.values.Day && p.HasDate == other.HasDate
	sameTexts := slices.Equal(p.Scopes, other.Scopes) && slices.Equal(p.values.Fields, other.values.Fields)
	return p.Series == other.Series && sameDate && sameTexts
}

// countOn sets the place's date to day, and its period and row to those of that day.
func (p *Place) countOn(f *Field, day format.Day) {
	p.values.Day = day
	p.Period = p.Series.PeriodOf(day)
	p.ID = seqrow.Derive(f.Sequence, p.Scopes, p.Period)
}

// Locator finds the places of one call's records.
type Locator struct {
	Clock     func() time.Time // nil for the system's
	GORMClock func() time.Time
	Zone      *time.Location // for tags that name none
	Dialect   dialect.Dialect
	// Describe returns the app's table, or nil if the server lists none. It is
	// called only for a tag whose inputs depend on their columns.
	Describe func() (*dialect.Table, error)

	now       time.Time
	table     *dialect.Table
	described bool
}

// Locate is the one way from a record to its counter and its printed parts.
func (l *Locator) Locate(f *Field, r record.Record) (*Place, error) { return l.LocateAfter(nil, f, r) }

// LocateAfter is Locate, but returns previous if the record has that same place, as it often does in a batch.
func (l *Locator) LocateAfter(previous *Place, f *Field, r record.Record) (*Place, error) {
	p, err := l.parts(f, r)
	if err != nil {
		return nil, err
	}
	if previous != nil && previous.hasPartsOf(&p) {
		return previous, nil
	}
	located := p // only this copy goes to the heap
	located.countOn(f, p.values.Day)
	return &located, nil
}

// parts reads all of a place from the record, except the counter's row and period.
func (l *Locator) parts(f *Field, r record.Record) (p Place, err error) {
	if err := l.readScopes(f, r, &p); err != nil {
		return p, err
	}
	if len(p.Scopes) > 0 {
		p.values.Scope = p.Scopes[len(p.Scopes)-1]
	}
	p.Series, err = l.seriesOf(f, r)
	if err != nil {
		return p, err
	}
	p.values.FirstMonth = p.Series.FirstMonth
	p.values.Fields, err = l.printedOf(f, r, &p)
	if err != nil {
		return p, err
	}
	if f.Tag.Text || p.Series.Reset != tag.Never {
		p.values.Day, p.HasDate, err = l.dayOf(f, r)
	}
	return p, err
}

func (l *Locator) readScopes(f *Field, r record.Record, p *Place) error {
	for _, in := range f.inputs.scopes {
		text, set, err := in.text(r)
		if err := cmp.Or(err, within(text, maxScope)); err != nil {
			return f.badInput("scope", in, err)
		}
		if text, err = l.storedText(in, text); err != nil {
			return err
		}
		if !set || text == "" {
			return f.badInput("scope", in, errNoScope)
		}
		p.Scopes = append(p.Scopes, text)
	}
	return nil
}

// printedOf returns the values that the place's format prints.
func (l *Locator) printedOf(f *Field, r record.Record, p *Place) (printed []string, err error) {
	for _, name := range p.Series.Fields {
		var text string
		in := f.inputs.printable[name]
		if i := slices.Index(f.inputs.scopes, in); i >= 0 {
			text = p.Scopes[i] // a method may answer otherwise the second time
		} else {
			text, _, err = in.text(r)
		}
		if err := cmp.Or(err, within(text, tag.MaxValue)); err != nil {
			return nil, f.badInput("printed value", in, err)
		}
		text, err = l.storedText(in, text)
		if err != nil {
			return nil, err
		}
		printed = append(printed, text)
	}
	return printed, nil
}

// seriesOf returns the tag's series, with the settings that the record chooses.
func (l *Locator) seriesOf(f *Field, r record.Record) (_ *tag.Series, err error) {
	if !f.Tag.Varies() {
		return &f.Tag.Series, nil
	}
	read := func(role string, in *input) string {
		if in == nil || err != nil {
			return ""
		}
		text, _, cause := in.text(r)
		if cause != nil {
			err = f.badInput(role, in, cause)
			return ""
		}
		text, err = l.storedText(in, text)
		return text
	}
	settings := tag.Settings{Format: read("format", f.inputs.format), Reset: read("period", f.inputs.reset)}
	if month := read("first month", f.inputs.fiscal); month != "" {
		settings.FirstMonth, _ = strconv.ParseInt(month, 10, 64) // a huge one is refused all the same
	}
	if err != nil {
		return nil, err
	}
	series, err := f.Tag.Resolve(settings)
	if err != nil {
		return nil, fault.Tag(f.Label, err)
	}
	return series, nil
}

func within(text string, most int) error {
	if len(text) > most {
		return fmt.Errorf("has %d bytes; keep it to %d", len(text), most)
	}
	return nil
}

func (f *Field) badInput(role string, in *input, cause error) error {
	return fault.Tag(f.Label, fmt.Errorf("its %s %s %w", role, in.name, cause))
}

// A column may give a value back in another form than it was sent: padded, rounded or in another zone.
// An input is always taken in the form that comes back, so that a record has the same counter
// and the same string before and after it is stored.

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
	case column.DropsZone && (field.AutoCreateTime > 0 || field.AutoUpdateTime > 0 || DefaultsToNow(field)):
		// The stored clock time is in the zone of the clock that stamped it.
		year, month, day := date.Date()
		hour, minute, second := date.Clock()
		return time.Date(year, month, day, hour, minute, second, date.Nanosecond(), l.Stamp().Location()).In(zone), nil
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

var defaultsToNow = regexp.MustCompile(`(?i)^\(?(current_timestamp|current_date|localtimestamp|now|curdate)(\(\d?\))?\)?$`)

// DefaultsToNow reports whether the server sets a date field to now.
func DefaultsToNow(date *schema.Field) bool {
	return date.DefaultValue != "" && defaultsToNow.MatchString(date.DefaultValue)
}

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
	date, err := f.inputs.date.time(r)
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
		if zone, ok := v.Interface().(*time.Location); ok { // A map may give the zone's name instead.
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
