package tag

import (
	"slices"
	"time"

	"github.com/seqplugin/seqplugin/internal/format"
)

// Period says how often a counter starts again.
type Period int

// The periods. Their values are stored, in a Scheme.
const (
	Never Period = iota
	Yearly
	Monthly
	Daily
)

var periods = map[string]Period{"yearly": Yearly, "monthly": Monthly, "daily": Daily}

// Series is how numbers are printed and when they start again. It is shared, and
// must not be changed.
type Series struct {
	Layout     format.Layout // nil for the standard format, and for an integer
	Reset      Period
	FirstMonth time.Month // of the fiscal year; 0 is January
	Fields     []string   // Layout.Fields()
}

// PeriodOf returns the name of the period that day lies in: nothing, 2026, 202612
// or 20261225. A fiscal year is named by the year in which it starts.
func (s *Series) PeriodOf(day format.Day) string {
	switch s.Reset {
	case Yearly:
		return format.Padded(day.FiscalYear(s.FirstMonth), len("yyyy"))
	case Monthly:
		return format.Padded(day.Year()*100+int(day.Month()), len("yyyyMM"))
	case Daily:
		return format.Padded(int(day), len("yyyyMMdd"))
	}
	return ""
}

// Dated reports whether a string of this series shows any part of a date.
func (s *Series) Dated() bool {
	return s.printsAYear() || s.Layout.Prints(format.Month) || s.Layout.Prints(format.DayOfMonth)
}

// PrintsWholeDate reports whether a string of this series tells its day.
func (s *Series) PrintsWholeDate() bool {
	return s.printsAYear() && s.Layout.Prints(format.Month, format.DayOfMonth)
}

func (s *Series) printsScope(name string) bool {
	return s.Layout.Prints(format.Scope) || slices.Contains(s.Fields, name)
}

func (s *Series) printsAYear() bool { return s.Layout.Prints(format.Year) || s.printsFiscalYear() }

func (s *Series) printsFiscalYear() bool {
	return s.Layout.Prints(format.FiscalStart) || s.Layout.Prints(format.FiscalEnd)
}

func (s *Series) setFormat(text string) (err error) {
	s.Layout, err = format.Parse(text)
	s.Fields = s.Layout.Fields()
	return err
}

func (s *Series) setCoding(coding format.Coding) (err error) {
	s.Layout, err = s.Layout.Coded(coding)
	return err
}
