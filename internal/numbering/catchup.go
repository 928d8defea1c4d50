package numbering

import (
	"database/sql"
	"fmt"
	"slices"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// moveAboveStored moves the row of a plain integer above the highest stored value that is below
// its max, and drops the numbers up to there from memory. A value beyond the max is
// another writer's range, as in a rolling deploy.
func moveAboveStored(t appdb.Target, f *model.Field) error {
	table := t.SequencesOutside()
	id := seqrow.ID{Name: f.Sequence}
	row, err := table.Find(t.Context(), id)
	if err != nil {
		return err
	}
	highest, err := highestBetween(t, f, 1, row.Max-1)
	if err != nil {
		return err
	}
	if err := table.Advance(t.Context(), store.Mark{ID: id, Value: highest}); err != nil {
		return err
	}
	t.App.Allocator.DropUpTo(id.Name, highest)
	return nil
}

// highestBetween returns the highest value from first to last that an integer's column holds, or 0.
func highestBetween(t appdb.Target, f *model.Field, first, last int64) (int64, error) {
	d := t.Dialect()
	column := t.DB.Statement.Quote(f.Column.DBName)
	query := fmt.Sprintf("SELECT MAX(%s) FROM %s WHERE %[1]s BETWEEN %[3]d AND %d", column, t.Table(), first, last)
	var highest sql.NullInt64
	if _, err := dialect.One(t.Context(), t.Conn(), d.Select(dialect.Read{Selects: []string{query}, Limit: 1}), nil, &highest); err != nil {
		return 0, fmt.Errorf("seqplugin: %s: reading the stored numbers: %w; check the database and try again", f.Label, err)
	}
	return highest.Int64, nil
}

// catchesUp reports whether a counter may jump by itself. In any other, one mistyped number would open a gap.
func (c *Call) catchesUp(f *model.Field) bool {
	return f.IsPlainInteger() && !f.Tag.Gapless && !c.Target.App.Allocator.MayWrap(seqrow.ID{Name: f.Sequence})
}

// avoidStored catches up before the insert, where numbers are taken on the spot: there a
// failed insert would take the counter back with it, and so fail for ever.
func (c *Call) avoidStored(d *draw) error {
	t, f := c.Target, d.field
	if !c.catchesUp(f) || !c.isUnique(f) {
		return nil
	}
	first, last := d.Blocks[0].First, d.Blocks[len(d.Blocks)-1].Last
	if stored, _ := highestBetween(t, f, first, last); stored == 0 { // the insert will say what is wrong with the table
		return nil
	}
	if err := moveAboveStored(t, f); err != nil {
		return err
	}
	d.Blocks = nil
	return t.App.Allocator.TakeIn(t.Context(), t.Conn(), []*alloc.Draw{&d.Draw})
}

// isUnique reports whether no two records can share the field's value.
func (c *Call) isUnique(f *model.Field) bool {
	keys, _ := c.uniqueKeys(c.Target)
	return slices.ContainsFunc(keys, func(key dialect.Key) bool {
		return len(key.Columns) == 1 && key.Where == "" && hasColumnOf(key, f)
	})
}
