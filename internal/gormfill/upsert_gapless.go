package gormfill

import (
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

	savepoint *store.Savepoint // nil if the insert cannot run again
	restore   func()           // puts the records back as they were sent
}

// openLedger runs before the INSERT.
func (u *upsert) openLedger() (err error) {
	n, l := u.numbering, &u.ledger
	l.claimed = map[*Draw][]cell{}
	mayBeUnused, mayLeaveHole := map[*Draw]bool{}, false
	for i, c := range n.cells {
		if c.field.tag.Gapless {
			l.cells, l.claimed[c.draw] = append(l.cells, &n.cells[i]), append(l.claimed[c.draw], c)
			mayLeaveHole = mayLeaveHole || mayBeUnused[c.draw]
			mayBeUnused[c.draw] = mayBeUnused[c.draw] || u.proposal.mayHit[c.record]
		}
	}
	if !mayLeaveHole {
		return nil
	}
	if l.savepoint, err = n.target.sequences.Savepoint(n.target.ctx(), n.target.conn()); err != nil {
		return fmt.Errorf("seqplugin: %s: %w; %s", n.model.schema.Name, err, store.RunAgain)
	}
	l.restore = snapshot(n.model.schema, u.db.Statement.ReflectValue, n.records)
	return u.dealStoredLast()
}

// dealStoredLast spares a batch of stored and new records the rollback, which on MySQL
// locks the gap that rivals insert into. It reads only records that are probably
// stored: those that have a primary key, beside others that have none.
func (u *upsert) dealStoredLast() error {
	keyed, wanted, found := u.proposal.mayHitByPrimaryKey(), map[int]bool{}, map[int]record{}
	for _, c := range u.ledger.cells {
		wanted[c.record] = keyed[c.record] && len(keyed) < len(u.numbering.records)
	}
	if err := u.finder().byNaturalKeys(wanted, found, dialect.NoLock, true); err != nil {
		return err
	}
	if _, changed := u.ledger.deal(func(c *cell) bool {
		stored, ok := found[c.record]
		return !ok || isBlank(stored.get(c.field.column))
	}); !changed {
		return nil
	}
	return u.proposeAgain()
}

// deal gives each row's first numbers to the cells that use one, and the surplus
// to the others. It reports whether any of the former got a new number.
func (l *ledger) deal(uses func(*cell) bool) (surplus []store.Surplus, changed bool) {
	dealt := map[*Draw]int{}
	giveNext := func(c *cell) {
		next := l.claimed[c.draw][dealt[c.draw]]
		c.number, c.origin = next.number, next.origin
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
		giveNext(c)
	}
	l.cells = slices.Concat(used, unused)
	return surplus, changed
}

// used reports whether the cell's number was stored. In doubt it says so, which
// leaves a gap where the opposite would repeat a number.
func (u *upsert) used(c *cell, found map[int]record) bool {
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

func (u *upsert) insertAgain() error {
	n, stmt, l := u.numbering, u.db.Statement, &u.ledger
	if l.savepoint == nil {
		return fmt.Errorf("seqplugin: %s: the records that the upsert hits keep changing, so a gapless number would be lost; %s", n.model.schema.Name, store.RunAgain)
	}
	if err := l.savepoint.RollBack(n.target.ctx()); err != nil {
		return err
	}
	l.savepoint = nil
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
