package apptest

import (
	"errors"

	"gorm.io/gorm/clause"
)

// Span returns first, first+1, ..., last.
func Span(first, last int64) (numbers []int64) {
	for i := range last - first + 1 {
		numbers = append(numbers, first+i)
	}
	return numbers
}

// Ptr returns a pointer to a copy of v.
func Ptr[T any](v T) *T { return &v }

// ErrorOf returns the error of a call that has two results.
func ErrorOf[T any](_ T, err error) error { return err }

// Entries is a record in the form of a map.
type Entries = map[string]any

// ErrRollBack is what a test returns to roll its transaction back.
var ErrRollBack = errors.New("roll back")

// The ordinary clauses of an upsert, and the conflict target of a column "ref".
var (
	DoNothing        = clause.OnConflict{DoNothing: true}
	UpdateAll        = clause.OnConflict{UpdateAll: true}
	UpdateAllByEmail = clause.OnConflict{Columns: []clause.Column{{Name: "email"}}, UpdateAll: true}
	ByRef            = []clause.Column{{Name: "ref"}}
)
