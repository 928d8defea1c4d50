package seqrow

import (
	"slices"
	"strconv"
	"strings"
)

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
