package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/tag"
)

// Render returns what the field holds for the number n, given the code and the max that origin says its row has.
func (f *Field) Render(p *Place, n int64, origin *counter.Origin) (record.Value, error) {
	most := f.limit
	if f.Tag.Text {
		most, _ = p.Series.Layout.Max()
	}
	if n > most {
		return record.Value{}, fmt.Errorf("%w: %s holds at most %d, but sequence %q has reached %d; %s",
			fault.ErrExhausted, f.Label, most, p.ID.Name, n, f.HowToGoOn())
	}
	if !f.Tag.Text {
		return record.Value{Number: n}, nil
	}
	text, err := f.print(p, f.Values(p, n, origin))
	return record.Value{Text: text}, err
}

// Values returns all that the field prints at a place with the number n.
func (f *Field) Values(p *Place, n int64, origin *counter.Origin) format.Values {
	values := p.values
	values.Code = cmp.Or(f.Tag.Code, origin.Code)
	values.Number = n
	values.Digits = format.Digits(origin.Max)
	values.Cipher, values.Row = f.cipher, p.ID.Name
	return values
}

// NumberIn returns the number for which Render gives value at a place, in any letter case, or 0
// if there is none. exact reports whether the case is the same too.
func (f *Field) NumberIn(p *Place, origin *counter.Origin, value string) (n int64, exact bool) {
	if f.Tag.Text {
		return p.Series.Layout.NumberIn(strings.TrimRight(value, " "), f.Values(p, 0, origin))
	}
	n, _ = strconv.ParseInt(value, 10, 64)
	return n, true
}

func (f *Field) print(p *Place, values format.Values) (string, error) {
	text := p.Series.Layout.Print(values)
	if f.size > 0 && utf8.RuneCountInString(text) > f.size {
		advice := f.HowToGoOn()
		if f.Tag.FormatFrom != "" {
			advice = "shorten the format in " + f.Tag.FormatFrom + ", or " + advice
		}
		return "", fmt.Errorf("%w: %s has size %d, too short for %q; %s", fault.ErrExhausted, f.Label, f.size, text, advice)
	}
	if len(values.Fields) > 0 && p.Series.Layout.Ambiguous(values) {
		return "", fault.Tag(f.Label, fmt.Errorf("%.300q could be read as another number, since a value before the number looks like it; "+
			"change that value, or the format's separators", text))
	}
	return text, nil
}

// Limit returns the largest number that any record can hold beside the row's code.
func (f *Field) Limit(code string) int64 {
	if f.Tag.FormatFrom != "" {
		return math.MaxInt64
	}
	series := &f.Tag.Series
	shortest := Place{Series: series, values: format.Values{Fields: make([]string, len(series.Fields))}}
	return f.LimitAt(&shortest, code)
}

// LimitAt returns the largest number that the field can hold at a place.
func (f *Field) LimitAt(p *Place, code string) int64 {
	if !f.Tag.Text {
		return f.limit
	}
	values := p.values
	values.Code = cmp.Or(f.Tag.Code, code)
	return p.Series.Layout.Fit(values, f.size)
}

// HowToGoOn names every limit that an exhausted field may have met.
func (f *Field) HowToGoOn() string {
	widen := "widen its type and its column"
	if f.Tag.Text {
		widen = "widen its format (as {seq:N+} does), raise its size and widen its column"
	}
	if f.Source != nil {
		return fmt.Sprintf("for more numbers in %s, %s as needed", f.Label, widen)
	}
	return fmt.Sprintf("for more numbers in %s, %s as needed, and then raise the row's max with Extend(ctx, %q, max)",
		f.Label, widen, f.Sequence)
}

// Reading is a stored number, with the place that it was counted in.
type Reading struct {
	Place
	Number  int64  // 0 if the value does not fit the format, or a scope is not set
	Code    string // the row's code that fitted
	NoScope error  // set if the record has no counter because a scope is not set
}

// Read is Locate for a record that holds a number. A date that is printed in the number
// overrides the date field. codes are the codes that the counter's row may have had.
func (l *Locator) Read(f *Field, r record.Record, codes []string) (Reading, error) {
	p, err := l.parts(f, r)
	if errors.Is(err, errNoScope) {
		return Reading{Place: Place{ID: seqrow.ID{Name: f.Sequence}, Series: &f.Tag.Series}, NoScope: err}, nil
	}
	if err != nil {
		// The scopes tell an audit whose record it is.
		return Reading{Place: Place{ID: seqrow.Derive(f.Sequence, p.Scopes, ""), Scopes: p.Scopes}}, err
	}
	held := r.Value(f.Column)
	read := Reading{Place: p, Number: held.Number}
	day, dated := p.values.Day, p.HasDate
	if f.Tag.Text && held.Number == 0 {
		reader := f.reader(&p, codes)
		found, ok := reader.Read(held.Text)
		if unpadded := held.Unpadded(); !ok && unpadded != held {
			found, ok = reader.Read(unpadded.Text)
		}
		if ok {
			read.Number, read.Code, day, dated = found.Number, found.Code, found.Day, true
		}
		if ok && len(p.Series.Layouts) > 1 {
			read.Series = f.Tag.SeriesOf(found.Layout, *p.Series)
		}
	}
	switch {
	case dated || p.Series.Reset == tag.Never:
		read.countOn(f, day)
	case read.Number == 0:
		read.ID = seqrow.Derive(f.Sequence, p.Scopes, "")
	default:
		return Reading{}, fault.Tag(f.Label, fmt.Errorf("the period of its stored number %d cannot be told; "+
			"give the tag a date field and each record its date, or move the counters with Advance", read.Number))
	}
	return read, nil
}

// reader returns a reader of the strings at a place, of any date. codes are the row codes to try.
func (f *Field) reader(p *Place, codes []string) format.Reader {
	r := format.Reader{Layouts: p.Series.Layouts, Codes: codes, Values: p.values}
	if f.Tag.Code != "" {
		r.Codes = []string{f.Tag.Code}
	}
	if f.Tag.Coding.Scramble {
		series, scopes := p.Series, p.Scopes
		r.Values.Cipher = f.cipher
		r.RowOn = func(day format.Day) string { return seqrow.Derive(f.Sequence, scopes, series.PeriodOf(day)).Name }
	}
	return r
}

// ReadTyped returns the number in what a person typed, and the string as the field
// stores it. p supplies the record's values, and codes are the row codes to try.
func (f *Field) ReadTyped(p *Place, typed string, codes []string) (number int64, stored string, ok bool) {
	reader := f.reader(p, codes)
	read, ok := reader.ReadTyped(typed)
	return read.Number, read.Text, ok
}

// RowsBehind names the rows whose code a typed string may print: the counters of its date,
// the record's counter, and the sequence's own row.
func (f *Field) RowsBehind(p *Place, typed string) (names []string) {
	reader := f.reader(p, nil)
	for _, day := range reader.DaysIn(strings.TrimSpace(typed)) {
		names = append(names, seqrow.Derive(f.Sequence, p.Scopes, p.Series.PeriodOf(day)).Name)
	}
	return slices.Compact(append(names, p.ID.Name, f.Sequence))
}

// PrintsRowsCode reports whether a string may have a code that comes from the sequence table, not from the tag.
func (f *Field) PrintsRowsCode(p *Place) bool { return f.Tag.Code == "" && p.Series.ReadsCode() }

// LocateBySource is Locate for a follower whose source holds a number already, and also returns that
// number. It is 0 if the source's format did not print the source's value. code is that of the sequence's row.
func (l *Locator) LocateBySource(f *Field, r record.Record, code string) (p *Place, number int64, err error) {
	read, err := l.Read(f.Source, r, []string{code})
	if err := cmp.Or(err, read.NoScope); err != nil || read.Number < 1 {
		return nil, 0, err
	}
	if p, err = l.Locate(f, r); err == nil && f.Source.Tag.Text && read.Series.Dated() { // The source's printed date comes before the date field.
		p.countOn(f, read.Day())
	}
	if err == nil && f.printsPeriod() && p.ID != read.ID { // The number is an earlier counter's, and p's will give it again.
		return nil, 0, nil
	}
	return p, read.Number, err
}

// printsPeriod reports whether the field's value shows which period it was counted in.
func (f *Field) printsPeriod() bool { return f.Tag.Text && !f.Tag.Cycle }

// ShowsItsCounter reports whether CountsAt can judge a record, given which columns are stored.
func (f *Field) ShowsItsCounter(p *Place, stores func(column string) bool) bool {
	needed := f.inputs.scopes
	if !f.printsPeriod() && p.Period != "" {
		needed = append(slices.Clip(needed), f.inputs.date)
	}
	return !slices.ContainsFunc(needed, func(in *input) bool { return in == nil || !in.stored() || !stores(in.field.DBName) })
}

// CountsAt reports whether a stored record, which holds a number that p gave, is in p's counter.
func (l *Locator) CountsAt(f *Field, stored record.Record, p *Place) (bool, error) {
	var own Place
	err := l.readScopes(f, stored, &own)
	if errors.Is(err, errNoScope) || err == nil && !slices.Equal(own.Scopes, p.Scopes) {
		return false, nil
	}
	if err != nil || f.printsPeriod() || p.Period == "" {
		return true, err
	}
	day, _, err := l.dayOf(f, stored)
	return p.Series.PeriodOf(day) == p.Period, err
}
