package store

import (
	"time"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// A claim under the time floor starts from the row's value or from the tick, whichever is
// higher. The tick is the clock, in microseconds since 2026. If a failover or a restore moves
// the row back, the tick lifts it past the numbers that were lost, unless they were ahead of it.

// TicksPerSecond is the rate of the clock.
const TicksPerSecond = int64(time.Second / time.Microsecond)

// TimeFloorMax is the least max of a row under the time floor. The tick reaches it in 2311.
const TimeFloorMax = 1<<53 - 1

// checkTimeFloor refuses a row that the clock would outgrow.
func checkTimeFloor(r seqrow.Stored) error {
	switch {
	case r.Capacity < TimeFloorMax:
		return fault.Sequence(fault.ErrInvalidSequence, r.Name,
			"has a time floor, but its value column holds at most %d; make the value and max columns bigints", r.Capacity)
	case r.Max < TimeFloorMax:
		return fault.Sequence(fault.ErrInvalidSequence, r.Name,
			"has a time floor, but ends at %d; raise its max to %d with Extend", r.Max, TimeFloorMax)
	}
	return nil
}

// LeadOf returns how far ahead of the tick m ends, if that is more than a second, and otherwise 0.
// It must agree with the guard of the floored statement, which would otherwise fail for ever.
func (r Rule) LeadOf(m Move) time.Duration {
	const longest = 100 * 365 * 24 * 3600 * TicksPerSecond // keeps the Duration from overflowing
	lead := m.Start + m.N - r.Tick
	if !r.TimeFloor || lead <= TicksPerSecond {
		return 0
	}
	return time.Duration(min(lead, longest)) * time.Microsecond
}
