package numbering

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

// RequireRoom refuses a number that its column is too small for, according to the server's
// catalog. Outside strict mode MySQL would cut it short, and store one value again and again.
func (c *Call) RequireRoom() error {
	// An integer key is not worth a look at the catalog, since its index refuses a repeat.
	if !slices.ContainsFunc(c.Numbers, func(n Number) bool { return n.Field.Tag.Text || !n.Field.Column.PrimaryKey }) {
		return nil
	}
	table, err := c.Target.DescribeOnce()
	if err != nil || c.requireRoomIn(table) == nil {
		return err
	}
	c.Target.Forget() // the column may have been widened since
	if table, err = c.Target.Describe(); err != nil {
		return err
	}
	return c.requireRoomIn(table)
}

func (c *Call) requireRoomIn(table *dialect.Table) error {
	for _, n := range c.Numbers {
		column, _ := table.Column(n.Field.Column.DBName)
		tooLong := column.Length > 0 && utf8.RuneCountInString(n.Value.Text) > column.Length
		if tooLong || column.Capacity > 0 && n.Value.Number > column.Capacity {
			return fmt.Errorf("%w: %s: its column in %s is too small for %q; widen the column",
				fault.ErrExhausted, n.Field.Label, table.Name, n.Value)
		}
	}
	return nil
}
