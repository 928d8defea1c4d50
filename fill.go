package seqplugin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/store"
)

// filler numbers the rows of one Create or Assign, and remembers how to undo that.
type filler struct {
	plugin *Plugin
	db     *gorm.DB
	table  *store.Table
	rows   []row
	today  format.Day // read once, so a batch that crosses midnight keeps one date

	generated []cell
	// ownsTx says that a failure rolls back the whole transaction. If not, and
	// gapless numbers were taken, savepoint gives them back.
	ownsTx    func() bool
	savepoint *store.Savepoint
}

// cell is one field of one row that gets a generated value.
type cell struct {
	row   int
	field *field
	day   format.Day
	draw  *draw
	value value
}

// draw is the numbers that one statement takes from one row of the sequence table.
type draw struct {
	id      store.ID
	field   *field // the first that it feeds
	scope   string
	dated   bool
	count   int64
	numbers []counter.Block
}

func (d *draw) next() (int64, *counter.Origin) {
	b := d.numbers[0]
	if d.numbers[0].First++; b.First == b.Last {
		d.numbers = d.numbers[1:]
	}
	return b.First, b.Origin
}

// fill numbers the unset fields: rows in order, and each row's fields in order.
func (f *filler) fill(fields []*field) error {
	start := len(f.generated)
	cells, draws, err := f.unsetCells(fields)
	if err != nil || len(cells) == start {
		return err
	}
	if err := f.take(draws); err != nil {
		return err
	}
	for i := start; i < len(cells); i++ {
		c := &cells[i]
		n, origin := c.draw.next()
		if c.value, err = c.field.render(n, origin, c.day, c.draw.scope); err != nil {
			return err
		}
		r := f.rows[c.row]
		if isSet(r.get(c.field.column)) {
			return fmt.Errorf("seqplugin: %s: %w: row %d shares this field with an earlier row; pass each record once", c.field.label, gorm.ErrInvalidData, c.row)
		}
		r.set(c.field.column, c.value)
		f.generated = cells[:i+1]
	}
	return nil
}

// unsetCells returns f.generated with the cells to fill appended, and the draws
// that those need in name order.
func (f *filler) unsetCells(fields []*field) (cells []cell, sorted []*draw, err error) {
	cells = f.generated
	draws, latest := map[string]*draw{}, make([]cell, len(fields))
	for i, r := range f.rows {
		for j, field := range fields {
			if isSet(r.get(field.column)) {
				continue
			}
			if cells == nil {
				cells = make([]cell, 0, (len(f.rows)-i)*len(fields))
			}
			c := &latest[j]
			if c.draw == nil || field.date != nil || field.scope != nil { // or else all rows are alike
				if *c, err = f.locate(r, field, draws); err != nil {
					return nil, nil, err
				}
			}
			c.row = i
			c.draw.count++
			cells = append(cells, *c)
		}
	}
	return cells, slices.SortedFunc(maps.Values(draws), func(a, b *draw) int { return strings.Compare(a.id.Name, b.id.Name) }), nil
}

// locate works out a field's date and scope, and so the draw that counts for it.
func (f *filler) locate(r row, field *field, draws map[string]*draw) (c cell, err error) {
	c = cell{field: field, day: f.today}
	if field.date != nil {
		date, err := timeOf(r.get(field.date))
		if err != nil {
			return c, fmt.Errorf("seqplugin: %s: its date %s %w", field.label, field.date.Name, err)
		}
		if !date.IsZero() {
			if date = date.In(f.plugin.config.location); date.Year() < 0 || date.Year() > 9999 {
				return c, fmt.Errorf("seqplugin: %s: its date %s is in the year %d; pass one up to 9999", field.label, field.date.Name, date.Year())
			}
			c.day = format.DayOf(date)
		}
	}
	var scope string
	if field.scope != nil {
		if scope, err = scopeOf(r.get(field.scope), field.scope); err != nil {
			return c, fmt.Errorf("seqplugin: %s: its scope %s %w", field.label, field.scope.Name, err)
		}
	}
	id := store.ID{Name: field.sequence}
	if field.derived() {
		id = store.ID{Name: RowName(field.sequence, scope, field.reset.of(c.day)), Base: field.sequence}
	}
	if c.draw = draws[id.Name]; c.draw == nil {
		c.draw = &draw{id: id, field: field, scope: scope}
		draws[id.Name] = c.draw
	}
	c.draw.dated = c.draw.dated || field.text && field.dated()
	return c, nil
}

// take gets the draws' numbers. The cached ones come first, so that no claim is
// waited for while a gapless row is locked.
func (f *filler) take(draws []*draw) (err error) {
	var inTx []*draw
	for _, d := range draws {
		switch ctx := f.db.Statement.Context; {
		case d.field.gapless || f.table.SQLite():
			inTx = append(inTx, d)
		case d.dated:
			d.numbers, err = f.plugin.takeDated(ctx, d.id, d.count)
		default:
			d.numbers, err = f.plugin.take(ctx, d.id, d.count)
		}
		if err != nil {
			return err
		}
	}
	return f.takeInTx(inTx)
}

// undo gives back the gapless numbers and clears all that was generated, so
// that a retry starts afresh.
func (f *filler) undo() {
	if f.savepoint != nil {
		f.table.RollBack(f.db.Statement.Context, f.savepoint)
	}
	for _, c := range f.generated {
		f.rows[c.row].clear(c.field.column)
	}
}
