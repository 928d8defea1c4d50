package store

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Extend raises the max of a row, which was just read, and that of its derived rows which share it.
func (t *Table) Extend(ctx context.Context, row seqrow.Row, id seqrow.ID, newMax int64) error {
	most, err := t.Capacity(ctx)
	if err != nil {
		return err
	}
	if newMax > most {
		return fault.Sequence(fault.ErrInvalidSequence, id.Name,
			"cannot go up to %d in table %s, which holds at most %d; make its value and max columns bigints", newMax, t.name, most)
	}
	family, err := t.family(ctx, id.Name)
	if err != nil {
		return err
	}
	var ids []seqrow.ID
	for _, name := range slices.Sorted(maps.Keys(family)) {
		if name != id.Name && family[name].Max == row.Max {
			ids = append(ids, seqrow.ID{Name: name})
		}
	}
	// The derived rows go first, so that a call that failed can be repeated.
	for _, chunk := range append(slices.Collect(slices.Chunk(ids, rowsPerStatement)), []seqrow.ID{id}) {
		err := t.run(ctx, chunk[0].Name, func(ctx context.Context, s session) error {
			return s.raise(ctx, s.columns.Max, chunk, func(row seqrow.Stored) (change, error) {
				return change{row.Name, row.Max, newMax}, nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// grow returns the row, after raising its max if it has run out and its format has been widened.
func (s session) grow(ctx context.Context, row seqrow.Stored, rule Rule) (seqrow.Stored, error) {
	newMax := rule.Limits.GrownMax(row)
	if rule.Wrap || newMax == row.Max {
		return row, nil
	}
	if _, err := rule.PlanPastFloor(row); !errors.Is(err, fault.ErrExhausted) {
		return row, nil
	}
	changes := []change{{row.Name, row.Max, newMax}}
	row.Max = newMax
	if s.joined && s.caches { // the app's transaction has locked the row
		return row, s.write(ctx, s.columns.Max, changes)
	}
	return row, s.lift(ctx, s.columns.Max, changes)
}
