package apptest

import (
	"sync/atomic"
	"time"
)

// Christmas is where a test's clock starts.
var Christmas = time.Date(2026, 12, 25, 12, 0, 0, 0, time.UTC)

// Clock is a clock that stands still until it is set.
type Clock struct{ now atomic.Pointer[time.Time] }

// Set moves the clock.
func (c *Clock) Set(now time.Time) { c.now.Store(&now) }

// Now returns the time that was set last.
func (c *Clock) Now() time.Time { return *c.now.Load() }

// NewClock returns a clock at Christmas.
func NewClock() *Clock {
	c := &Clock{}
	c.Set(Christmas)
	return c
}
