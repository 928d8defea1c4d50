package store

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// AwaitLock calls attempt, which waits that long for a lock, until the lock is
// granted or ctx, which must have a deadline, is nearly over. Giving up a little
// early lets the server answer, so the connection lives on.
func AwaitLock(ctx context.Context, d dialect.Dialect, attempt func(wait time.Duration) error) error {
	for {
		deadline, _ := ctx.Deadline()
		left := time.Until(deadline)
		left = max(left-min(left/10, 100*time.Millisecond), 1)
		wait := min(left, cmp.Or(d.Traits().LockTurn, left))
		switch err := attempt(wait); {
		case d.Classify(err) != dialect.Expired && d.Classify(err) != dialect.Blocked:
			return err
		case wait == left:
			return fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
		case d.Classify(err) == dialect.Blocked: // the app's own limit, which may have ended its transaction
			return err
		}
	}
}

// ReserveWrite lets the app's transaction write after it has read, on an engine
// that must be told so first.
func (t *Table) ReserveWrite(ctx context.Context, tx dialect.Conn) error {
	statement := t.dialect.Traits().WriteLock
	if statement == "" {
		return nil
	}
	_, err := tx.ExecContext(ctx, fmt.Sprintf(statement, t.name))
	if t.dialect.Classify(err) == dialect.MissingTable {
		return nil // whatever needs the table says so
	}
	return t.Via(tx).explain(ctx, "", err)
}

// lock locks rows in the order given, and returns their latest values.
func (s session) lock(ctx context.Context, ids []ID) (map[string]storedRow, error) {
	names, newRow := s.deriver(ctx, ids)
	var args []any
	// One look-up each, because IN would lock in the order of the collation.
	read := dialect.Read{Selects: make([]string, len(names)), Lock: dialect.Exclusive}
	byName := s.selectWhere(s.columns.Name + " = ")
	for i, name := range names {
		read.Selects[i] = byName + s.dialect.Bind(&args, name)
	}
	var rows []storedRow
	err := AwaitLock(ctx, s.dialect, func(wait time.Duration) (err error) {
		read.Wait = wait
		rows, err = s.scanRows(ctx, s.dialect.Select(read), args)
		return err
	})
	if err != nil {
		return nil, err
	}
	found, err := s.byName(rows, names)
	if err != nil || len(found) == len(names) {
		return found, err
	}
	// No other connection can create them now: this one may have locked their place.
	// So they stay among those seen, or the claim pool would wait for this transaction.
	missing, err := missingRows(names, found, newRow)
	if err != nil {
		return nil, err
	}
	inTransaction := s
	inTransaction.joined = true
	if err = inTransaction.insert(ctx, missing, found); err != nil {
		s.seen.forget(names...)
	}
	return found, err
}

// change is a new value for one column of a locked row.
type change struct {
	name     string
	from, to int64
}

// write makes all the changes, or returns errRowMoved.
func (s session) write(ctx context.Context, column string, changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	query, args := s.updateStatement(column, changes)
	result, err := s.conn.ExecContext(ctx, s.dialect.Write(query), args...)
	if err != nil {
		return err
	}
	changed, err := result.RowsAffected()
	if err == nil && changed != int64(len(changes)) {
		return errRowMoved
	}
	return err
}

func (s session) updateStatement(column string, changes []change) (query string, args []any) {
	bind := func(value any) string { return s.dialect.Bind(&args, value) }
	name := s.columns.Name
	if c := changes[0]; len(changes) == 1 { // the usual case, which a server plans much faster
		query = "UPDATE " + s.table + " SET " + column + " = " + bind(c.to) + " WHERE " + name + " = " + bind(c.name) + " AND " + column + " = " + bind(c.from)
		return query, args
	}
	var from, to strings.Builder
	names := make([]string, len(changes))
	for i, c := range changes {
		names[i] = bind(c.name)
		fmt.Fprintf(&from, " WHEN %s THEN %s", names[i], bind(c.from))
		fmt.Fprintf(&to, " WHEN %s THEN %s", names[i], bind(c.to))
	}
	table := s.table
	if s.key != nil {
		table += s.dialect.UsingKey(*s.key)
	}
	return fmt.Sprintf("UPDATE %s SET %s = CASE %s%s END WHERE %[3]s IN (%[5]s) AND %[2]s = CASE %[3]s%[6]s END",
		table, column, name, &to, strings.Join(names, ", "), &from), args
}
