package format

import (
	"sync/atomic"
	"time"
)

// Day is a calendar date as the number yyyyMMdd, so later days are greater.
type Day int32

// DayOf returns the date of t in its own zone.
func DayOf(t time.Time) Day {
	y, m, d := t.Date()
	return Day(y*10000 + int(m)*100 + d)
}

// Calendar tells today's date. It reads the clock each time, but works the date
// out only once a second.
type Calendar struct {
	Now      func() time.Time
	Location *time.Location
	last     atomic.Pointer[reading]
}

type reading struct {
	second int64
	day    Day
}

// Today returns the date that the clock shows in the calendar's zone.
func (c *Calendar) Today() Day {
	now, last := c.Now(), c.last.Load()
	if last == nil || last.second != now.Unix() {
		last = &reading{now.Unix(), DayOf(now.In(c.Location))}
		c.last.Store(last)
	}
	return last.day
}
