package model

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/record"
)

// Render returns what the field holds for the number n, which came from a row like origin.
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
	text, err := f.print(p, n, origin)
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

// NumberIn is Render backwards. It returns 0 for a value that the field would not hold at
// that place in any letter case. exact reports whether the case is the same too.
func (f *Field) NumberIn(p *Place, origin *counter.Origin, value string) (n int64, exact bool) {
	if f.Tag.Text {
		return p.Series.Layout.NumberIn(strings.TrimRight(value, " "), f.Values(p, 0, origin))
	}
	n, _ = strconv.ParseInt(value, 10, 64)
	return n, true
}

func (f *Field) print(p *Place, n int64, origin *counter.Origin) (string, error) {
	values := f.Values(p, n, origin)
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
	return fmt.Sprintf("for more numbers in %s, %s as needed, and then raise the row's max with Extend(ctx, %q, max)",
		f.Label, widen, f.Sequence)
}
