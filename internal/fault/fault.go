// Package fault holds the errors that every layer shares: the kinds, which the root
// package exports and documents, and the types that carry an error's row or field.
package fault

import (
	"cmp"
	"errors"
	"fmt"
)

// The kinds of error that callers can test for.
var (
	ErrNotFound        = errors.New("seqplugin: not found")
	ErrExhausted       = errors.New("seqplugin: exhausted")
	ErrRegressed       = errors.New("seqplugin: regressed")
	ErrInvalidSequence = errors.New("seqplugin: invalid sequence")
	ErrInvalidTag      = errors.New("seqplugin: invalid tag")
	ErrClosed          = errors.New("seqplugin: closed")
	ErrUnreadable      = errors.New("seqplugin: unreadable")
)

// ErrNoDatabase is the kind of error that a plugin returns before db.Use.
var ErrNoDatabase = errors.New("seqplugin: no database")

// Sequence returns an error of the given kind about the named sequence.
func Sequence(kind error, name, format string, args ...any) error {
	return AboutRow(name, fmt.Errorf("%w: sequence %q %w", kind, name, fmt.Errorf(format, args...)))
}

// IsRefusal reports whether err is a definite no, as opposed to a failure to
// get an answer from the database.
func IsRefusal(err error) bool {
	return errors.Is(err, ErrNotFound) || errors.Is(err, ErrExhausted) ||
		errors.Is(err, ErrRegressed) || errors.Is(err, ErrInvalidSequence) ||
		errors.Is(err, ErrInvalidTag) || errors.Is(err, ErrNoDatabase) || errors.Is(err, ErrClosed)
}

// Closed is the error for a call on the named sequence, if any, after Close.
func Closed(name string) error {
	return Sequence(ErrClosed, cmp.Or(name, "*"), "was used after Close; close only when nothing needs numbers")
}

// Tag returns an ErrInvalidTag about the field called label.
func Tag(label string, cause error) error {
	return &TagError{Label: label, Cause: cause}
}

// BatchRepeats is the error for a batch of n numbers that would wrap onto itself.
func BatchRepeats(name string, n int64) error {
	return Sequence(ErrExhausted, name, "cannot give %d numbers at once without repeating one; ask for fewer, or raise its max", n)
}

// rowError is an error about one row of the sequence table. It adds nothing to the text.
type rowError struct {
	row string
	err error
}

func (e *rowError) Error() string { return e.err.Error() }
func (e *rowError) Unwrap() error { return e.err }

// AboutRow returns err, which is not nil, marked as being about the named row.
func AboutRow(name string, err error) error { return &rowError{row: name, err: err} }

// RowOf returns the row that err is about. Of several marks, the last one made counts.
func RowOf(err error) (name string, ok bool) {
	var marked *rowError
	if !errors.As(err, &marked) {
		return "", false
	}
	return marked.row, true
}

// TagError is an ErrInvalidTag about one field.
type TagError struct {
	Label string // Model.Field
	Cause error
}

// Error names the kind, the field and the cause.
func (e *TagError) Error() string { return fmt.Sprintf("%v: %s: %v", ErrInvalidTag, e.Label, e.Cause) }

// Unwrap returns ErrInvalidTag and the cause.
func (e *TagError) Unwrap() []error { return []error{ErrInvalidTag, e.Cause} }
