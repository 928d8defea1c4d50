package gormfill

import (
	"fmt"
	"regexp"
	"time"
)

var defaultsToNow = regexp.MustCompile(`(?i)^\(?(current_timestamp|current_date|localtimestamp|now|curdate)(\(\d?\))?\)?$`)

// stampDates sets the date fields that GORM or the server would set to now, so
// that a number and its record get one instant.
func (c *creation) stampDates(fields []*field) error {
	var now time.Time
	_, saving := c.db.Get("gorm:update_track_time")
	for _, f := range fields {
		if f.inputs.date == nil || !f.inputs.date.stored() {
			continue
		}
		date := f.inputs.date.field
		byGORM := (date.AutoCreateTime > 0 || date.AutoUpdateTime > 0) && c.numbering.records[0].entries == nil
		if !byGORM && !defaultsToNow.MatchString(date.DefaultValue) {
			continue
		}
		if now.IsZero() {
			if now = c.db.NowFunc(); c.numbering.dates.config.Clock != nil {
				now = c.numbering.dates.instant()
			}
			pinned := *c.db.Config
			pinned.NowFunc = func() time.Time { return now }
			c.db.Config = &pinned
		}
		for _, r := range c.numbering.records {
			switch overwritten := byGORM && saving && date.AutoUpdateTime > 0; {
			case !isBlank(r.get(date)) && !overwritten:
			case r.entries != nil:
				r.setEntry(date, now)
			default:
				if err := date.Set(c.db.Statement.Context, r.fields, now); err != nil {
					return fmt.Errorf("seqplugin: %s: setting its date: %w", f.label, err)
				}
			}
		}
	}
	return nil
}
