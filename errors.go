package seqplugin

import "github.com/seqplugin/seqplugin/internal/fault"

// Test for these with errors.Is. The error's text names the sequence or the
// field, and says what to do.
var (
	// ErrNotFound is returned when a sequence has no row, or the table is
	// missing. No row is made up for a name, so a typo cannot restart numbering.
	ErrNotFound = fault.ErrNotFound

	// ErrExhausted is returned when a sequence that does not wrap has reached
	// its max, or a number does not fit its field or format.
	ErrExhausted = fault.ErrExhausted

	// ErrRegressed is returned when a sequence is behind numbers that are in
	// use: its counter went back, or gave a number that a record holds.
	ErrRegressed = fault.ErrRegressed

	// ErrInvalidSequence is returned when a row's settings or the table's
	// definition can give no valid number, or could repeat one.
	ErrInvalidSequence = fault.ErrInvalidSequence

	// ErrInvalidTag is returned when a seq tag is malformed, does not suit its
	// field, or contradicts itself or another use of its sequence, and when a
	// record holds a value that its tag cannot use.
	ErrInvalidTag = fault.ErrInvalidTag

	// ErrUnreadable is returned by [Plugin.Parse] for text that the field's tag does not
	// print: it has another shape or prefix, a wrong check character, or two readings.
	ErrUnreadable = fault.ErrUnreadable

	// ErrClosed is returned after Close.
	ErrClosed = fault.ErrClosed
)
