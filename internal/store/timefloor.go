package store

import (
	"context"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

// A claim under the time floor starts from the row's value or from the tick, whichever is
// higher. The tick is the clock, in microseconds since 2026. If a failover or a restore moves
// the row back, the tick lifts it past the numbers that were lost, unless they were ahead of it.

// TimeFloorMax is the least max of a row under the time floor. The tick reaches it in 2311.
const TimeFloorMax = 1<<53 - 1

const (
	ticksPerSecond = int64(time.Second / time.Microsecond)
	// leadReportEvery is how long a row that is ahead of the clock is claimed without a look at its lead.
	leadReportEvery = time.Minute
	// headStart is how far ahead of the clock a pinned move starts, for its statement to arrive in time.
	headStart = ticksPerSecond / 10
)

// checkTimeFloor refuses a row that the clock would outgrow.
func (r storedRow) checkTimeFloor() error {
	switch {
	case r.capacity < TimeFloorMax:
		return fault.Sequence(fault.ErrInvalidSequence, r.Name,
			"has a time floor, but its value column holds at most %d; make the value and max columns bigints", r.capacity)
	case r.Max < TimeFloorMax:
		return fault.Sequence(fault.ErrInvalidSequence, r.Name,
			"has a time floor, but ends at %d; raise its max to %d with Extend", r.Max, TimeFloorMax)
	}
	return nil
}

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
	return s.config.Clock().UnixMicro() - dialect.TickEpoch*ticksPerSecond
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
func (s session) lifted(c *Cursor, m move) assignment {
	tick := s.dialect.Traits().Tick
	start := "GREATEST(" + s.columns.Value + ", " + tick + ")"
	a := assignment{prefix: start + " + ", n: m.n, subject: start, from: m.from}
	if time.Since(c.leadReported) >= leadReportEvery {
		a.bounded, a.bound = start+" - "+tick, ticksPerSecond-m.n
	}
	return a
}

// liftedPinned is lifted for a move that needs no reply. It applies only while the
// server's clock has not passed its start, so it too can wait through a failover.
func (s session) liftedPinned(c *Cursor, m move) assignment {
	return assignment{
		n: m.start + m.n, subject: s.columns.Value, from: only(c.row.Value),
		bounded: s.dialect.Traits().Tick, bound: m.start,
	}
}

// leadOf returns how far ahead of the tick m ends, if that is more than a second, and otherwise 0.
func (r rule) leadOf(m move) time.Duration {
	const longest = 100 * 365 * 24 * 3600 * ticksPerSecond // keeps the Duration from overflowing
	lead := m.start + m.n - max(r.tick, 0)
	if !r.timeFloor || lead <= ticksPerSecond {
		return 0
	}
	return time.Duration(min(lead, longest)) * time.Microsecond
}
