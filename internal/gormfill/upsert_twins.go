package gormfill

import (
	"slices"

	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// A twin is a stored record that an upsert hits, and that holds the very gapless
// number that was proposed, from another period or scope. Read back, it would pass
// for a new record, and the number would be lost. So a run that meets one is undone,
// and the next proposes spares: numbers past those claimed, which are never kept.

// maxSpareRuns tells twins, which spares soon get past, from a sequence that is behind.
const maxSpareRuns = 8

// hitsTwin returns the condition that a record with a generated number in f hits a
// twin, or nil if none can.
func (g guard) hitsTwin(f *field) clause.Expression {
	p, name := g.proposal, f.column.DBName
	ours, theirs := map[int]probe{}, map[string]bool{}
	for i, cells := range p.generated {
		if !f.tag.Gapless || !p.mayHit[i] {
			continue
		}
		number, _ := p.probe(i, []int{p.positionOf(name)}, []bool{false}, false)
		if slices.ContainsFunc(cells, func(c *cell) bool { return c.field.column == f.column }) {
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
		for _, natural := range key.natural {
			if number := ours[natural.record]; number.values != nil && theirs[number.identity] {
				keyed = append(keyed, slices.Concat(number.values, natural.values))
			}
		}
		list(slices.Concat([]string{name}, key.Columns), keyed)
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
	holders := map[int]bool{}
	for _, c := range u.ledger.cells {
		if u.used(c, found) {
			holders[c.record] = true
		}
	}
	return u.ledger.savepoint != nil && int64(len(holders)) > u.db.RowsAffected
}

func (u *upsert) insertWithSpares() error {
	l := &u.ledger
	if l.spareRuns++; l.spareRuns > maxSpareRuns {
		return u.errCollision(-1)
	}
	for _, c := range l.cells {
		if u.proposal.mayHit[c.record] {
			l.giveSpare(c)
		}
	}
	return u.insertAgain()
}

func (l *ledger) giveSpare(c *cell) {
	l.highest[c.field.sequence]++
	c.number, c.spare = l.highest[c.field.sequence], true
}
