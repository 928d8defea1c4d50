package format

import "time"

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

// DayOfMonth returns the day of the month.
func (d Day) DayOfMonth() int { return int(d % 100) }

// Valid reports whether d is a real date in the years 0 to 9999.
func (d Day) Valid() bool {
	if d.Year() > lastYear || d.Month() < time.January || d.Month() > time.December {
		return false
	}
	return 1 <= d.DayOfMonth() && d.DayOfMonth() <= daysIn(d.Year(), d.Month())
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
		return d.DayOfMonth()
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
