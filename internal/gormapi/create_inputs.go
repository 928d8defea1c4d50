package gormapi

import (
	"fmt"
	"slices"
	"time"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/record"
)

// refuseOmittedInputs refuses to number a record by a scope, a date or another input that
// the insert leaves out. The stored record would belong to another counter than its number.
func (c *creation) refuseOmittedInputs(fields []*model.Field) error {
	if len(c.db.Statement.Omits) == 0 {
		return nil
	}
	chosen, _ := c.db.Statement.SelectAndOmitColumns(false, false)
	for _, f := range fields {
		for _, input := range f.InputColumns() {
			if selected, named := chosen[input.DBName]; selected || !named {
				continue
			}
			stored, _ := record.SQLText(input.DefaultValueInterface)
			differs := func(r record.Record) bool {
				if !r.IsBlank(f.Column) || r.IsBlank(input) {
					return false
				}
				held, _ := record.SQLText(r.Get(input).Interface())
				return held != stored
			}
			if slices.ContainsFunc(c.call.Records, differs) {
				return fault.Tag(f.Label, fmt.Errorf("it depends on %s, which is set but which Omit leaves out; store that field too", input.Name))
			}
		}
	}
	return nil
}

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
