package format

import (
	"sync/atomic"
	"time"
)

// Day is a calendar date as the number yyyyMMdd, so later days are greater.
type Day int32

// lastYear is the last year that has four digits.
const lastYear = 9999

// DayOf returns the date of t in its own zone.
func DayOf(t time.Time) Day { return dayFrom(t.Date()) }

func dayFrom(year int, month time.Month, dayOfMonth int) Day {
	return Day(year*10000 + int(month)*100 + dayOfMonth)
}

// Year returns the calendar year.
func (d Day) Year() int { return int(d / 10000) }

// Month returns the month.
func (d Day) Month() time.Month { return time.Month(d / 100 % 100) }

func (d Day) dayOfMonth() int { return int(d % 100) }

// Valid reports whether d is a real date in the years 0 to 9999.
func (d Day) Valid() bool {
	if d.Year() > lastYear || d.Month() < time.January || d.Month() > time.December {
		return false
	}
	return 1 <= d.dayOfMonth() && d.dayOfMonth() <= daysIn(d.Year(), d.Month())
}

// FiscalYear returns the calendar year in which d's fiscal year starts, given
// its first month. Years have four digits, so the one before 0 is 9999.
func (d Day) FiscalYear(first time.Month) int {
	if d.Month() < first {
		return (d.Year() + lastYear) % (lastYear + 1)
	}
	return d.Year()
}

// part returns the number that a part of the date prints.
func (d Day) part(kind Kind, firstMonth time.Month) int {
	switch {
	case kind == Month:
		return int(d.Month())
	case kind == DayOfMonth:
		return d.dayOfMonth()
	case kind == Year || firstMonth <= time.January:
		return d.Year()
	case kind == FiscalStart:
		return d.FiscalYear(firstMonth)
	}
	return (d.FiscalYear(firstMonth) + 1) % (lastYear + 1)
}

func daysIn(year int, month time.Month) int {
	return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

// Calendar tells today's date. Reading the wall clock takes as long as printing a whole
// string, so Calendar reads it only once per tick of the cheaper monotonic clock.
type Calendar struct {
	clock    func() time.Time // nil for the system's
	location *time.Location
	start    time.Time
	last     atomic.Uint64 // the latest tick in the high bits, and its Day in the low dayBits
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
	if now.Add(tick).Unix() == now.Unix() { // Midnight could fall within a tick that spans two seconds.
		c.last.Store(ticks<<dayBits | uint64(today))
	}
	return today
}

// printedDate is what a string shows of a date, by kind of part.
type printedDate [DayOfMonth + 1]printedPart

// printedPart is one part of a date. Its width is 0 if the string does not show it.
type printedPart struct{ value, width int }

// yearSteps are the years to try around the likeliest. A fiscal year spans two calendar
// years, and a 29 February that is printed without its year needs a leap year.
var yearSteps = [...]int{0, 1, -1, 2, -2, 3, -3, 4, -4}

// nearest returns a valid date that prints as d. The parts that d lacks come from near,
// as far as the calendar allows.
func (d *printedDate) nearest(near Day, firstMonth time.Month) (Day, bool) {
	baseYear := d.yearNear(near.Year())
	month, months := near.Month(), 12
	if d[Month].width > 0 {
		month, months = time.Month(d[Month].value), 1
	}
	for range months {
		for _, step := range yearSteps {
			year, dayOfMonth := baseYear+step, d[DayOfMonth].value
			if d[DayOfMonth].width == 0 {
				dayOfMonth = min(max(near.dayOfMonth(), 1), daysIn(year, month))
			}
			day := dayFrom(year, month, dayOfMonth)
			if day.Valid() && d.shows(day, firstMonth) {
				return day, true
			}
		}
		month = month%12 + 1
	}
	return 0, false
}

// yearNear returns the printed year, or near if none is printed. A two-digit year gets the
// century nearest to near. The result may be a fiscal year, one off the calendar year.
func (d *printedDate) yearNear(near int) int {
	year := near
	for _, p := range d[Year : FiscalEnd+1] {
		switch p.width {
		case 4:
			return p.value
		case 2:
			earliest := min(max(near-50, 0), lastYear-99)
			year = earliest + (p.value+100-earliest%100)%100
		}
	}
	return year
}

// shows reports whether day prints as d.
func (d *printedDate) shows(day Day, firstMonth time.Month) bool {
	for kind := Year; kind <= DayOfMonth; kind++ {
		p, value := d[kind], day.part(kind, firstMonth)
		if p.width == 2 {
			value %= 100
		}
		if p.width > 0 && value != p.value {
			return false
		}
	}
	return true
}
