package store

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Terms say how a row is claimed.
type Terms struct {
	Limits    seqrow.Limits
	Wrap      bool // start again after the max
	TimeFloor bool // lift the row to the clock first; never together with Wrap
	InTx      bool // transactions of the app may wait for the claim; see [Runner.ForClaim]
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
	err = t.forClaim(request.InTx).run(ctx, c.Name, func(ctx context.Context, s session) (err error) {
		block, err = s.claim(ctx, c, s.ruleFor(request))
		if err != nil {
			c.Forget()
		}
		if errors.Is(err, fault.ErrRegressed) {
			c.WentBack()
		}
		return err
	})
	return block, err
}

// Foresee returns the first number that a claim on row would win now, or its refusal.
func (t *Table) Foresee(ctx context.Context, id seqrow.ID, row seqrow.Row, terms Terms) (int64, error) {
	r := t.ruleFor(Request{Cursor: &Cursor{ID: id}, Demand: counter.Demand{Total: 1, Oldest: 1, OldestAsked: 1}, Terms: terms})
	stored := seqrow.Stored{Row: row, Capacity: math.MaxInt64}
	if r.TimeFloor {
		err := t.run(ctx, id.Name, func(ctx context.Context, s session) (err error) {
			stored.Capacity = s.valueCapacity
			r.Tick, err = s.tick(ctx)
			return err
		})
		if t.IsMissing(err) { // the row has yet to be made, and so may the table
			r.Tick = t.ownTick()
		} else if err != nil {
			return 0, err
		}
	}
	if !r.Wrap {
		stored.Max = r.Limits.GrownMax(stored)
	}
	m, err := r.PlanPastFloor(stored)
	return m.Start + m.Skip + 1, err
}

func (s *state) ruleFor(request Request) Rule {
	c := request.Cursor
	r := Rule{
		Demand: request.Demand, Limits: request.Limits, Wrap: request.Wrap, TimeFloor: request.TimeFloor, Exact: !s.caches,
		Highest: c.Highest(),
	}
	r.Java = s.config.JavaInterop && !r.Exact && c.Base == "" // the Java library never sees a derived row
	return r
}

func (s session) claim(ctx context.Context, c *Cursor, r Rule) (Block, error) {
	for attempt := 0; ; attempt++ {
		pinned := r.Exact || s.valueHidden.Load()
		fresh := !c.Known() || attempt > 0 || pinned
		if fresh {
			if err := s.refresh(ctx, c, &r, attempt); err != nil {
				return Block{}, err
			}
			row, err := s.grow(ctx, c.Row(), r)
			if err != nil {
				return Block{}, err
			}
			c.Saw(row)
		}
		if r.TimeFloor && pinned && !r.Exact {
			r.Tick += headStart * int64(attempt+1)
		}
		m, err := r.Plan(c.Row())
		if !fresh && (err != nil || m.N == 0) {
			continue // only a row just read may refuse or wrap
		}
		if errors.Is(err, fault.ErrRegressed) && c.Highest() < c.Row().Top() {
			// If this write fails, the next claim finds the row behind again and repeats it.
			_ = s.lift(ctx, s.columns.Value, []change{{name: c.Name, to: c.Highest()}})
		}
		if err != nil {
			return Block{}, err
		}
		var lead time.Duration
		if fresh {
			lead = r.LeadOf(m)
		}
		if lead > 0 {
			c.NoteLead()
		}
		last, err := s.apply(ctx, c, r, m, pinned)
		if err != nil {
			return Block{}, err
		}
		if last > 0 {
			block := c.Won(last, m.N)
			block.Lead = lead
			return block, nil
		}
	}
}

// refresh reads the cursor's row again, and the tick if r needs it.
func (s session) refresh(ctx context.Context, c *Cursor, r *Rule, attempt int) error {
	const attemptsOfAWrap = 3 // any more mean a race
	if attempt > attemptsOfAWrap {
		if err := Pause(ctx, 1); err != nil {
			return err
		}
	}
	if err := dialect.RequireAutocommit(ctx, s.dialect, s.conn); err != nil {
		return err
	}
	read := func() (err error) {
		r.Tick, err = s.reread(ctx, r.TimeFloor, c)
		return err
	}
	if err := read(); err != nil {
		return err
	}
	if _, err := r.Plan(c.Row()); errors.Is(err, fault.ErrRegressed) {
		return dialect.RereadIfLagging(ctx, s.dialect, s.conn, read) // a node that lags looks like a row that went back
	}
	return nil
}

// reread shows the cursors their rows, and returns the tick if withTick is set. It creates
// a derived row that is missing, above whatever the cursor claimed before the row was deleted.
func (s session) reread(ctx context.Context, withTick bool, cursors ...*Cursor) (tick int64, err error) {
	ids := make([]seqrow.ID, len(cursors))
	for i, c := range cursors {
		ids[i] = c.ID
	}
	names, derive := seqrow.NamesOf(ids), s.deriver(ctx, ids)
	rows, err := s.readOrCreate(ctx, names, func(name string) (seqrow.Row, error) {
		c := cursors[slices.Index(names, name)]
		c.WentBack()
		row, err := derive(name)
		row.Value = c.Highest()
		return row, err
	})
	if err != nil {
		return 0, err
	}
	for _, c := range cursors {
		c.Saw(rows[c.Name])
	}
	return s.tickIf(ctx, withTick)
}

// apply runs m and returns the last number that it won, or 0 if it won none.
// A pinned move applies only to the value just read, so it needs no reply.
func (s session) apply(ctx context.Context, c *Cursor, r Rule, m Move, pinned bool) (int64, error) {
	value, delta := s.columns.Value, m.Skip+m.N
	if m.N == 0 {
		_, done, err := s.update(ctx, c.Row(), assignment{n: c.Row().Floor(), subject: value, from: m.From})
		if done {
			c.WentToFloor(m)
		}
		return 0, err
	}
	a := assignment{prefix: value + " + ", n: delta, subject: value, from: m.From}
	switch {
	case r.TimeFloor && pinned:
		a = s.liftedPinned(c, m)
	case r.TimeFloor:
		a = s.lifted(c, m)
	case pinned:
		a.from = Only(c.Row().Value)
	}
	last, done, err := s.update(ctx, c.Row(), a)
	switch {
	case !done:
		return 0, err
	case pinned:
		return m.Start + delta, nil
	case last < m.From.Lo+delta || last > m.From.Hi+delta:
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
	from    Interval

	bounded string // if set, must be at most bound
	bound   int64
}

// update makes the assignment, provided that the row's settings are still those of row.
func (s session) update(ctx context.Context, row seqrow.Stored, a assignment) (last int64, done bool, err error) {
	u := dialect.Update{Table: s.table, Column: s.columns.Value, Wait: s.lockWait()}
	bind := func(value any) string { return s.dialect.Bind(&u.Args, value) }
	u.NewValue = a.prefix + bind(a.n)
	u.Row = s.columns.Name + " = " + bind(row.Name)
	u.Guard = a.subject + " BETWEEN " + bind(a.from.Lo) + " AND " + bind(a.from.Hi) + " AND " + s.hasSettingsOf(row, bind)
	if a.bounded != "" {
		u.Guard += " AND " + a.bounded + " <= " + bind(a.bound)
	}
	last, changed, err := s.dialect.Update(ctx, s.conn, u)
	return last, err == nil && changed == 1, err
}

// hasSettingsOf returns a condition, for which bind writes the values.
func (s *state) hasSettingsOf(row seqrow.Stored, bind func(value any) string) string {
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
	case row.NullCode:
		condition += " AND " + c.Code + " IS NULL"
	default:
		condition += " AND " + s.dialect.Exact(c.Code) + " = " + bind(row.Code)
	}
	return condition
}
