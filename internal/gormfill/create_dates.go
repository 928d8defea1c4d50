package gormfill

import (
	"fmt"
	"time"

	"github.com/seqplugin/seqplugin/internal/model"
)

// stampDates sets the date fields that GORM or the server would set to now, so
// that a number and its record get one instant.
func (c *creation) stampDates(fields []*model.Field) error {
	var now time.Time
	for _, f := range fields {
		date := f.DateColumn()
		if date == nil {
			continue
		}
		tracked := date.AutoCreateTime > 0 || date.AutoUpdateTime > 0
		byGORM := tracked && !c.call.Records[0].IsMap()
		if !byGORM && !model.DefaultsToNow(date) {
			continue
		}
		if now.IsZero() {
			now = c.call.Locator.Stamp()
			c.insert.pinNow(now)
		}
		_, saving := c.db.Get("gorm:update_track_time")
		overwritten := byGORM && saving && date.AutoUpdateTime > 0
		for _, r := range c.call.Records {
			if !overwritten && !r.IsBlank(date) {
				continue
			}
			if err := r.SetTime(c.db.Statement.Context, date, now); err != nil {
				return fmt.Errorf("seqplugin: %s: setting its date: %w", f.Label, err)
			}
		}
	}
	return nil
}
