package dialect

import (
	"context"
	"time"
)

// AtOnceClaimer is an engine that can lock and raise rows with one statement of the
// app's transaction, and still bound its wait.
type AtOnceClaimer interface {
	// ClaimAtOnce returns the table's statement for Claims.
	ClaimAtOnce(t SequenceTable) ClaimStatement
	// RaiseIn returns the Raise for rows that meet guard, whose values may go up to top.
	RaiseIn(table string, c Columns, guard string, top int64) Raise
}

// SequenceTable is what a ClaimStatement is built from.
type SequenceTable struct {
	Name      string
	Columns   Columns
	Capacity  int64 // of the value column
	MinSteps  int64 // a new row's step is cut so that its range has this many
	Returning string
}

// ClaimStatement returns one statement that creates, locks in order and raises
// each row that can give its numbers.
type ClaimStatement func(Claims) (query string, args []any)

// Claims asks for Counts[i] numbers from the row Names[i]. A missing one takes
// its settings from Bases[i].
type Claims struct {
	Names, Bases []string
	Counts       []int64
	Wait         time.Duration // as in Read
}

// Raise adds count to the named row's value as a part of tx, and waits that long for its lock.
type Raise func(ctx context.Context, tx Conn, name string, count int64, wait time.Duration) (value int64, changed bool, err error)
