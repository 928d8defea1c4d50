package store

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

// Terms say how a row is claimed.
type Terms struct {
	Wrap      bool // start again after the max
	TimeFloor bool // lift the row to the clock first; never together with Wrap
	// KeepsPlace is for a claim that the app's transactions may wait for. Behind a pooler
	// it is served only once they have given up, so it must outlast them. See [Table.Overdue].
	KeepsPlace bool
}

// Request asks for a block from the cursor's row.
type Request struct {
	Cursor *Cursor
	Demand counter.Demand
	Terms
}

// Claim claims a block on the claim pool, usually with one statement. A claim
// whose outcome is unknown is dropped.
func (t *Table) Claim(ctx context.Context, request Request) (block Block, err error) {
	if !t.caches {
		request.Cursor = &Cursor{ID: request.Cursor.ID} // rollbacks move the row back
	}
	c := request.Cursor
	err = t.keepingPlace(request.KeepsPlace).run(ctx, c.Name, func(ctx context.Context, s session) (err error) {
		block, err = s.claim(ctx, c, s.ruleFor(request))
		c.known = err == nil
		return err
	})
	return block, err
}

// Foresee returns the first number that a claim on row would win now, or its refusal.
func (t *Table) Foresee(ctx context.Context, id ID, row Row, terms Terms) (int64, error) {
	r := t.ruleFor(Request{Cursor: &Cursor{ID: id}, Demand: counter.Demand{Total: 1, Oldest: 1, OldestAsked: 1}, Terms: terms})
	stored := storedRow{Row: row, capacity: math.MaxInt64}
	if r.timeFloor {
		err := t.run(ctx, id.Name, func(ctx context.Context, s session) (err error) {
			stored.capacity = s.valueCapacity
			r.tick, err = s.tick(ctx)
			return err
		})
		if t.IsMissing(err) { // the row has yet to be made, and so may the table
			r.tick = t.ownTick()
		} else if err != nil {
			return 0, err
		}
	}
	m, err := planPastFloor(stored, r)
	return m.start + m.skip + 1, err
}

func (s *state) ruleFor(request Request) rule {
	c := request.Cursor
	r := rule{Demand: request.Demand, wrap: request.Wrap, timeFloor: request.TimeFloor, exact: !s.caches, highest: c.highest}
	r.java = s.config.JavaInterop && !r.exact && c.Base == "" // the Java library never sees a derived row
	return r
}

func (s session) claim(ctx context.Context, c *Cursor, r rule) (Block, error) {
	for attempt := 0; ; attempt++ {
		pinned := r.exact || s.valueHidden.Load()
		fresh := !c.known || attempt > 0 || pinned
		if fresh {
			if err := s.refresh(ctx, c, &r, attempt); err != nil {
				return Block{}, err
			}
		}
		if r.timeFloor && pinned && !r.exact {
			r.tick += headStart * int64(attempt+1)
		}
		m, err := planMove(c.row, r)
		if !fresh && (err != nil || m.n == 0) {
			continue // only a row just read may refuse or wrap
		}
		if err != nil {
			return Block{}, err
		}
		var lead time.Duration
		if fresh {
			lead = r.leadOf(m)
		}
		if lead > 0 {
			c.leadReported = time.Now()
		}
		last, err := s.apply(ctx, c, r, m, pinned)
		if err != nil {
			return Block{}, err
		}
		if last > 0 {
			block := c.won(last, m.n)
			block.Lead = lead
			return block, nil
		}
	}
}

// refresh reads the cursor's row again, and the tick if r needs it.
func (s session) refresh(ctx context.Context, c *Cursor, r *rule, attempt int) error {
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
		if err != nil {
			return err
		}
		c.row = rows[c.Name]
		r.tick, err = s.tickIf(ctx, r.timeFloor)
		return err
	}
	if err := read(); err != nil {
		return err
	}
	if _, err := planMove(c.row, *r); errors.Is(err, fault.ErrRegressed) {
		return dialect.RereadIfLagging(ctx, s.dialect, s.conn, read) // a node that lags looks like a row that went back
	}
	return nil
}

// apply runs m and returns the last number that it won, or 0 if it won none.
// A pinned move applies only to the value just read, so it needs no reply.
func (s session) apply(ctx context.Context, c *Cursor, r rule, m move, pinned bool) (int64, error) {
	value, delta := s.columns.Value, m.skip+m.n
	if m.n == 0 {
		_, done, err := s.update(ctx, c.row, assignment{n: c.row.Floor(), subject: value, from: m.from})
		if done && m.wrap {
			c.wrapped = true
		}
		return 0, err
	}
	a := assignment{prefix: value + " + ", n: delta, subject: value, from: m.from}
	switch {
	case r.timeFloor && pinned:
		a = s.liftedPinned(c, m)
	case r.timeFloor:
		a = s.lifted(c, m)
	case pinned:
		a.from = only(c.row.Value)
	}
	last, done, err := s.update(ctx, c.row, a)
	switch {
	case !done:
		return 0, err
	case pinned:
		return m.start + delta, nil
	case last < m.from.lo+delta || last > m.from.hi+delta:
		// A trigger or a proxy hid the new value. The block is claimed, but lost.
		s.valueHidden.Store(true)
		return 0, nil
	}
	return last, nil
}

// assignment is a new value for a row, and when it applies. Its strings are SQL.
type assignment struct {
	prefix string // the value is prefix followed by n
	n      int64

	subject string // must lie in from
	from    interval

	bounded string // if set, must be at most bound
	bound   int64
}

// update makes the assignment, provided that the row's settings are still those of row.
func (s session) update(ctx context.Context, row storedRow, a assignment) (last int64, done bool, err error) {
	u := dialect.Update{Table: s.table, Column: s.columns.Value}
	bind := func(value any) string { return s.dialect.Bind(&u.Args, value) }
	u.NewValue = a.prefix + bind(a.n)
	u.Row = s.columns.Name + " = " + bind(row.Name)
	u.Guard = a.subject + " BETWEEN " + bind(a.from.lo) + " AND " + bind(a.from.hi) + " AND " + s.hasSettingsOf(row, bind)
	if a.bounded != "" {
		u.Guard += " AND " + a.bounded + " <= " + bind(a.bound)
	}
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
