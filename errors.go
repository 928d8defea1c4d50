package seqplugin

import (
	"fmt"

	"github.com/seqplugin/seqplugin/internal/fault"
)

// Test for these with errors.Is. The error's text names the sequence or the
// field, and says what to do.
var (
	// ErrNotFound is returned when a sequence has no row, or the table is
	// missing. A row is never made up, so a typo cannot restart numbering.
	ErrNotFound = fault.ErrNotFound

	// ErrExhausted is returned when a sequence that does not wrap has reached
	// its max, or a number does not fit its field or format.
	ErrExhausted = fault.ErrExhausted

	// ErrRegressed is returned when a sequence is behind numbers that are in
	// use: its row went back, or an upsert generated a key that is stored.
	ErrRegressed = fault.ErrRegressed

	// ErrInvalidSequence is returned when a row's settings or the table's
	// columns can give no valid number.
	ErrInvalidSequence = fault.ErrInvalidSequence

	// ErrInvalidTag is returned when a seq tag is malformed, does not suit its
	// field, or contradicts itself or another use of its sequence.
	ErrInvalidTag = fault.ErrInvalidTag

	// ErrClosed is returned after Close.
	ErrClosed = fault.ErrClosed
)

func errClosed(name string) error {
	return fault.Sequence(ErrClosed, name, "was used after Close; close only when nothing needs numbers")
}

// tagError returns an ErrInvalidTag about the field called label.
func tagError(label string, cause error) error {
	return fmt.Errorf("%w: %s: %w", ErrInvalidTag, label, cause)
}
