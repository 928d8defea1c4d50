package store

import (
	"context"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

// headStart is how far ahead of the clock a pinned move starts, for its statement to arrive in time.
const headStart = TicksPerSecond / 10

// tick reads the server's clock, or the plugin's on an engine that has no server.
func (s session) tick(ctx context.Context) (tick int64, err error) {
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

// ownTick reads the plugin's clock.
func (s *state) ownTick() int64 {
	return s.config.Clock().UnixMicro() - dialect.TickEpoch*TicksPerSecond
}

// tickIf is tick for a claim on many rows, which needs it only if one of them has the floor.
func (s session) tickIf(ctx context.Context, needed bool) (int64, error) {
	if !needed {
		return 0, nil
	}
	return s.tick(ctx)
}

// lifted returns the statement for m under the time floor. The server reads its own clock,
// since a tick that was read earlier could wait in a pooler through a failover.
//
// A reply tells only the new value. So a claim that would end more than a second ahead of
// the clock fails its guard, which makes the cursor read the row and the tick, and report the lead.
func (s session) lifted(c *Cursor, m Move) assignment {
	tick := s.dialect.Traits().Tick
	start := "GREATEST(" + s.columns.Value + ", " + tick + ")"
	a := assignment{prefix: start + " + ", n: m.N, subject: start, from: m.From}
	if c.LeadIsDue() {
		a.bounded, a.bound = start+" - "+tick, TicksPerSecond-m.N
	}
	return a
}

// liftedPinned is lifted for a move that needs no reply. It applies only while the
// server's clock has not passed its start, so it too can wait through a failover.
func (s session) liftedPinned(c *Cursor, m Move) assignment {
	return assignment{
		n: m.Start + m.N, subject: s.columns.Value, from: Only(c.Row().Value),
		bounded: s.dialect.Traits().Tick, bound: m.Start,
	}
}
