package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

// MostTogether is the most rows for one ClaimTogether.
const MostTogether = rowsPerStatement

// ClaimTogether claims a block from each of many derived rows, with one statement on the
// claim pool, and returns the blocks by row.
//
// It leaves out the rows that it cannot serve, or all if one is locked or broken. Claim
// then serves each alone, or says what is wrong with it. So its only errors are those
// that another try would just repeat: a time-out, and Close.
func (t *Table) ClaimTogether(ctx context.Context, requests []Request) (won map[string]Block, err error) {
	// An attempt takes two round trips, so further ones would soon cost more than a claim for each row.
	attempts := min(len(requests)/2, 20)
	pool := Table{state: t.state, outlastsTx: requests[0].InTx}
	err = pool.run(ctx, requests[0].Name, func(ctx context.Context, s session) (err error) {
		for attempt := 1; ; attempt++ {
			won, err = s.claimTogether(ctx, requests)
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
		return nil, err
	}
	return won, nil
}

// claimTogether reads the rows, and raises those that the claim rule lets give a block.
func (s session) claimTogether(ctx context.Context, requests []Request) (map[string]Block, error) {
	began := time.Now()
	tick, err := s.reread(ctx, requests...)
	if err != nil {
		return nil, err
	}
	// Floored rows start ahead of the clock by enough for the update to arrive, judged by how long the reads took.
	start := tick + min(headStart+time.Since(began).Microseconds(), ticksPerSecond/2)
	var moves []rowMove
	for _, request := range requests {
		r := s.ruleFor(request)
		r.tick = start
		if m, err := r.planPastFloor(r.Cursor.row); err == nil {
			moves = append(moves, rowMove{r, m})
		}
	}
	if len(moves) == 0 {
		return nil, nil
	}
	u := s.updateOfAll(moves)
	if slices.ContainsFunc(moves, func(m rowMove) bool { return m.TimeFloor }) {
		// The statement could wait in a pooler through a failover, so it expires with its head start.
		u.Guard = s.dialect.Traits().Tick + " <= " + s.dialect.Bind(&u.Args, start)
	}
	if _, changed, err := s.dialect.Update(ctx, s.conn, u); err != nil || changed != int64(len(moves)) {
		return nil, err
	}
	won := make(map[string]Block, len(moves))
	for _, m := range moves {
		m.tick = tick // The lead is measured from the clock itself.
		block := m.Cursor.won(m.start+m.n, m.n)
		block.Lead = m.leadOf(m.move)
		won[m.Name] = block
	}
	return won, nil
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
