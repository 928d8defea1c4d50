package tag

import "time"

// Scheme is what, besides the secret, selects the permutations of a scrambled tag: its
// alphabet, and how its rows are named. Under another scheme an old code could come again.
// The width is no part of it, since codes of two widths differ anyway.
//
// It is a stored form. Its six digits are the radix (2), the number of scopes (1), the
// period (1) and the first month of a yearly period (2).
type Scheme int64

// SchemeLimit is above every Scheme.
const SchemeLimit Scheme = 1_000_000

// The digits of a Scheme that stand for a setting which the record supplies.
const (
	periodOfRecord = 9
	monthOfRecord  = 99
)

// Scheme returns the tag's scheme.
func (t *Tag) Scheme() Scheme {
	period := int(t.Series.Reset)
	if t.ResetFrom != "" {
		period = periodOfRecord
	}
	month := int(max(t.Series.FirstMonth, time.January))
	switch {
	case t.Series.Reset != Yearly && t.ResetFrom == "":
		month = 0
	case t.FiscalFrom != "":
		month = monthOfRecord
	}
	return Scheme(t.Coding.Radix()*10_000 + min(len(t.Scopes), 9)*1000 + period*100 + month)
}
