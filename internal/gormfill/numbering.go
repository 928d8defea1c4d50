package gormfill

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/store"
)

// numbering fills the records of one Create or Assign, and remembers how to undo that.
type numbering struct {
	target  target
	model   *model
	records []record
	dates   dating
	cells   []cell // those that were filled

	// ownsTx says that a failure rolls back the whole transaction. If not, and
	// gapless numbers were taken, savepoint gives them back.
	ownsTx    func() bool
	savepoint *store.Savepoint
}

// cell is one field of one record.
type cell struct {
	record int
	field  *field
	place  *place
	draw   *Draw
	number int64
	origin *counter.Origin
	value  value
	spare  bool // the number was not claimed, and must not be kept
}

// unplaced is a blank field whose counter cannot be told from its record.
type unplaced struct {
	cell
	why error
}

// fill numbers the blank fields: records in order, and each record's fields in
// order. With mayBeStored it returns those that it cannot place, and otherwise fails.
func (n *numbering) fill(fields []*field, mayBeStored bool) (skipped []unplaced, err error) {
	start := len(n.cells)
	cells, draws := n.cells, drawSet{}
	latest := make([]cell, len(fields))
	for i, r := range n.records {
		for j, f := range fields {
			if !isBlank(r.get(f.column)) {
				continue
			}
			c := &latest[j]
			if c.draw == nil || len(f.inputs.all) > 0 { // or else all records are alike
				p, err := f.locateAfter(c.place, r, &n.dates)
				if mayBeStored && errors.Is(err, fault.ErrInvalidTag) {
					skipped = append(skipped, unplaced{cell{record: i, field: f}, err})
					continue
				}
				if err != nil {
					return nil, err
				}
				if p != c.place {
					*c = cell{field: f, place: p, draw: draws.of(f, p)}
				}
			}
			if cells == nil {
				cells = make([]cell, 0, (len(n.records)-i)*len(fields))
			}
			c.record = i
			c.draw.Count++
			cells = append(cells, *c)
		}
	}
	if len(cells) == start {
		return skipped, nil
	}
	if err := n.take(slices.Collect(maps.Values(draws))); err != nil {
		return nil, err
	}
	for i := start; i < len(cells); i++ {
		c := &cells[i]
		if !isBlank(n.records[c.record].get(c.field.column)) {
			return nil, fmt.Errorf("seqplugin: %s: %w: record %d shares this field with an earlier one; pass each record once", c.field.label, gorm.ErrInvalidData, c.record)
		}
		c.number, c.origin = c.draw.Next()
		if err := n.write(c); err != nil {
			return nil, err
		}
		n.cells = cells[:i+1]
	}
	return skipped, nil
}

// write puts the cell's number into its record.
func (n *numbering) write(c *cell) (err error) {
	if c.value, err = c.field.render(c.place, c.number, c.origin); err == nil {
		n.records[c.record].set(c.field.column, c.value)
	}
	return err
}

// drawSet has one draw for each row, by its name.
type drawSet map[string]*Draw

func (s drawSet) of(f *field, p *place) *Draw {
	d := s[p.id.Name]
	if d == nil {
		d = &Draw{Draw: alloc.Draw{ID: p.id}, field: f}
		if f.tag.Text && len(f.inputs.all) > 0 { // or else its Use says it all
			d.Limit = f.limitAt(p, "")
		}
		s[p.id.Name] = d
	}
	d.Dated = d.Dated || f.tag.Text && p.series.Dated()
	return d
}

// take gets the draws' numbers.
func (n *numbering) take(draws []*Draw) error {
	slices.SortFunc(draws, func(a, b *Draw) int { return strings.Compare(a.Name, b.Name) })
	sequences, numbers := n.target.sequences, n.target.filler.numbers
	var cached, inTx []*Draw
	for _, d := range draws {
		if d.field.tag.Gapless || !sequences.Caches() {
			inTx = append(inTx, d)
		} else {
			cached = append(cached, d)
		}
	}
	// The cached ones come first, so that no claim is waited for while a gapless row is locked.
	err := numbers.Take(n.target.ctx(), plainDraws(cached))
	if err != nil && sequences.IsMissing(err) && slices.ContainsFunc(cached, func(d *Draw) bool { return d.field.createsItsRow() }) {
		err = n.creatingRows(cached, false, func() error { return numbers.Take(n.target.ctx(), plainDraws(cached)) })
	}
	if err == nil {
		// A claim that failed may have raised some rows, unless the engine has one writer.
		err = n.creatingRows(inTx, !sequences.Caches(), func() error { return n.takeInTx(inTx) })
	}
	if errors.Is(err, fault.ErrExhausted) {
		i := slices.IndexFunc(draws, func(d *Draw) bool { return strings.Contains(err.Error(), fmt.Sprintf("%q", d.Name)) })
		return fmt.Errorf("%w; %s", err, draws[max(i, 0)].field.howToGoOn())
	}
	return err
}

// creatingRows calls take once the rows that pertable fields make for themselves
// exist. With mayRepeat, it does so again if one that it had seen has gone.
func (n *numbering) creatingRows(draws []*Draw, mayRepeat bool, take func() error) error {
	if len(draws) == 0 {
		return nil
	}
	createsAny := false
	for _, d := range draws {
		if d.field.createsItsRow() {
			createsAny = true
			if err := n.ensureRow(d); err != nil {
				return err
			}
		}
	}
	err := take()
	if createsAny && mayRepeat && n.target.sequences.IsMissing(err) {
		return n.creatingRows(draws, false, take)
	}
	return err
}

// undo gives back the gapless numbers and clears all that was generated, so
// that a retry starts afresh.
func (n *numbering) undo() {
	// This fails only if the whole transaction is lost, which undoes the same.
	if n.savepoint != nil && n.savepoint.RollBack(n.target.ctx()) == nil {
		_ = n.savepoint.Release(n.target.ctx())
	}
	for _, c := range n.cells {
		n.records[c.record].clear(c.field.column)
	}
}

// keep ends a numbering that succeeded.
func (n *numbering) keep() error {
	if n.savepoint == nil {
		return nil
	}
	return n.savepoint.Release(n.target.ctx())
}
