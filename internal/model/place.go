package model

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

	values  format.Values
	hasDate bool // values.Day is the record's, and not the clock's
}

// HasDate reports whether the date comes from the record, and not from the clock.
func (p *Place) HasDate() bool { return p.hasDate }

// Day returns the date that is printed.
func (p *Place) Day() format.Day { return p.values.Day }

func (p *Place) hasPartsOf(other *Place) bool {
	sameDate := p.values.Day == other.values.Day && p.hasDate == other.hasDate
	sameTexts := slices.Equal(p.Scopes, other.Scopes) && slices.Equal(p.values.Fields, other.values.Fields)
	return p.Series == other.Series && sameDate && sameTexts
}

// countOn picks the counter of a day.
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

// LocateAfter returns the previous record's place if it fits, as it often does in a batch.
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
		p.values.Day, p.hasDate, err = l.dayOf(f, r)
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
