package store

import (
	"context"
	"errors"
	"math"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

// Claim claims a block on the claim pool, usually with one statement. A claim
// whose outcome is unknown is dropped.
func (t *Table) Claim(ctx context.Context, c *Cursor, demand counter.Demand, wrap bool) (block Block, err error) {
	if !t.caches {
		c = &Cursor{ID: c.ID} // rollbacks move the row back
	}
	err = t.run(ctx, c.Name, func(ctx context.Context, s session) (err error) {
		block, err = s.claim(ctx, c, demand, wrap)
		c.known = err == nil
		return err
	})
	return block, err
}

func (s session) claim(ctx context.Context, c *Cursor, demand counter.Demand, wrap bool) (Block, error) {
	r := rule{Demand: demand, wrap: wrap, exact: !s.caches, highest: c.highest}
	r.java = s.config.JavaInterop && !r.exact && c.Base == "" // the Java library never sees a derived row
	for attempt := 0; ; attempt++ {
		pinned := r.exact || s.valueHidden.Load()
		fresh := !c.known || attempt > 0 || pinned
		if fresh {
			if err := s.refresh(ctx, c, r, attempt); err != nil {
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
		last, err := s.apply(ctx, c, m, pinned)
		if err != nil {
			return Block{}, err
		}
		if last > 0 {
			return c.won(last, m.n), nil
		}
	}
}

// refresh reads the cursor's row again.
func (s session) refresh(ctx context.Context, c *Cursor, r rule, attempt int) error {
	const attemptsOfAWrap = 3 // any more mean a race
	if attempt > attemptsOfAWrap {
		if err := pause(ctx, 1); err != nil {
			return err
		}
	}
	if err := dialect.RequireAutocommit(ctx, s.dialect, s.conn); err != nil {
		return err
	}
	read := func() error {
		rows, err := s.readOrDerive(ctx, c.ID)
		c.row = rows[c.Name]
		return err
	}
	if err := read(); err != nil {
		return err
	}
	if _, err := planMove(c.row, r); errors.Is(err, fault.ErrRegressed) {
		return dialect.RereadIfLagging(ctx, s.dialect, s.conn, read) // a node that lags looks like a row that went back
	}
	return nil
}

// apply runs m and returns the last number that it won, or 0 if it won none.
// A pinned move applies only to the value just read, so it needs no reply.
func (s session) apply(ctx context.Context, c *Cursor, m move, pinned bool) (int64, error) {
	row, delta := c.row, m.skip+m.n
	if m.n == 0 {
		_, done, err := s.update(ctx, row, "", row.Floor(), m.from)
		if done && m.wrap {
			c.wrapped = true
		}
		return 0, err
	}
	if pinned {
		m.from = interval{row.Value, row.Value}
	}
	last, done, err := s.update(ctx, row, s.columns.Value+" + ", delta, m.from)
	switch {
	case !done:
		return 0, err
	case pinned:
		return row.Value + delta, nil
	case last < m.from.lo+delta || last > m.from.hi+delta:
		// A trigger or a proxy hid the new value. The block is claimed, but lost.
		s.valueHidden.Store(true)
		return 0, nil
	}
	return last, nil
}

// update sets the row's value to the SQL in prefix followed by n, provided that
// its settings are still those of row and its value lies in from.
func (s session) update(ctx context.Context, row storedRow, prefix string, n int64, from interval) (last int64, done bool, err error) {
	c := s.columns
	u := dialect.Update{Table: s.table, Column: c.Value}
	bind := func(value any) string { return s.dialect.Bind(&u.Args, value) }
	u.NewValue = prefix + bind(n)
	u.Row = c.Name + " = " + bind(row.Name)
	u.Guard = c.Value + " BETWEEN " + bind(from.lo) + " AND " + bind(from.hi) + " AND " + s.hasSettingsOf(row, bind)
	return s.dialect.Update(ctx, s.conn, u)
}

// hasSettingsOf returns a condition, for which bind writes the values.
func (s *state) hasSettingsOf(row storedRow, bind func(value any) string) string {
	c, sameMax := s.columns, " = "
	if row.Max == math.MaxInt64 {
		sameMax = " >= " // an unsigned column may hold more
	}
	condition := c.Step + " = " + bind(row.Step) + " AND " + c.Max + sameMax + bind(row.Max)
	if c.Min != "" {
		condition += " AND " + c.Min + " = " + bind(row.Min)
	}
	switch {
	case c.Code == "":
	case row.nullCode:
		condition += " AND " + c.Code + " IS NULL"
	default:
		condition += " AND " + s.dialect.Exact(c.Code) + " = " + bind(row.Code)
	}
	return condition
}
