package store

import (
	"context"
	"maps"
	"slices"

	"github.com/seqplugin/seqplugin/internal/dialect"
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
	return t.raise(ctx, marks, func(row seqrow.Stored, value int64) (change, error) {
		if value > row.Top() {
			return change{}, fault.Sequence(fault.ErrExhausted, row.Name,
				"ends at %d and cannot advance to %d; raise its max first, with Extend", row.Top(), value)
		}
		return change{row.Name, t.columns.Value, row.Value, value}, nil
	})
}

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
	family, err := t.RowsOfSequence(ctx, id.Name)
	if err != nil {
		return err
	}
	var derived []Mark
	for _, name := range slices.Sorted(maps.Keys(family)) {
		if name != id.Name && family[name].Max == row.Max {
			derived = append(derived, Mark{seqrow.ID{Name: name}, newMax})
		}
	}
	raiseMax := func(row seqrow.Stored, to int64) (change, error) {
		return change{row.Name, t.columns.Max, row.Max, to}, nil
	}
	// The derived rows go first, so that a call that failed can be repeated.
	if err := t.raise(ctx, derived, raiseMax); err != nil {
		return err
	}
	return t.raise(ctx, []Mark{{id, newMax}}, raiseMax)
}

// RaiseMin makes start the first number of a row, and so of the rows that are derived from it later.
func (t *Table) RaiseMin(ctx context.Context, row seqrow.Row, start int64) error {
	if t.columns.Min == "" || start > row.Max {
		return fault.Sequence(fault.ErrInvalidTag, row.Name, "cannot have start=%d, which needs a min column in %s, "+
			"and a max above it; remove start, or raise the max of %d with Extend", start, t.name, row.Max)
	}
	return t.raise(ctx, []Mark{{seqrow.ID{Name: row.Name}, start}}, func(row seqrow.Stored, to int64) (change, error) {
		return change{row.Name, t.columns.Min, row.Min, to}, nil
	})
}

// raise asks plan for the change to each marked row, and makes those changes that go upwards.
// Only the app's transaction locks the rows first, because its snapshot may be old.
func (t *Table) raise(ctx context.Context, marks []Mark, plan func(row seqrow.Stored, mark int64) (change, error)) error {
	if err := t.prepareToLock(ctx, idsOf(marks)); err != nil {
		return err
	}
	return inChunks(ctx, t, marks, rowsPerStatement, func(ctx context.Context, s session, chunk []Mark) error {
		upwards := func(i int, row seqrow.Stored) (change, error) {
			c, err := plan(row, chunk[i].Value)
			if c.to <= max(c.from, 0) {
				c.to = c.from
			}
			return c, err
		}
		if s.holdsLocks() {
			return s.edit(ctx, idsOf(chunk), upwards)
		}
		rows, err := s.readOrCreate(ctx, idsOf(chunk), s.deriver(ctx))
		changes := make([]change, len(chunk))
		for i := 0; i < len(chunk) && err == nil; i++ {
			changes[i], err = upwards(i, rows[chunk[i].Name])
		}
		if err != nil {
			return err
		}
		return s.lift(ctx, changes...)
	})
}

// lift raises one column of some rows with one statement, and takes no lock beforehand. A
// row that has reached its new value meanwhile is left alone.
func (s session) lift(ctx context.Context, changes ...change) error {
	var names []string
	target := "CASE " + s.columns.Name
	for _, c := range changes {
		if c.from != c.to {
			names = append(names, c.name)
			target += " WHEN " + dialect.Constant(s.dialect, c.name) + " THEN " + dialect.Constant(s.dialect, c.to)
		}
	}
	if len(names) == 0 {
		return nil
	}
	u := dialect.Update{Table: s.tableByKey(), Column: changes[0].column, LockOrder: s.columns.Name, Wait: s.lockWait()}
	u.NewValue = target + " END"
	u.Row, u.Guard = s.nameIn(&u.Args, names...), u.Column+" < "+u.NewValue
	_, _, err := s.dialect.Update(ctx, s.conn, u)
	return err
}

// SetNext makes n the row's next number, under the row's lock. It creates a derived row as needed. With keepMin
// it leaves the min alone, since rows that are derived later start there. If the row has passed n, it
// returns ErrRegressed together with the lowest number that the row allows.
func (t *Table) SetNext(ctx context.Context, id seqrow.ID, n int64, keepMin bool) (lowest int64, err error) {
	ids := []seqrow.ID{id}
	if err := t.prepareToLock(ctx, ids); err != nil {
		return 0, err
	}
	err = t.run(ctx, id.Name, func(ctx context.Context, s session) error {
		if !s.inTx {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, s.config.Timeout) // This bounds the wait for the lock.
			defer cancel()
			if _, err := s.readOrCreate(ctx, ids, s.deriver(ctx)); err != nil {
				return err
			}
		}
		return s.transact(ctx, func() error {
			return s.edit(ctx, ids, func(_ int, row seqrow.Stored) (c change, err error) {
				c, lowest, err = s.planNext(row, n, keepMin)
				return c, err
			})
		})
	})
	return lowest, err
}

// planNext is SetNext's plan. A row that has given no number since its min gets another
// min and keeps its value, so that the value goes on telling which numbers were ever given.
func (s session) planNext(row seqrow.Stored, n int64, keepMin bool) (c change, lowest int64, err error) {
	c, lowest = change{row.Name, s.columns.Value, row.Value, n - 1}, max(row.Value, row.Floor())+1
	if n == lowest {
		return change{}, 0, nil
	}
	if row.Value <= row.Floor() && !keepMin && n <= s.minCapacity {
		c, lowest = change{row.Name, s.columns.Min, row.Min, n}, max(row.Value, 0)+1
	}
	switch {
	case n > row.Top():
		return c, 0, fault.Sequence(fault.ErrExhausted, row.Name, "ends at %d, so %d cannot be its next number", row.Top(), n)
	case n < lowest:
		return c, lowest, fault.Sequence(fault.ErrRegressed, row.Name, "has passed %d; the lowest number that is allowed is %d", n, lowest)
	}
	return c, 0, nil
}

// Rewind locks a row in the app's transaction, and lowers its value to what highest returns. It
// never raises the value. The time-out bounds the wait for the lock, and does not apply to highest.
func (t *Table) Rewind(ctx context.Context, id seqrow.ID, highest func(seqrow.Row) (int64, error)) error {
	ids := []seqrow.ID{id}
	if err := t.prepareToLock(ctx, ids); err != nil {
		return err
	}
	var row seqrow.Row
	err := t.run(ctx, id.Name, func(ctx context.Context, s session) error {
		rows, err := s.lock(ctx, ids)
		row = rows[id.Name].Row
		return err
	})
	if err != nil {
		return err
	}
	held, err := highest(row)
	if err != nil {
		return err
	}
	return t.run(ctx, id.Name, func(ctx context.Context, s session) error {
		return s.write(ctx, change{id.Name, s.columns.Value, row.Value, min(row.Value, held)})
	})
}
