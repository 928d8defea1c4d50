package survey

import (
	"context"
	"fmt"
	"slices"

	"github.com/seqplugin/seqplugin/internal/claim"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// hasTimeFloor reports whether the column's numbers come from the clock, by its own tag or by another use.
func (c *column) hasTimeFloor() bool {
	id := seqrow.ID{Name: c.field.Sequence}
	if c.field.Tag.Derived() {
		id.Base = id.Name
	}
	return c.target.App.Allocator.HasTimeFloor(id)
}

func (s *survey) hasTimeFloor() bool { return slices.ContainsFunc(s.columns, (*column).hasTimeFloor) }

// checkTimeFloor refuses an integer column that the clock would outgrow. capacity is 0 if it is unknown.
func (c *column) checkTimeFloor(capacity int64) error {
	narrow := !c.field.Tag.Text && capacity > 0 && capacity < claim.TimeFloorMax
	if !narrow || !c.hasTimeFloor() {
		return nil
	}
	return fault.Tag(c.field.Label, fmt.Errorf("its sequence has a time floor, but its column holds at most %d; make it a bigint", capacity))
}

// fitToTimeFloor makes a new row reach as far as the clock will, or refuses it.
func (n *needs) fitToTimeFloor(sequence string) error {
	n.widthFromMax = false
	most := min(n.most, n.printable)
	if most >= claim.TimeFloorMax {
		return nil
	}
	return fault.Sequence(fault.ErrInvalidSequence, sequence, "has a time floor, which needs numbers up to %d, but could end at %d; "+
		"widen its fields and formats, and make the sequence table's value and max columns bigints", claim.TimeFloorMax, most)
}

// lifted returns the row as its next claim will find it, and refuses one that cannot bear its time floor.
func (s *survey) lifted(ctx context.Context, table *store.Table, row seqrow.Row) (seqrow.Row, error) {
	if !s.hasTimeFloor() {
		return row, nil
	}
	next, err := table.Foresee(ctx, s.ownRow(), row, store.Terms{TimeFloor: true})
	if s.app.Allocator.HasTimeFloor(s.ownRow()) { // or else only its derived rows are lifted
		row.Value = next - 1
	}
	return row, err
}
