package store

import (
	"context"
	"errors"
	"slices"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Mark says that a row's numbers up to Value are used.
type Mark struct {
	seqrow.ID
	Value int64
}

// Advance raises each row's value to at least its mark, and creates derived rows
// as needed. marks must be in name order.
func (t *Table) Advance(ctx context.Context, marks ...Mark) error {
	for chunk := range slices.Chunk(marks, rowsPerStatement) {
		ids := make([]seqrow.ID, len(chunk))
		values := make(map[string]int64, len(chunk))
		for i, m := range chunk {
			ids[i] = m.ID
			values[m.Name] = m.Value
		}
		if t.AppConn() != nil {
			if err := t.prepareFor(ctx, t.AppConn(), ids); err != nil {
				return err
			}
		}
		err := t.run(ctx, ids[0].Name, func(ctx context.Context, s session) error {
			return s.raise(ctx, s.columns.Value, ids, func(row seqrow.Stored) (change, error) {
				value := values[row.Name]
				if value > row.Top() {
					return change{}, fault.Sequence(fault.ErrExhausted, row.Name,
						"ends at %d and cannot advance to %d; raise its max first, with Extend", row.Top(), value)
				}
				return change{row.Name, row.Value, value}, nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// raise makes those changes to a column that raise it. It locks only the rows
// that seem to need one.
func (s session) raise(ctx context.Context, column string, ids []seqrow.ID, plan func(seqrow.Stored) (change, error)) error {
	changesTo := func(rows map[string]seqrow.Stored) (changes []change, changed []seqrow.ID, err error) {
		for _, id := range ids {
			c, err := plan(rows[id.Name])
			if err != nil {
				return nil, nil, err
			}
			if c.to > c.from {
				changes = append(changes, c)
				changed = append(changed, id)
			}
		}
		return changes, changed, nil
	}
	if !s.joined { // the app's snapshot may be old
		rows, err := s.readOrDerive(ctx, ids...)
		if err == nil {
			_, ids, err = changesTo(rows)
		}
		if err != nil || len(ids) == 0 {
			return err
		}
	}
	attempt := func() error {
		rows, err := s.lock(ctx, ids)
		if err != nil {
			return err
		}
		changes, _, err := changesTo(rows)
		if err != nil {
			return err
		}
		return s.write(ctx, column, changes)
	}
	for {
		err := s.transact(ctx, attempt)
		// An engine that caches nothing also runs this on the app's pool, where no transaction holds the rows.
		if s.caches || !errors.Is(err, errRowMoved) || ctx.Err() != nil {
			return err
		}
	}
}
