// Package seqrow describes a row of the sequence table: its name and its settings. It has no SQL.
//
// A row is a counter, and its value is the highest number that is reserved. A sequence
// has its own row, and a derived row for each scope and period, which is created from
// the own row's settings at first use. Together they are the sequence's family.
//
// A row's floor is its value before it has given a number, and its top is the last
// number that it can give. A pass is one run through the numbers between them.
//
// [Derive] names a derived row, and [IDOf] and [Parts] read such a name. Names are
// stored, so their form never changes.
package seqrow

import (
	"slices"
	"strconv"
	"strings"

	"github.com/seqplugin/seqplugin/internal/fault"
)

// The defaults of the standard table.
const (
	DefaultCode = "00000"
	DefaultMax  = 99999999
	DefaultStep = 1000
)

// ClaimsPerPass is how many claims a row's range should last at least, so that one process cannot use it all up.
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

// MaxSafe is the largest integer that JavaScript reads exactly.
const MaxSafe = 1<<53 - 1

// typeEnds are the largest values of the integer types that fields and columns have.
var typeEnds = []int64{1<<7 - 1, 1<<8 - 1, 1<<15 - 1, 1<<16 - 1, 1<<23 - 1, 1<<24 - 1, 1<<31 - 1, 1<<32 - 1}

// Limits are what the fields of a sequence say about the max of its rows. A row
// does not record who chose its max, so that is told from the max itself.
type Limits struct {
	Cycle   bool  // a tag asks to wrap at any max
	Integer int64 // the most that an integer field without cycle holds; 0 if there is none
	Width   int64 // the most that the formats print, if each has a width of its own; else 0
}

// IsEnd reports whether the row's max comes from a type or a default. The user
// has not chosen to start again there, so the row must not wrap.
func (l Limits) IsEnd(row Stored) bool {
	if l.Integer > 0 && (row.Max == l.Integer || slices.Contains(typeEnds, row.Max)) {
		return true
	}
	return !l.Cycle && row.Max >= min(MaxSafe, row.Capacity)
}

// GrownMax returns the max that a row which does not wrap gets when it runs out.
// A max of all nines comes from a format, and follows when that format is widened.
func (l Limits) GrownMax(row Stored) int64 {
	if l.Width <= row.Max || strings.Trim(strconv.FormatInt(row.Max, 10), "9") != "" {
		return row.Max
	}
	return max(row.Max, min(l.Width, MaxSafe, row.Capacity))
}
