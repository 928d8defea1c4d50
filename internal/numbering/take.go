package numbering

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/reconcile"
)

// draw is the numbers that the call takes from one row.
type draw struct {
	alloc.Draw
	field  *model.Field // the first that it feeds
	unsure bool         // records may hold its numbers
}

// span returns the lowest and the highest of the numbers that were drawn.
func (d *draw) span() (lowest, highest int64) {
	lowest = d.Blocks[0].First
	for _, b := range d.Blocks {
		lowest, highest = min(lowest, b.First), max(highest, b.Last)
	}
	return lowest, highest
}

// origin describes the row as the draw's latest claim found it.
func (d *draw) origin() *counter.Origin { return d.Blocks[len(d.Blocks)-1].Origin }

// draws has one draw for each row, by its name.
type draws map[string]*draw

// at returns the draw for a place of f.
func (all draws) at(f *model.Field, p *model.Place) *draw {
	d := all[p.ID.Name]
	if d == nil {
		d = &draw{Draw: alloc.Draw{ID: p.ID}, field: f}
		if f.Tag.Text && f.HasInputs() { // or else the field's Use says it all
			d.Limit = f.LimitAt(p, "")
		}
		all[p.ID.Name] = d
	}
	if f.Tag.Text && p.Series.Dated() {
		d.Dated = true
	}
	return d
}

// take gets the draws' numbers. The cached ones come first, so that no claim is
// waited for while a gapless row is locked.
func (c *Call) take(all draws) error {
	var cached, inTransaction []*alloc.Draw
	for _, d := range all {
		if c.claimsInTransaction(d.field) {
			inTransaction = append(inTransaction, &d.Draw)
		} else {
			d.InTx = c.Target.InTransaction()
			cached = append(cached, &d.Draw)
		}
	}
	slices.SortFunc(cached, byName)
	slices.SortFunc(inTransaction, byName)

	err := c.takeCached(all, cached)
	if err == nil {
		err = c.takeInTransaction(all, inTransaction)
	}
	if errors.Is(err, fault.ErrExhausted) {
		return fmt.Errorf("%w; %s", err, all.fieldOf(err).HowToGoOn())
	}
	return err
}

// claimsInTransaction reports whether the field's numbers are claimed on the statement's own connection.
func (c *Call) claimsInTransaction(f *model.Field) bool {
	return f.Tag.Gapless || !c.Target.Sequences.Caches()
}

func byName(a, b *alloc.Draw) int { return strings.Compare(a.Name, b.Name) }

// fieldOf returns the field whose row err is about, or else that of the first row.
func (all draws) fieldOf(err error) *model.Field {
	row, _ := fault.RowOf(err)
	if d := all[row]; d != nil {
		return d.field
	}
	var first *draw
	for _, d := range all {
		if first == nil || d.Name < first.Name {
			first = d
		}
	}
	return first.field
}

// takeCached takes numbers from memory, which is refilled on the claim pool.
func (c *Call) takeCached(all draws, list []*alloc.Draw) error {
	allocator, ctx := c.Target.App.Allocator, c.Target.Context()
	err := allocator.Take(ctx, list)
	if !c.mayMendByCreating(all, list, err) {
		return err
	}
	if err := c.createRows(all, list); err != nil {
		return err
	}
	return allocator.Take(ctx, list)
}

// takeInTransaction takes numbers on the statement's own connection.
func (c *Call) takeInTransaction(all draws, list []*alloc.Draw) error {
	if len(list) == 0 {
		return nil
	}
	err := c.createRowsAndClaim(all, list)
	// A row that was seen earlier has gone. The failed claim may have raised other
	// rows, unless the engine has one writer.
	if !c.Target.Sequences.Caches() && c.mayMendByCreating(all, list, err) {
		err = c.createRowsAndClaim(all, list)
	}
	return err
}

func (c *Call) createRowsAndClaim(all draws, list []*alloc.Draw) error {
	if err := c.createRows(all, list); err != nil {
		return err
	}
	gapless := slices.IndexFunc(list, func(d *alloc.Draw) bool { return all[d.Name].field.Tag.Gapless })
	if gapless >= 0 && c.savepoint == nil {
		row := list[gapless].Name
		if err := c.beginGapless(all[row].field.Label, row); err != nil {
			return err
		}
	}
	return c.Target.App.Allocator.TakeIn(c.Target.Context(), c.Target.Conn(), list)
}

// mayMendByCreating reports whether err is about a missing row, and some field makes its own.
func (c *Call) mayMendByCreating(all draws, list []*alloc.Draw, err error) bool {
	if err == nil || !c.Target.Sequences.IsMissing(err) {
		return false
	}
	return slices.ContainsFunc(list, func(d *alloc.Draw) bool { return all[d.Name].field.CreatesItsRow() })
}

// createRows makes sure that the rows exist which pertable fields make for themselves.
func (c *Call) createRows(all draws, list []*alloc.Draw) error {
	for _, d := range list {
		f := all[d.Name].field
		if !f.CreatesItsRow() {
			continue
		}
		if err := reconcile.EnsureRow(c.Target, c.Model, f, c.InAppTransaction()); err != nil {
			return err
		}
	}
	return nil
}
