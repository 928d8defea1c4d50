package survey

import (
	"database/sql"
	"fmt"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// CatchUp moves the row of a plain integer above the highest stored value that is below
// its max, and drops the numbers up to there from memory. A value beyond the max is
// another writer's range, as in a rolling deploy.
func CatchUp(t appdb.Target, f *model.Field) error {
	table := t.SequencesOutside()
	id := seqrow.ID{Name: f.Sequence}
	row, err := table.Find(t.Context(), id)
	if err != nil {
		return err
	}
	highest, err := HighestBetween(t, f, 1, row.Max-1)
	if err != nil {
		return err
	}
	if err := table.Advance(t.Context(), store.Mark{ID: id, Value: highest}); err != nil {
		return err
	}
	t.App.Allocator.DropUpTo(id.Name, highest)
	return nil
}

// HighestBetween returns the highest value from first to last that an integer's column holds, or 0.
func HighestBetween(t appdb.Target, f *model.Field, first, last int64) (int64, error) {
	d := t.Dialect()
	column := t.DB.Statement.Quote(f.Column.DBName)
	query := fmt.Sprintf("SELECT MAX(%s) FROM %s WHERE %[1]s BETWEEN %[3]d AND %d", column, t.Table(), first, last)
	var highest sql.NullInt64
	if _, err := dialect.One(t.Context(), t.Conn(), d.Select(dialect.Read{Selects: []string{query}, Limit: 1}), nil, &highest); err != nil {
		return 0, fmt.Errorf("seqplugin: %s: reading the stored numbers: %w; check the database and try again", f.Label, err)
	}
	return highest.Int64, nil
}
