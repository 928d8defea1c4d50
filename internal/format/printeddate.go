package format

import "time"

// printedDate is what a string shows of a date, by kind of part.
type printedDate [DayOfMonth + 1]printedPart

// printedPart has no width if the string does not show it.
type printedPart struct{ value, width int }

// yearSteps reaches the other calendar year of a fiscal year, and a leap year
// for a 29 February that is printed without its year.
var yearSteps = [...]int{0, 1, -1, 2, -2, 3, -3, 4, -4}

// nearest returns a valid date that shows these parts, and otherwise keeps as
// much of near as it can.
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
				dayOfMonth = min(max(near.DayOfMonth(), 1), daysIn(year, month))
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

// yearNear returns the printed year, with the century nearest to near if it has
// none. It may be a fiscal year, and so one off.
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
