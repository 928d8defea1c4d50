package model

import (
	"slices"
	"strings"

	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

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
