package gormfill

import (
	"fmt"
	"maps"
	"slices"

	"github.com/seqplugin/seqplugin/internal/store"
)

// An upsert cannot know which records need a gapless number before it has run.
// So each gets one, and those that went unused are given back. Only a row's last
// numbers can be: if others went unused, the insert is undone and run again with
// the unused ones last.

// redo is what it takes to run the insert again.
type redo struct {
	savepoint *store.Savepoint
	records   []record // as they were before GORM wrote into them
}

// allowRedo returns nil if no record that may hit has a number before another's.
func (u *upsert) allowRedo() (*redo, error) {
	n, needed := u.numbering, false
	mayBeUnused := map[*Draw]bool{}
	for _, c := range n.cells {
		needed = needed || mayBeUnused[c.draw]
		if c.field.tag.Gapless && u.proposal.mayHit[c.record] {
			mayBeUnused[c.draw] = true
		}
	}
	if !needed {
		return nil, nil
	}
	savepoint, err := n.target.sequences.Savepoint(n.target.ctx(), n.target.conn())
	if err != nil {
		return nil, fmt.Errorf("seqplugin: %s: %w; %s", n.model.schema.Name, err, store.RunAgain)
	}
	r := &redo{savepoint: savepoint, records: make([]record, len(n.records))}
	for i, original := range n.records {
		if r.records[i].entries = maps.Clone(original.entries); original.entries == nil {
			r.records[i] = original.clone(n.model.schema)
		}
	}
	return r, nil
}

// used reports whether the cell's number was stored. In doubt it says so, which
// leaves a gap where the opposite would repeat a number.
func (u *upsert) used(c cell, found map[int]record) bool {
	stored, ok := found[c.record]
	if !ok || !u.proposal.mayHit[c.record] {
		return true
	}
	// A record that was hit may hold the same number from another counter.
	for _, key := range u.proposal.generated[c.record] {
		if key.field.soleKey {
			return key.isIn(stored) || c.isIn(stored) && hasColumn(u.updates, c.field.column.DBName)
		}
	}
	return c.isIn(stored) && u.db.RowsAffected > 0 && !slices.ContainsFunc(u.exactScopes(c.field), func(scope *source) bool {
		text, _, _ := scope.text(stored)
		return text != c.place.scopes[slices.Index(c.field.inputs.scopes, scope)]
	})
}

// exactScopes returns the scopes of a gapless field that a record is sure to be
// stored with. The server may respell a text.
func (u *upsert) exactScopes(f *field) []*source {
	return slices.DeleteFunc(slices.Clone(f.inputs.scopes), func(scope *source) bool {
		return !f.tag.Gapless || !scope.stored() || !isIntegerType(scope.typ) || u.proposal.positionOf(scope.field.DBName) < 0
	})
}

// gaplessCells returns the cells of each gapless draw, in the order of their numbers.
func (u *upsert) gaplessCells() map[*Draw][]*cell {
	byDraw := map[*Draw][]*cell{}
	for i, c := range u.numbering.cells {
		if c.field.tag.Gapless {
			byDraw[c.draw] = append(byDraw[c.draw], &u.numbering.cells[i])
		}
	}
	return byDraw
}

// surplus returns the gapless numbers that went unused, if they are the last of their rows.
func (u *upsert) surplus(found map[int]record) (surplus []store.Surplus, atTheEnd bool) {
	for draw, cells := range u.gaplessCells() {
		first := slices.IndexFunc(cells, func(c *cell) bool { return !u.used(*c, found) })
		if first < 0 {
			continue
		}
		if slices.ContainsFunc(cells[first:], func(c *cell) bool { return u.used(*c, found) }) {
			return nil, false
		}
		surplus = append(surplus, store.Surplus{Name: draw.Name, First: cells[first].number, Last: cells[len(cells)-1].number})
	}
	return surplus, true
}

func (u *upsert) insertAgain(found map[int]record) error {
	n, stmt, redo := u.numbering, u.db.Statement, u.redo
	if redo == nil || redo.savepoint == nil || u.refilled() {
		return fmt.Errorf("seqplugin: %s: the records that the upsert hits keep changing, so a gapless number would be lost; %s", n.model.schema.Name, store.RunAgain)
	}
	u.redo = nil
	if err := redo.savepoint.RollBack(n.target.ctx()); err != nil {
		return err
	}
	for i, before := range redo.records {
		if r := n.records[i]; r.entries != nil {
			clear(r.entries)
			maps.Copy(r.entries, before.entries)
			continue
		}
		for _, column := range slices.Concat(n.model.schema.FieldsWithDefaultDBValue, u.readBack()) {
			n.records[i].copyFrom(before, column)
		}
	}
	if err := u.putUnusedLast(found); err != nil {
		return err
	}
	private := stmt.Schema
	stmt.Schema = n.model.schema
	u.restoreClause()
	if err := u.propose(); err != nil {
		return err
	}
	stmt.Schema, stmt.Vars = private, nil
	stmt.SQL.Reset()
	u.db.Callback().Create().Get(insertCallback)(u.db)
	return u.settle()
}

func (u *upsert) putUnusedLast(found map[int]record) error {
	var moves []func()
	for _, cells := range u.gaplessCells() {
		var used, unused []cell
		for _, c := range cells {
			if u.used(*c, found) {
				used = append(used, *c)
			} else {
				unused = append(unused, *c)
			}
		}
		for i, moved := range append(used, unused...) {
			moved.number, moved.origin = cells[i].number, cells[i].origin
			moves = append(moves, func() { *cells[i] = moved }) // not yet: used looks at the other cells
		}
	}
	for _, move := range moves {
		move()
	}
	for i := range u.numbering.cells {
		if err := u.numbering.write(&u.numbering.cells[i]); err != nil {
			return err
		}
	}
	return nil
}
