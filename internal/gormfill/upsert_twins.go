package gormfill

import (
	"slices"

	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// A twin is a stored record that an upsert hits, and that holds the very gapless
// number that was proposed, from another period or scope. Read back, it would pass
// for a new record, and the number would be lost. So a run that meets one is undone,
// and the next proposes a spare to it: a number past those claimed, which is never kept.

// mayMeetTwin is false if a record that c hits ends up in c's counter. Then the
// number is used if the record holds it, whoever put it there.
func (u *upsert) mayMeetTwin(c *cell) bool {
	in := &c.field.inputs
	return u.skips || c.place.period != "" && in.date == nil || slices.ContainsFunc(in.all, func(s *source) bool {
		return !s.stored() || !slices.Contains(u.overwrites, s.field.DBName)
	})
}

func (u *upsert) isTwin(c *cell, found map[int]record) bool {
	stored, ok := found[c.record]
	return ok && c.isIn(stored) && u.mayMeetTwin(c)
}

// hitsTwin returns the condition that a record with a generated number in f hits a
// twin, or nil if none can.
func (g guard) hitsTwin(f *field) clause.Expression {
	if !f.tag.Gapless {
		return nil
	}
	p, name := g.proposal, f.column.DBName
	numberAt := []int{p.positionOf(name)}
	ours, theirs := map[int]probe{}, map[string]bool{}
	for i, cells := range p.generated {
		if !p.mayHit[i] {
			continue
		}
		number, _ := p.probe(i, numberAt, []bool{false}, false)
		if slices.ContainsFunc(cells, func(c *cell) bool { return c.field.column == f.column && g.mayMeetTwin(c) }) {
			ours[i] = number
		} else {
			theirs[number.identity] = true
		}
	}
	same := expr("? = ?", g.stored(name), g.proposed(name))
	switch {
	case len(ours) == 0:
		return nil
	case len(theirs) == 0:
		return same
	}
	// A record that came with its number rightly hits it. Where that equals one of ours, a key tells them apart.
	var isOurs []any
	list := func(columns []string, tuples [][]any) {
		if tuples != nil {
			isOurs = append(isOurs, g.among(columns, tuples))
		}
	}
	var numbers [][]any
	for i := range p.generated {
		if number := ours[i]; number.values != nil && !theirs[number.identity] {
			numbers = append(numbers, number.values)
		}
	}
	list([]string{name}, numbers)
	for _, key := range p.keys {
		var keyed [][]any
		columns := p.withColumnsOf(slices.Clone(key.Columns), f)
		at, none := p.positionsOf(columns), make([]bool, len(columns))
		for _, natural := range key.natural {
			if number, ok := ours[natural.record]; ok && theirs[number.identity] {
				if whole, _ := p.probe(natural.record, at, none, false); whole.values != nil {
					keyed = append(keyed, whole.values)
				}
			}
		}
		list(columns, keyed)
	}
	if isOurs == nil {
		return nil
	}
	return expr("(? AND ?)", same, joined(" OR ", isOurs))
}

// trippedOnTwin reports whether the INSERT failed, perhaps on hitsTwin.
func (u *upsert) trippedOnTwin() bool {
	return u.ledger.savepoint != nil && u.numbering.target.sequences.Dialect().Classify(u.db.Error) == dialect.Tripped
}

// skippedTwin reports whether more records seem to hold a new gapless number than
// were written. An insert that skips what it hits takes no condition.
func (u *upsert) skippedTwin(found map[int]record) bool {
	if u.ledger.savepoint == nil {
		return false
	}
	holders := map[int]bool{}
	for _, c := range u.ledger.cells {
		if u.used(c, found) {
			holders[c.record] = true
		}
	}
	return int64(len(holders)) > u.db.RowsAffected
}

// insertAroundTwins follows a run that may have met one.
func (u *upsert) insertAroundTwins() error {
	l := &u.ledger
	if err := u.undoInsert(); err != nil {
		return err
	}
	found, err := u.lookUp(u.finder(), u.lockOfAHit())
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(l.cells, func(c *cell) bool { return u.isTwin(c, found) }):
		u.proposal.addRepeats(found, u.numbering.records)
		err = u.dealAround(found)
	case l.sparedAll: // a number that needs no spare is in the way
		return u.errCollision(-1)
	default:
		u.spareAll()
	}
	if err != nil {
		return err
	}
	return u.redoInsert()
}

// spareAll gets past a twin that cannot be looked up, such as a record of the same
// batch whose key only the server takes for equal. So no two spares are alike.
func (u *upsert) spareAll() {
	l, highest := &u.ledger, map[string]int64{}
	for _, c := range l.cells {
		highest[c.field.sequence] = max(highest[c.field.sequence], c.number)
	}
	for _, c := range l.cells {
		if u.proposal.mayHit[c.record] {
			highest[c.field.sequence]++
			c.number, c.spare = highest[c.field.sequence], true
		}
	}
	l.sparedAll = true
}
