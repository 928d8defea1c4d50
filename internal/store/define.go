package store

import (
	"context"
	"errors"
	"strings"

	"github.com/seqplugin/seqplugin/internal/fault"
)

// ID names a row. Base is the sequence that a derived row takes its settings
// from, and is empty for any other row.
type ID struct{ Name, Base string }

// Define inserts row unless one of that name exists.
func (t *Table) Define(ctx context.Context, row Row) error {
	return t.onSession(ctx, row.Name, func(ctx context.Context, conn Conn) error {
		found, _, err := t.query(ctx, conn, "WHERE "+t.quoted.Name+" = ?", row.Name)
		if err != nil || len(found) == 1 && found[0].Name == row.Name {
			return err
		}
		if len(found) == 0 {
			if err := t.insertWhole(ctx, conn.(sessionConn), row); !IsDuplicate(err) {
				return err
			}
		}
		_, err = t.read(ctx, conn, row.Name, "") // reports a name that is spelled otherwise
		return err
	})
}

// insertWhole inserts row only if the table keeps all of it. Outside strict
// mode MySQL cuts and clamps values without an error.
func (t *Table) insertWhole(ctx context.Context, conn sessionConn, row Row) error {
	if t.quoted.Code == "" {
		row.Code = ""
	}
	if row.Min != 0 && t.quoted.Min == "" {
		return fault.Sequence(fault.ErrInvalidSequence, row.Name, "has min %d, but the table has no min column; set Value instead", row.Min)
	}
	if err := t.requireAutocommit(ctx, conn); err != nil {
		return err
	}
	return t.transact(ctx, conn, func() error {
		var stored storedRow
		err := t.insert(ctx, conn, row)
		if err == nil {
			stored, err = t.read(ctx, conn, row.Name, "")
		}
		if err == nil && stored.Row != row || errors.Is(err, errNoRow) || hasCode(err, codeOutOfRange, codeTooLong) {
			return fault.Sequence(fault.ErrInvalidSequence, row.Name, "does not fit the columns of %s; shorten its name or code, lower its numbers, or widen the table", t.quoted.Table)
		}
		return err
	})
}

func (t *Table) insert(ctx context.Context, conn Conn, row Row) error {
	q := t.quoted
	columns, values := []string{q.Name, q.Value, q.Max, q.Step}, []any{row.Name, row.Value, row.Max, row.Step}
	if q.Code != "" {
		columns, values = append(columns, q.Code), append(values, row.Code)
	}
	if q.Min != "" {
		columns, values = append(columns, q.Min), append(values, row.Min)
	}
	_, err := conn.ExecContext(ctx, "INSERT INTO "+q.Table+" ("+strings.Join(columns, ", ")+
		") VALUES (?"+strings.Repeat(", ?", len(values)-1)+")", values...)
	return err
}

// readOrDerive reads a row, after creating it if it is derived and missing.
// It locks nothing: a locking read of an absent row takes a gap lock, and a
// blind INSERT would wait for whoever holds the row.
func (t *Table) readOrDerive(ctx context.Context, conn Conn, id ID) (storedRow, error) {
	row, err := t.read(ctx, conn, id.Name, "")
	if id.Base == "" || !errors.Is(err, errNoRow) {
		return row, err
	}
	base, err := t.read(ctx, conn, id.Base, "")
	if err != nil {
		return row, err
	}
	derived := base.Row
	derived.Name, derived.Value = id.Name, 0
	derived.Step = max(min(base.Step, base.Span()/claimsPerPass), 1)
	if err := t.requireAutocommit(ctx, conn); err != nil {
		return row, err
	}
	// Losing the race to another process is no error.
	if err := t.insert(ctx, conn, derived); err != nil && !IsDuplicate(err) {
		return row, err
	}
	return t.read(ctx, conn, id.Name, "")
}

// Advance raises a row's value to at least value.
func (t *Table) Advance(ctx context.Context, id ID, value int64) error {
	return t.onSession(ctx, id.Name, func(ctx context.Context, conn Conn) error {
		if err := t.requireAutocommit(ctx, conn); err != nil {
			return err
		}
		for {
			row, err := t.readOrDerive(ctx, conn, id)
			switch {
			case err != nil:
				return err
			case value > row.top():
				return fault.Sequence(fault.ErrExhausted, id.Name, "ends at %d and cannot advance to %d; raise its max first", row.top(), value)
			case value <= row.Value:
				return nil
			}
			if done, err := t.set(ctx, conn, row, value, below(value)); done || err != nil {
				return err
			}
			if err := pause(ctx, 1); err != nil {
				return err
			}
		}
	})
}
