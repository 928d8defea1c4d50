package store

import (
	"context"
	"database/sql"
	"errors"
	"math"

	"github.com/seqplugin/seqplugin/internal/fault"
)

// Block is a run of numbers that a claim won, both ends included.
type Block struct {
	First, Last int64
	Row         Row   // the settings that it was claimed under
	Span        int64 // numbers that the row can give in one pass
	Remaining   int64 // of those, how many it had left afterwards
	Wrapped     bool  // this claim started the row again
	Repeat      bool  // the cursor has wrapped, or claimed the same or higher numbers before
}

// Cursor is what a process remembers of one row between claims. It serves one
// claim at a time.
type Cursor struct {
	ID
	row     storedRow // as last seen; the guard makes a stale copy harmless
	known   bool
	highest int64
	wrapped bool
}

// Claim claims a block on the separate session, usually with one statement.
// A claim whose outcome is unknown is dropped.
func (t *Table) Claim(ctx context.Context, c *Cursor, req Request) (block Block, err error) {
	err = t.onSession(ctx, c.Name, func(ctx context.Context, conn Conn) (err error) {
		if t.config.SQLite {
			block, err = t.claimLocked(ctx, conn, c.ID, req)
			return err
		}
		block, err = t.claim(ctx, conn, c, req)
		c.known = err == nil
		return err
	})
	return block, err
}

func (t *Table) claim(ctx context.Context, conn Conn, c *Cursor, req Request) (Block, error) {
	// The Java library never sees a derived row.
	r := rule{Request: req, java: t.config.JavaInterop && c.Base == "", highest: c.highest}
	for attempt := 0; ; attempt++ {
		pinned := t.noInsertID.Load()
		fresh := !c.known || attempt > 0 || pinned
		if fresh {
			if err := t.refresh(ctx, conn, c, r, attempt); err != nil {
				return Block{}, err
			}
		}
		m, err := planMove(c.row, r)
		if !fresh && (err != nil || m.n == 0) {
			continue // only a row just read may refuse or wrap
		}
		if err != nil {
			return Block{}, err
		}
		last, err := t.apply(ctx, conn, c, m, pinned)
		if err != nil {
			return Block{}, err
		}
		if last > 0 {
			return c.won(last, m.n), nil
		}
	}
}

// refresh reads the cursor's row again.
func (t *Table) refresh(ctx context.Context, conn Conn, c *Cursor, r rule, attempt int) (err error) {
	// The first attempts are the normal course of a wrap. Later ones mean a race.
	if attempt > 3 {
		if err := pause(ctx, 1); err != nil {
			return err
		}
	}
	if err := t.requireAutocommit(ctx, conn); err != nil {
		return err
	}
	if c.row, err = t.readOrDerive(ctx, conn, c.ID); err != nil {
		return err
	}
	if _, err := planMove(c.row, r); errors.Is(err, fault.ErrRegressed) {
		return t.readCaughtUp(ctx, conn, c)
	}
	return nil
}

// readCaughtUp makes a Galera node apply its backlog and reads again, because
// a node that lags looks like a row that went back.
func (t *Table) readCaughtUp(ctx context.Context, conn Conn, c *Cursor) error {
	_, err := conn.ExecContext(ctx, "SET @seqplugin_sync_wait = @@wsrep_sync_wait, SESSION wsrep_sync_wait = 1")
	if hasCode(err, codeUnknownVariable) {
		return nil
	}
	if err != nil {
		return err
	}
	c.row, err = t.read(ctx, conn, c.Name, "")
	if _, resetErr := conn.ExecContext(ctx, "SET SESSION wsrep_sync_wait = @seqplugin_sync_wait"); resetErr != nil {
		return resetErr
	}
	return err
}

// apply runs m and returns the last number that it won, or 0 if it won none.
// A pinned move applies only to the value just read, so it needs no insert id.
func (t *Table) apply(ctx context.Context, conn Conn, c *Cursor, m move, pinned bool) (int64, error) {
	row, delta := c.row, m.skip+m.n
	if m.n == 0 {
		done, err := t.set(ctx, conn, row, row.floor(), m.from)
		c.wrapped = c.wrapped || done && m.wrap
		return 0, err
	}
	if pinned {
		if done, err := t.set(ctx, conn, row, row.Value+delta, interval{row.Value, row.Value}); !done {
			return 0, err
		}
		return row.Value + delta, nil
	}

	result, err := t.update(ctx, conn, row, "LAST_INSERT_ID("+t.quoted.Value+" + ?)", delta, m.from)
	if result == nil {
		return 0, err
	}
	last, err := result.LastInsertId()
	if err != nil || last < m.from.lo+delta || last > m.from.hi+delta {
		// A trigger or a proxy hid the new value. The block is claimed, but lost.
		t.noInsertID.Store(true)
		return 0, nil
	}
	return last, nil
}

func (c *Cursor) won(last, n int64) Block {
	c.row.Value = last
	b := Block{First: last - n + 1, Last: last, Row: c.row.Row, Span: c.row.top() - c.row.floor(), Remaining: c.row.top() - last}
	if c.wrapped {
		c.highest = max(c.highest, c.row.top())
	}
	b.Wrapped, b.Repeat = c.wrapped, b.First <= c.highest
	c.highest, c.wrapped = max(c.highest, last), false
	return b
}

func (t *Table) set(ctx context.Context, conn Conn, row storedRow, value int64, from interval) (bool, error) {
	result, err := t.update(ctx, conn, row, "?", value, from)
	return result != nil, err
}

// update sets the row's value to expr, provided that its settings are still
// those of row and its value lies in from. It returns a result only if
// exactly one row changed.
func (t *Table) update(ctx context.Context, conn Conn, row storedRow, expr string, arg int64, from interval) (sql.Result, error) {
	q := t.quoted
	sameMax, sameCode := " = ?", " <=> ?"
	if row.Max == math.MaxInt64 {
		sameMax = " >= ?" // an unsigned column may hold more
	}
	if t.config.SQLite {
		sameCode = " IS ?"
	}
	query := "UPDATE " + q.Table + " SET " + q.Value + " = " + expr + " WHERE " + q.Name + " = ? AND " +
		q.Step + " = ? AND " + q.Max + sameMax + " AND " + q.Value + " BETWEEN ? AND ?"
	args := []any{arg, row.Name, row.Step, row.Max, from.lo, from.hi}
	if q.Min != "" {
		query, args = query+" AND "+q.Min+" = ?", append(args, row.Min)
	}
	if q.Code != "" {
		query, args = query+" AND HEX("+q.Code+")"+sameCode, append(args, row.codeHex)
	}
	if t.mayLackAutocommit(conn) {
		query += " AND " + autocommits
	}
	result, err := conn.ExecContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	if changed, err := result.RowsAffected(); changed != 1 {
		return nil, err
	}
	return result, nil
}
