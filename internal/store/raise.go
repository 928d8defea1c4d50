package store

import (
	"context"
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

// raise makes those changes to a column that raise it. Only a transaction of the app locks the rows.
func (s session) raise(ctx context.Context, column string, ids []seqrow.ID, plan func(seqrow.Stored) (change, error)) (err error) {
	var rows map[string]seqrow.Stored
	if s.joined { // A plain read could see an old snapshot.
		rows, err = s.lock(ctx, ids)
	} else {
		rows, err = s.readOrDerive(ctx, ids...)
	}
	if err != nil {
		return err
	}
	var changes []change
	for _, id := range ids {
		c, err := plan(rows[id.Name])
		if err != nil {
			return err
		}
		if c.to > max(c.from, 0) {
			changes = append(changes, c)
		}
	}
	if len(changes) == 0 || s.joined && s.caches {
		return s.write(ctx, column, changes)
	}
	return s.lift(ctx, column, changes)
}

// lift makes the changes with one statement, which needs no lock ahead. It leaves a row that has come as far meanwhile.
func (s session) lift(ctx context.Context, column string, changes []change) error {
	u := dialect.Update{Table: s.tableByKey(), Column: column, LockOrder: s.columns.Name, Wait: s.lockWait()}
	var names []string
	target := "CASE " + s.columns.Name
	for _, c := range changes {
		names = append(names, c.name)
		target += " WHEN " + dialect.Constant(s.dialect, c.name) + " THEN " + dialect.Constant(s.dialect, c.to)
	}
	u.NewValue = target + " END"
	u.Row, u.Guard = s.nameIn(&u.Args, names), column+" < "+u.NewValue
	_, _, err := s.dialect.Update(ctx, s.conn, u)
	return err
}
