package store

import (
	"context"
	"fmt"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Next says which number a row shall give next.
type Next struct {
	seqrow.ID
	Number  int64
	KeepMin bool // other rows are derived from this one, and would start at its min
}

// PassedError is an ErrRegressed for a number that a row has passed.
type PassedError struct {
	Next
	Lowest int64 // that the row allows
	Held   int64 // a lower one that this process has in memory, or 0
}

// Error names the row and the lowest number that is allowed.
func (e *PassedError) Error() string {
	lowest := fmt.Sprint(e.Lowest)
	if e.Held > 0 {
		lowest = fmt.Sprintf("%d in this process, which has it in memory, and %d in any", e.Held, e.Lowest)
	}
	return fmt.Sprintf("%v: sequence %q has passed %d; the lowest number that is allowed is %s",
		fault.ErrRegressed, e.Name, e.Number, lowest)
}

// Unwrap returns ErrRegressed.
func (e *PassedError) Unwrap() error { return fault.ErrRegressed }

// SetNext makes a number the row's next one, under the row's lock. It creates a derived row as needed.
func (t *Table) SetNext(ctx context.Context, next Next) error {
	ids := []seqrow.ID{next.ID}
	if t.AppConn() != nil {
		if err := t.prepareFor(ctx, t.AppConn(), ids); err != nil {
			return err
		}
	}
	return t.run(ctx, next.Name, func(ctx context.Context, s session) error {
		if !s.joined {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, s.config.Timeout) // bounds the wait for the lock
			defer cancel()
			if _, err := s.readOrDerive(ctx, ids...); err != nil {
				return err
			}
		}
		return s.transact(ctx, func() error {
			rows, err := s.lock(ctx, ids)
			if err != nil {
				return err
			}
			return s.moveTo(ctx, rows[next.Name], next)
		})
	})
}

// moveTo changes a locked row. One that has given no number since its min gets another
// min and keeps its value, which thus goes on telling which numbers were ever given.
func (s session) moveTo(ctx context.Context, row seqrow.Stored, next Next) error {
	n := next.Number
	unused := row.Value <= row.Floor()
	movesMin := unused && !next.KeepMin && n <= s.minCapacity
	lowest := max(row.Value, 0) + 1
	if !movesMin {
		lowest = max(lowest, row.Min)
	}
	switch {
	case n == max(row.Value, row.Floor())+1:
		return nil
	case n > row.Top():
		return fault.Sequence(fault.ErrExhausted, row.Name, "ends at %d, so %d cannot be its next number", row.Top(), n)
	case n < lowest:
		return &PassedError{Next: next, Lowest: lowest}
	case movesMin:
		return s.write(ctx, s.columns.Min, []change{{row.Name, row.Min, n}})
	default:
		return s.write(ctx, s.columns.Value, []change{{row.Name, row.Value, n - 1}})
	}
}
