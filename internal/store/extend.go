package store

import (
	"context"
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
	former, _ := t.formerMaxes.Get(id.Name)
	if !slices.Contains(former, row.Max) {
		t.formerMaxes.Put(id.Name, append(slices.Clip(former), row.Max))
	}
	// The derived rows go first, so that a call that failed can be repeated.
	if err := t.ExtendDerived(ctx, id.Name, newMax); err != nil {
		return err
	}
	if err := t.raiseMax(ctx, []seqrow.ID{id}, newMax, func(int64) bool { return true }); err != nil {
		return err
	}
	return t.ExtendDerived(ctx, id.Name, newMax) // those that were created meanwhile
}

// ExtendDerived raises the derived rows that still have a max which Extend has raised the
// sequence from, in this process. Extend cannot see a row whose creator has yet to commit.
// Any other max may have been chosen for its row, so it stays.
func (t *Table) ExtendDerived(ctx context.Context, sequence string, newMax int64) error {
	former, extended := t.formerMaxes.Get(sequence)
	if !extended {
		return nil
	}
	family, err := t.family(ctx, sequence)
	if err != nil {
		return err
	}
	inherited := func(rowMax int64) bool { return slices.Contains(former, rowMax) }
	var ids []seqrow.ID
	for _, name := range slices.Sorted(maps.Keys(family)) {
		if name != sequence && inherited(family[name].Max) {
			ids = append(ids, seqrow.ID{Name: name})
		}
	}
	return t.raiseMax(ctx, ids, newMax, inherited)
}

// raiseMax raises those of the rows whose max is still one that applies.
func (t *Table) raiseMax(ctx context.Context, ids []seqrow.ID, newMax int64, applies func(rowMax int64) bool) error {
	for chunk := range slices.Chunk(ids, rowsPerStatement) {
		err := t.run(ctx, chunk[0].Name, func(ctx context.Context, s session) error {
			return s.raise(ctx, s.columns.Max, chunk, func(row seqrow.Stored) (change, error) {
				if !applies(row.Max) {
					return change{}, nil
				}
				return change{row.Name, row.Max, newMax}, nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}
