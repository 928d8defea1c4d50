package store

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

const (
	// headStart is how far ahead of the clock a claim under the time floor starts, if its
	// statement cannot read the server's clock itself. The statement then has that long to arrive.
	headStart = ticksPerSecond / 10
	// leadReportEvery is how often a claim under the time floor reports that its row is ahead of the clock.
	leadReportEvery = time.Minute
)

// Claim claims a block on the claim pool, usually with one statement. A claim
// whose outcome is unknown is dropped.
func (t *Table) Claim(ctx context.Context, request Request) (block Block, err error) {
	if !t.caches {
		request.Cursor = &Cursor{} // Rollbacks move the row back, so what was seen earlier means nothing.
	}
	pool := Table{state: t.state, outlastsTx: request.InTx}
	err = pool.run(ctx, request.Name, func(ctx context.Context, s session) (err error) {
		block, err = s.claim(ctx, s.ruleFor(request))
		if err != nil {
			request.Cursor.known = false
		}
		if errors.Is(err, fault.ErrRegressed) {
			request.Cursor.wentBack()
		}
		return err
	})
	return block, err
}

// Foresee returns the first number that a claim on row would win now, or its refusal.
func (t *Table) Foresee(ctx context.Context, id seqrow.ID, row seqrow.Row, terms Terms) (int64, error) {
	r := t.ruleFor(Request{ID: id, Demand: counter.Exactly(1), Terms: terms, Cursor: &Cursor{}})
	stored := seqrow.Stored{Row: row, Capacity: math.MaxInt64}
	if r.TimeFloor {
		err := t.run(ctx, id.Name, func(ctx context.Context, s session) (err error) {
			stored.Capacity = s.valueCapacity
			r.tick, err = s.tickFor(ctx, r.Request)
			return err
		})
		if t.IsMissing(err) { // The row has yet to be made, and the table may be missing too.
			r.tick = t.ownTick()
		} else if err != nil {
			return 0, err
		}
	}
	if !r.Wrap {
		stored.Max = r.Limits.GrownMax(stored)
	}
	m, err := r.planPastFloor(stored)
	return m.start + m.skip + 1, err
}

// claim plans and applies moves until one wins a block.
func (s session) claim(ctx context.Context, r rule) (Block, error) {
	c := r.Cursor
	for attempt := 0; ; attempt++ {
		// A pinned move applies only to the value just read, so the server need not report the new one.
		pinned := r.exact || s.valueHidden.Load()
		fresh := !c.known || attempt > 0 || pinned
		if fresh {
			if err := s.refresh(ctx, &r, attempt); err != nil {
				return Block{}, err
			}
		}
		if r.TimeFloor && pinned && !r.exact {
			r.tick += headStart * int64(attempt+1)
		}
		m, err := r.plan(c.row)
		if !fresh && (err != nil || m.n == 0) {
			continue // Only a row that was just read may refuse or wrap.
		}
		if errors.Is(err, fault.ErrRegressed) && c.highest < c.row.Top() {
			// If this write fails, the next claim finds the row behind again and repeats it.
			_ = s.lift(ctx, change{name: r.Name, column: s.columns.Value, to: c.highest})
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
		last, err := s.apply(ctx, r, m, pinned)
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

// refresh reads the cursor's row again, and under the time floor also the tick, which is the server's clock.
func (s session) refresh(ctx context.Context, r *rule, attempt int) error {
	const attemptsOfAWrap = 3 // Any more mean a race with another process.
	if attempt > attemptsOfAWrap {
		if err := pause(ctx, 1); err != nil {
			return err
		}
	}
	if err := s.dialect.RequireAutocommit(ctx, s.conn); err != nil {
		return err
	}
	read := func() (err error) {
		r.tick, err = s.reread(ctx, func(Request, *seqrow.Row) {}, r.Request)
		return err
	}
	err := read()
	if _, refusal := r.plan(r.Cursor.row); err == nil && errors.Is(refusal, fault.ErrRegressed) {
		err = s.dialect.RereadIfLagging(ctx, s.conn, read) // A node that lags looks like a row that went back.
	}
	if err != nil {
		return err
	}
	return s.grow(ctx, &r.Cursor.row, *r)
}

// reread stores the latest rows in the requests' cursors, and returns the tick if a request needs it. It creates a derived
// row that is missing, above whatever the cursor claimed before the row was deleted. adjust may change such a row first.
func (s session) reread(ctx context.Context, adjust func(Request, *seqrow.Row), requests ...Request) (tick int64, err error) {
	ids := idsOf(requests)
	derive := s.deriver(ctx)
	rows, err := s.readOrCreate(ctx, ids, func(id seqrow.ID) (seqrow.Row, error) {
		request := requests[slices.Index(ids, id)]
		request.Cursor.wentBack()
		row, err := derive(id)
		if err == nil {
			row.Value = request.Cursor.highest
			adjust(request, &row)
		}
		return row, err
	})
	if err != nil {
		return 0, err
	}
	for _, r := range requests {
		r.Cursor.row, r.Cursor.known = rows[r.Name], true
	}
	return s.tickFor(ctx, requests...)
}

// grow raises the max of a row that has run out, if its format has been widened.
func (s session) grow(ctx context.Context, row *seqrow.Stored, r rule) error {
	grown := change{row.Name, s.columns.Max, row.Max, r.Limits.GrownMax(*row)}
	if r.Wrap || grown.to == grown.from {
		return nil
	}
	if _, err := r.planPastFloor(*row); !errors.Is(err, fault.ErrExhausted) {
		return nil
	}
	row.Max = grown.to
	if s.holdsLocks() {
		return s.write(ctx, grown)
	}
	return s.lift(ctx, grown)
}

// apply runs m and returns the last number that it won, or 0 if it won none.
func (s session) apply(ctx context.Context, r rule, m move, pinned bool) (int64, error) {
	delta := m.skip + m.n
	last, changed, err := s.dialect.Update(ctx, s.conn, s.updateFor(r, m, pinned))
	switch {
	case err != nil || changed != 1:
		return 0, err
	case m.n == 0:
		r.Cursor.wentToFloor(m)
		return 0, nil
	case pinned:
		return m.start + delta, nil
	case last < m.from.lo+delta || last > m.from.hi+delta:
		// A trigger or a proxy hid the new value. The block is claimed, but lost.
		s.valueHidden.Store(true)
		return 0, nil
	}
	return last, nil
}

// updateFor returns the statement of m. It applies only while the row has the settings that the cursor saw.
func (s session) updateFor(r rule, m move, pinned bool) dialect.Update {
	row, start, tick := r.Cursor.row, s.columns.Value, s.dialect.Traits().Tick
	floored := r.TimeFloor && m.n > 0 && tick != ""
	if floored && !pinned {
		// The server reads its own clock, since a statement could wait in a pooler through a failover.
		start = "GREATEST(" + start + ", " + tick + ")"
	}
	u := dialect.Update{Table: s.table, Column: s.columns.Value, Wait: s.lockWait()}
	bind := func(value any) string { return s.dialect.Bind(&u.Args, value) }
	switch {
	case m.n == 0:
		u.NewValue = bind(row.Floor())
	case pinned:
		u.NewValue, m.from = bind(m.start+m.skip+m.n), interval{row.Value, row.Value}
	default:
		u.NewValue = start + " + " + bind(m.skip+m.n)
	}
	u.Row = s.columns.Name + " = " + bind(row.Name)
	u.Guard = start + " BETWEEN " + bind(m.from.lo) + " AND " + bind(m.from.hi) + " AND " + s.hasSettingsOf(row, bind)
	switch {
	case floored && pinned: // The statement expires when the clock passes its start.
		u.Guard += " AND " + tick + " <= " + bind(m.start)
	case floored && time.Since(r.Cursor.leadReported) >= leadReportEvery:
		// A reply tells only the new value. So a claim that would end over a second ahead of the
		// clock is made to fail. The next attempt reads the row and the tick, and reports the lead.
		u.Guard += " AND " + start + " - " + tick + " <= " + bind(ticksPerSecond-m.n)
	}
	return u
}

// hasSettingsOf returns the condition that a row's settings are unchanged. bind writes the values.
func (s session) hasSettingsOf(row seqrow.Stored, bind func(value any) string) string {
	c, sameMax := s.columns, " = "
	if row.Max == math.MaxInt64 {
		sameMax = " >= " // An unsigned column may hold more.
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

// tickFor reads the server's clock, or the plugin's on an engine that has no
// server. It returns 0 unless one of the requests has the time floor.
func (s session) tickFor(ctx context.Context, requests ...Request) (tick int64, err error) {
	if !slices.ContainsFunc(requests, func(r Request) bool { return r.TimeFloor }) {
		return 0, nil
	}
	expression := s.dialect.Traits().Tick
	if expression == "" {
		return s.ownTick(), nil
	}
	// Naming the table makes a router ask the server that has it.
	read := dialect.Read{Selects: []string{"SELECT " + expression + " FROM " + s.table}, Limit: 1}
	found, err := dialect.One(ctx, s.conn, s.dialect.Select(read), nil, &tick)
	if err == nil && !found {
		err = fault.Sequence(fault.ErrNotFound, "*", "%w, as %s is empty; create it with Setup or Define", errNoRow, s.name)
	}
	return tick, err
}

// ownTick reads the plugin's clock, in place of the server's.
func (s *state) ownTick() int64 {
	return s.config.Clock().UnixMicro() - dialect.TickEpoch*ticksPerSecond
}

// MostTogether is the most rows for one ClaimTogether.
const MostTogether = rowsPerStatement

// ClaimTogether claims a block from each of many derived rows, with a few statements on the
// claim pool, and returns the blocks by row. Those count even if it also returns an error.
//
// It leaves out the rows that it cannot serve, or all that exist if one is locked or broken. Claim
// then serves each alone, or says what is wrong with it. So its only errors are those
// that another try would just repeat: a time-out, and Close.
func (t *Table) ClaimTogether(ctx context.Context, requests []Request) (map[string]Block, error) {
	// An attempt takes two round trips, so more attempts than this would cost more than one claim for each row.
	attempts := min(len(requests)/2, 20)
	won := make(map[string]Block, len(requests))
	isServed := func(r Request) bool { return won[r.Name].Origin != nil }
	pool := Table{state: t.state, outlastsTx: requests[0].InTx}
	err := pool.run(ctx, requests[0].Name, func(ctx context.Context, s session) error {
		for attempt := 1; ; attempt++ {
			err := s.claimTogether(ctx, slices.DeleteFunc(slices.Clone(requests), isServed), won)
			class := s.dialect.Classify(err)
			if class != dialect.Tripped && !class.IsLockTimeout() {
				return err
			}
			if class.IsLockTimeout() || attempt >= attempts || pause(ctx, attempt) != nil {
				return nil
			}
		}
	})
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, fault.ErrClosed) {
		return won, err
	}
	return won, nil
}

// claimTogether adds blocks to won. It creates each missing row with its first block
// claimed already, and raises with one UPDATE the others that have room for a block.
func (s session) claimTogether(ctx context.Context, requests []Request, won map[string]Block) error {
	began, firstSize := time.Now(), map[string]int64{}
	tick, err := s.reread(ctx, func(r Request, row *seqrow.Row) {
		delete(firstSize, r.Name)
		m, err := s.ruleFor(r).planPastFloor(seqrow.Stored{Row: *row, Capacity: s.valueCapacity})
		// Only a key makes sure that one INSERT wins, and no INSERT can expire, as a claim under the time floor must.
		if err == nil && s.key != nil && !r.TimeFloor {
			row.Value, firstSize[r.Name] = m.start+m.n, m.n
		}
	}, requests...)
	if err := cmp.Or(err, ctx.Err()); err != nil { // A commit whose wait for a standby was cancelled reports success.
		return err
	}
	// Under the time floor, rows start far enough ahead of the clock for the update to arrive, judged by the reads' time.
	start := tick + min(headStart+time.Since(began).Microseconds(), ticksPerSecond/2)
	var moves []rowMove
	for _, request := range requests {
		r, row := s.ruleFor(request), request.Cursor.row
		r.tick = start
		if size := firstSize[r.Name]; size > 0 && row.Created { // A rival may have created the row instead, with the same value.
			won[r.Name] = r.Cursor.won(row.Value, size)
		} else if m, err := r.planPastFloor(row); err == nil {
			moves = append(moves, rowMove{r, m})
		}
	}
	if len(moves) == 0 {
		return nil
	}
	u := s.updateOfAll(moves)
	if slices.ContainsFunc(moves, func(m rowMove) bool { return m.TimeFloor }) {
		// The statement could wait in a pooler through a failover, so it expires with its head start.
		u.Guard = s.dialect.Traits().Tick + " <= " + s.dialect.Bind(&u.Args, start)
	}
	if _, changed, err := s.dialect.Update(ctx, s.conn, u); err != nil || changed != int64(len(moves)) {
		return err
	}
	for _, m := range moves {
		m.tick = tick // The lead is measured from the clock itself.
		block := m.Cursor.won(m.start+m.n, m.n)
		block.Lead = m.leadOf(m.move)
		won[m.Name] = block
	}
	return nil
}

// rowMove is the move that was planned for one row.
type rowMove struct {
	rule
	move
}

// updateOfAll returns a statement that makes all the moves, or fails with dialect.Tripped if any row has
// changed since it was read. It cannot just skip that row, because MySQL does not say which rows it changed.
func (s session) updateOfAll(moves []rowMove) dialect.Update {
	c := s.columns
	u := dialect.Update{Table: s.tableByKey(), Column: c.Value, Guard: "1 = 1", LockOrder: c.Name, Wait: s.lockWait()}
	bind := func(value any) string { return s.dialect.Bind(&u.Args, value) }
	var names, branches []string
	for _, m := range moves {
		row := m.Cursor.row
		unchanged := c.Name + " = " + bind(row.Name) + " AND " + c.Value + " = " + bind(row.Value) + " AND " + s.hasSettingsOf(row, bind)
		branches = append(branches, "WHEN "+unchanged+" THEN "+bind(m.start+m.n))
		names = append(names, row.Name)
	}
	// A constant condition would fail while the server plans the statement.
	fail := strings.Replace(s.dialect.Traits().Upsert.FailIf, "?", c.Name+" = "+c.Name, 1)
	u.NewValue = "CASE " + strings.Join(branches, " ") + " WHEN " + fail + " THEN " + c.Value + " END"
	u.Row = s.nameIn(&u.Args, names...)
	return u
}
