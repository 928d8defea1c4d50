package fault

import (
	"errors"
	"fmt"
)

// rowError is an error about one row of the sequence table. It adds nothing to the text.
type rowError struct {
	row string
	err error
}

func (e *rowError) Error() string { return e.err.Error() }
func (e *rowError) Unwrap() error { return e.err }

// AboutRow returns err, marked as being about the named row. It returns nil for nil.
func AboutRow(name string, err error) error {
	if err == nil {
		return nil
	}
	return &rowError{row: name, err: err}
}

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
