package seqrow

import "github.com/seqplugin/seqplugin/internal/fault"

// The defaults of the standard table.
const (
	DefaultCode = "00000"
	DefaultMax  = 99999999
	DefaultStep = 1000
)

// ClaimsPerPass is how many claims a row's range should last at least, so that one process cannot burn it.
const ClaimsPerPass = 1000

// Row is one row of the sequence table.
type Row struct {
	Name, Code            string
	Value, Min, Max, Step int64
}

// Floor returns the value of a row that has given no number yet.
func (r Row) Floor() int64 { return max(r.Min, 1) - 1 }

// Span returns how many numbers one pass through the row's range has.
func (r Row) Span() int64 { return r.Max - r.Floor() }

// Derived returns the row that is created from r's settings under that name.
func (r Row) Derived(name string) Row {
	r.Name = name
	r.Value = 0
	r.Step = max(min(r.Step, r.Span()/ClaimsPerPass), 1)
	return r
}

// Validate refuses settings that can give no number.
func (r Row) Validate() error {
	switch {
	case r.Step < 1:
		return fault.Sequence(fault.ErrInvalidSequence, r.Name, "has step %d; set it to 1 or more", r.Step)
	case r.Max <= r.Floor():
		return fault.Sequence(fault.ErrInvalidSequence, r.Name,
			"has min %d and max %d; set max to at least min and at least 1", r.Min, r.Max)
	}
	return nil
}

// Stored is a Row with what a claim needs to know about its storage.
type Stored struct {
	Row
	NullCode bool
	Capacity int64 // the most that the value column holds
	Err      error // a column held no integer
}

// Top returns the highest number that the row can give.
func (r Stored) Top() int64 { return min(r.Max, r.Capacity) }

// AnyHasGiven reports whether any of a sequence's rows has given a number.
func AnyHasGiven(rows map[string]Row) bool {
	for _, row := range rows {
		if row.Value > row.Floor() {
			return true
		}
	}
	return false
}
