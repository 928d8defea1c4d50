package format

import (
	"sync/atomic"
	"time"
)

// Calendar tells today's date. The wall clock costs as much as all the rest of a
// string, so it is read once per tick of the cheaper monotonic clock.
type Calendar struct {
	clock    func() time.Time // nil for the system's
	location *time.Location
	start    time.Time
	last     atomic.Uint64 // a tick, and its Day in the low bits
}

const (
	tick    = time.Millisecond
	dayBits = 27
)

// NewCalendar returns a calendar for a zone. clock may be nil.
func NewCalendar(clock func() time.Time, location *time.Location) *Calendar {
	return &Calendar{clock: clock, location: location, start: time.Now().Add(-tick)}
}

// Today returns the date that the clock shows.
func (c *Calendar) Today() Day {
	if c.clock != nil {
		return DayOf(c.clock().In(c.location))
	}
	ticks := uint64(time.Since(c.start) / tick)
	if last := c.last.Load(); last>>dayBits == ticks {
		return Day(last % (1 << dayBits))
	}
	now := time.Now()
	today := DayOf(now.In(c.location))
	if now.Add(tick).Unix() == now.Unix() { // or else midnight could fall within this tick
		c.last.Store(ticks<<dayBits | uint64(today))
	}
	return today
}
