package gormfill

import (
	"context"
	"fmt"
	"slices"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/store"
)

// ledger accounts for the gapless numbers of an upsert, which cannot know which
// records need one before it has run. So each gets one, and the unused are given
// back. Only a row's last numbers can be: if others went unused, the insert is
// undone and run again with the numbers dealt anew.
type ledger struct {
	cells   []*cell          // in the order in which they were dealt
	claimed map[*Draw][]cell // in the order of their numbers
	highest map[string]int64 // claimed or spare, by sequence: a twin may be of the same batch

	savepoint         *store.Savepoint // nil if every number is sure to be used
	restore           func()           // puts the records back as they were sent
	reruns, spareRuns int
}

// openLedger runs before the INSERT.
func (u *upsert) openLedger() (err error) {
	n, l := u.numbering, &u.ledger
	l.claimed, l.highest = map[*Draw][]cell{}, map[string]int64{}
	mayBeUnused, mayLeaveHole := map[*Draw]bool{}, false
	for i, c := range n.cells {
		if c.field.tag.Gapless {
			l.cells, l.claimed[c.draw] = append(l.cells, &n.cells[i]), append(l.claimed[c.draw], c)
			l.highest[c.field.sequence] = max(l.highest[c.field.sequence], c.number)
			mayLeaveHole = mayLeaveHole || mayBeUnused[c.draw]
			if u.proposal.mayHit[c.record] {
				mayBeUnused[c.draw] = true
			}
		}
	}
	if len(mayBeUnused) == 0 {
		return nil
	}
	if l.savepoint, err = n.target.sequences.Savepoint(n.target.ctx(), n.target.conn()); err != nil {
		return fmt.Errorf("seqplugin: %s: %w; %s", n.model.schema.Name, err, store.RunAgain)
	}
	l.restore = snapshot(n.model.schema, u.db.Statement.ReflectValue, n.records)
	found, err := u.lookFirst(mayLeaveHole)
	if err != nil || len(found) == 0 {
		return err
	}
	l.deal(func(c *cell) bool {
		stored, ok := found[c.record]
		return !ok || isBlank(stored.get(c.field.column))
	})
	for _, c := range l.cells {
		if stored, ok := found[c.record]; ok && n.write(c) == nil && c.isIn(stored) {
			l.giveSpare(c)
		}
	}
	return u.proposeAgain()
}

// lookFirst returns records that will probably be hit, where finding that out
// from the insert would do harm or cannot be done.
func (u *upsert) lookFirst(mayLeaveHole bool) (map[int]record, error) {
	t, finder, wanted, found := u.numbering.target, u.finder(), map[int]bool{}, map[int]record{}
	for _, c := range u.ledger.cells {
		wanted[c.record] = true
	}
	look := func() error { return finder.byNaturalKeys(wanted, found, dialect.NoLock, false) }
	if u.skips && !u.counts { // skippedTwin would be blind
		return found, look()
	}
	if !mayLeaveHole || !t.sequences.Dialect().Traits().UndoLocksGaps {
		return nil, nil
	}
	table, err := t.describe()
	if err != nil || table == nil {
		return nil, err
	}
	// On the claim pool a read locks nothing and fixes no snapshot. If it fails, a second run makes up for it.
	_ = t.sequences.OnPool(t.ctx(), "", func(ctx context.Context, conn dialect.Conn) error {
		finder.ctx, finder.conn, finder.table = ctx, conn, table.Name
		_ = look() // an error would be retried
		return nil
	})
	return found, nil
}

// deal gives each row's first numbers to the cells that use one, and the surplus
// to the others unless they have a spare. It reports whether any of the former got a new number.
func (l *ledger) deal(uses func(*cell) bool) (surplus []store.Surplus, changed bool) {
	dealt := map[*Draw]int{}
	giveNext := func(c *cell) {
		next := l.claimed[c.draw][dealt[c.draw]]
		c.number, c.origin, c.spare = next.number, next.origin, false
		dealt[c.draw]++
	}
	var used, unused []*cell
	for _, c := range l.cells {
		if had := c.number; uses(c) {
			giveNext(c)
			used, changed = append(used, c), changed || c.number != had
		} else {
			unused = append(unused, c)
		}
	}
	for draw, claimed := range l.claimed {
		if rest := claimed[dealt[draw]:]; len(rest) > 0 {
			surplus = append(surplus, store.Surplus{Name: draw.Name, First: rest[0].number, Last: rest[len(rest)-1].number})
		}
	}
	for _, c := range unused {
		if !c.spare {
			giveNext(c)
		}
	}
	l.cells = slices.Concat(used, unused)
	return surplus, changed
}

// used reports whether the cell's number was stored. In doubt it says so, which
// leaves a gap where the opposite would repeat a number.
func (u *upsert) used(c *cell, found map[int]record) bool {
	stored, ok := found[c.record]
	return !ok || !u.proposal.mayHit[c.record] || c.isIn(stored)
}

func (u *upsert) insertAgain() error {
	n, stmt, l := u.numbering, u.db.Statement, &u.ledger
	// A rival can take each record's key once, unless it also deletes.
	if l.reruns++; l.savepoint == nil || l.reruns > len(n.records)+2*maxSpareRuns {
		return fmt.Errorf("seqplugin: %s: the records that the upsert hits keep changing, so a gapless number would be lost; %s", n.model.schema.Name, store.RunAgain)
	}
	if err := l.savepoint.RollBack(n.target.ctx()); err != nil {
		return err
	}
	u.db.Error, u.db.RowsAffected = nil, 0
	l.restore()
	if err := u.proposeAgain(); err != nil {
		return err
	}
	stmt.Vars = nil
	stmt.SQL.Reset()
	u.db.Callback().Create().Get(insertCallback)(u.db)
	return u.settle()
}

// proposeAgain puts the numbers into the records as they were dealt.
func (u *upsert) proposeAgain() error {
	n, stmt := u.numbering, u.db.Statement
	for _, c := range u.ledger.cells {
		if err := n.write(c); err != nil {
			return err
		}
	}
	private := stmt.Schema
	defer func() { stmt.Schema = private }()
	stmt.Schema = n.model.schema
	u.restoreClause()
	return u.propose()
}
