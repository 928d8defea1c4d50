package gormfill

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/store"
	"github.com/seqplugin/seqplugin/internal/tag"
)

const maxScope = 65535 // bytes

var errNoScope = errors.New("is zero or nil; set it first")

// place is where a record's field counts, and all that is printed with its number.
type place struct {
	id      store.ID
	scopes  []string
	period  string
	series  *tag.Series
	values  format.Values
	hasDate bool // values.Day is the record's, and not the clock's
}

// dating tells the dates of one call.
type dating struct {
	config *Config
	table  func() (*dialect.Table, error) // the app's
	now    time.Time                      // read once, so a batch that crosses midnight keeps one date
}

func (d *dating) instant() time.Time {
	if d.now.IsZero() {
		if d.config.Clock != nil {
			d.now = d.config.Clock()
		} else {
			d.now = time.Now()
		}
	}
	return d.now
}

// locate is the one way from a record to its counter and its printed parts.
func (f *field) locate(r record, dates *dating) (*place, error) { return f.locateAfter(nil, r, dates) }

// locateAfter returns the previous record's place if it fits, as it often does in a batch.
func (f *field) locateAfter(previous *place, r record, dates *dating) (*place, error) {
	p, err := f.parts(r, dates)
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

func (p *place) hasPartsOf(other *place) bool {
	return p.series == other.series && p.values.Day == other.values.Day && p.hasDate == other.hasDate &&
		slices.Equal(p.scopes, other.scopes) && slices.Equal(p.values.Fields, other.values.Fields)
}

// countOn picks the counter of a day.
func (p *place) countOn(f *field, day format.Day) {
	p.values.Day, p.period = day, p.series.PeriodOf(day)
	p.id = store.Derive(f.sequence, p.scopes, p.period)
}

// parts is locate without the counter.
func (f *field) parts(r record, dates *dating) (p place, err error) {
	for _, s := range f.inputs.scopes {
		text, set, err := s.text(r)
		if err == nil && !set {
			err = errNoScope
		}
		if err = cmp.Or(err, within(text, maxScope)); err != nil {
			return p, f.badInput("scope", s, err)
		}
		p.scopes, p.values.Scope = append(p.scopes, text), text
	}
	if p.series, err = f.seriesOf(r); err != nil {
		return p, err
	}
	p.values.FirstMonth = p.series.FirstMonth
	for _, name := range p.series.Fields {
		var text string
		s := f.inputs.printable[name]
		if i := slices.Index(f.inputs.scopes, s); i >= 0 {
			text = p.scopes[i] // a method may answer otherwise the second time
		} else {
			text, _, err = s.text(r)
		}
		if err = cmp.Or(err, within(text, tag.MaxValue)); err != nil {
			return p, f.badInput("printed value", s, err)
		}
		p.values.Fields = append(p.values.Fields, text)
	}
	if f.tag.Text || p.series.Reset != tag.Never {
		p.values.Day, p.hasDate, err = f.dayOf(r, dates)
	}
	return p, err
}

func within(text string, most int) error {
	if len(text) > most {
		return fmt.Errorf("has %d bytes; keep it to %d", len(text), most)
	}
	return nil
}

func (f *field) badInput(role string, s *source, cause error) error {
	return fault.Tag(f.label, fmt.Errorf("its %s %s %w", role, s.name, cause))
}

func (f *field) seriesOf(r record) (_ *tag.Series, err error) {
	if !f.tag.Varies() {
		return &f.tag.Series, nil
	}
	read := func(role string, s *source) (text string) {
		if s != nil && err == nil {
			if text, _, err = s.text(r); err != nil {
				err = f.badInput(role, s, err)
			}
		}
		return text
	}
	settings := tag.Settings{Format: read("format", f.inputs.format), Reset: read("period", f.inputs.reset)}
	if month := read("first month", f.inputs.fiscal); month != "" {
		settings.FirstMonth, _ = strconv.ParseInt(month, 10, 64) // a huge one is refused all the same
	}
	if err != nil {
		return nil, err
	}
	series, err := f.tag.Resolve(settings)
	if err != nil {
		return nil, fault.Tag(f.label, err)
	}
	return series, nil
}

// dayOf returns the record's date as it is stored, or else today's.
func (f *field) dayOf(r record, dates *dating) (day format.Day, fromRecord bool, err error) {
	zone, err := f.zoneOf(r)
	if err != nil {
		return 0, false, f.badInput("zone", f.inputs.zone, err)
	}
	zone = cmp.Or(zone, dates.config.Location)
	var date time.Time
	if s := f.inputs.date; s != nil {
		v, err := s.read(r)
		if err == nil {
			date, err = timeOf(v)
		}
		if err != nil {
			return 0, false, f.badInput("date", s, err)
		}
	}
	if date.IsZero() {
		return format.DayOf(dates.instant().In(zone)), false, nil
	}
	if s := f.inputs.date; s.stored() {
		table, err := dates.table()
		if err != nil {
			return 0, false, err
		}
		column, _ := table.Column(s.field.DBName)
		if date = date.Round(column.Rounds); column.Date { // a calendar date has no zone to be moved to
			zone = cmp.Or(column.Zone, date.Location())
		}
	}
	if date = date.In(zone); date.Year() < 0 || date.Year() > 9999 {
		return 0, false, f.badInput("date", f.inputs.date, fmt.Errorf("is in the year %d; pass one up to 9999", date.Year()))
	}
	return format.DayOf(date), true, nil
}

// zoneOf returns nil for the plugin's zone.
func (f *field) zoneOf(r record) (*time.Location, error) {
	if f.inputs.zone == nil {
		return f.tag.Zone, nil
	}
	if f.inputs.zone.typ == locationType {
		v, err := f.inputs.zone.read(r)
		if err != nil {
			return nil, err
		}
		if zone, ok := v.Interface().(*time.Location); ok {
			return zone, nil
		}
	}
	name, _, err := f.inputs.zone.text(r)
	if err != nil {
		return nil, err
	}
	zone, err := tag.LoadZone(name)
	if err != nil {
		return nil, fmt.Errorf("is refused: %w", err)
	}
	return zone, nil
}

// reading is what a record's number says.
type reading struct {
	place
	number  int64 // 0 if the field's format did not print it, or it has no scope
	noScope error
}

// reread is locate for a record that holds a number: its printed date comes
// before its date field. codes are those that its row may have had.
func (f *field) reread(r record, held value, dates *dating, codes []string) (reading, error) {
	p, err := f.parts(r, dates)
	if errors.Is(err, errNoScope) {
		return reading{place: place{id: store.ID{Name: f.sequence}, series: &f.tag.Series}, noScope: err}, nil
	}
	if err != nil {
		return reading{}, err
	}
	number, day, dated := held.number, p.values.Day, p.hasDate
	if f.tag.Code != "" {
		codes = []string{f.tag.Code}
	}
	for i := 0; f.tag.Text && number == 0 && i < len(codes); i++ {
		p.values.Code = codes[i]
		if n, printed, ok := p.series.Layout.Read(held.text, p.values); ok {
			number, day, dated = n, printed, true
		}
	}
	switch {
	case dated || p.series.Reset == tag.Never:
		p.countOn(f, day)
	case number == 0:
		p.id = store.Derive(f.sequence, p.scopes, "")
	default:
		return reading{}, fault.Tag(f.label, fmt.Errorf("the period of its stored number %d cannot be told; give the tag a date field and each record its date, or move the counters with Advance", number))
	}
	return reading{place: p, number: number}, nil
}
