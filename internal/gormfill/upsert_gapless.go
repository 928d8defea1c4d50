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

	savepoint *store.Savepoint // nil if the insert cannot need a second run
	restore   func()           // puts the records back as they were sent
	reruns    int
	sparedAll bool
}

// openLedger runs before the INSERT.
func (u *upsert) openLedger() (err error) {
	n, l := u.numbering, &u.ledger
	l.claimed = map[*Draw][]cell{}
	mayBeUnused, mayRunAgain := map[*Draw]bool{}, false
	for i, c := range n.cells {
		if c.field.tag.Gapless {
			l.cells, l.claimed[c.draw] = append(l.cells, &n.cells[i]), append(l.claimed[c.draw], c)
			mayHit := u.proposal.mayHit[c.record]
			mayRunAgain = mayRunAgain || mayBeUnused[c.draw] || mayHit && u.mayMeetTwin(&c)
			mayBeUnused[c.draw] = mayBeUnused[c.draw] || mayHit
		}
	}
	if !mayRunAgain {
		return nil
	}
	if l.savepoint, err = n.target.sequences.Savepoint(n.target.ctx(), n.target.conn()); err != nil {
		return fmt.Errorf("seqplugin: %s: %w; %s", n.model.schema.Name, err, store.RunAgain)
	}
	l.restore = snapshot(n.model.schema, u.db.Statement.ReflectValue, n.records)
	found, err := u.lookFirst()
	if err != nil {
		return err
	}
	u.proposal.addRepeats(found, n.records)
	if len(found) == 0 {
		return nil
	}
	inOrder := l.cells
	if err := u.dealAround(found); err != nil {
		return err
	}
	l.cells = inOrder // a wrong guess must not cost a record its turn
	return u.proposeAgain()
}

// lookFirst returns records that will probably be hit, where finding that out
// from the insert would do harm or cannot be done.
func (u *upsert) lookFirst() (found map[int]record, err error) {
	t, finder, found := u.numbering.target, u.finder(), map[int]record{}
	numbered := slices.CompactFunc(slices.Clone(u.ledger.cells), func(a, b *cell) bool { return a.record == b.record })
	if u.skips && (!u.counts || len(numbered) < len(u.numbering.records)) { // skippedTwin would be blind
		return u.lookUp(finder, dialect.NoLock)
	}
	if len(u.numbering.records) == 1 || !t.sequences.Dialect().Traits().Upsert.UndoLocksGaps {
		return found, nil
	}
	table, err := t.describe()
	if table != nil { // on the claim pool a read locks nothing and fixes no snapshot
		t.sequences.TryOnPool(t.ctx(), func(ctx context.Context, conn dialect.Conn) {
			finder.ctx, finder.conn, finder.table = ctx, conn, table.Name
			found, _ = u.lookUp(finder, dialect.NoLock) // a second run makes up for a failure
		})
	}
	return found, err
}

// lookUp returns the gapless numbers of the stored records that would be hit.
func (u *upsert) lookUp(finder finder, lock dialect.Lock) (map[int]record, error) {
	wanted, found := map[int]bool{}, map[int]record{}
	finder.columns = nil
	for _, c := range u.ledger.cells {
		wanted[c.record] = true
		if !slices.Contains(finder.columns, c.field.column) {
			finder.columns = append(finder.columns, c.field.column)
		}
	}
	return found, finder.byNaturalKeys(wanted, found, lock, false)
}

// dealAround deals the numbers on the guess that these records will be hit.
func (u *upsert) dealAround(found map[int]record) error {
	l := &u.ledger
	// A record outside a partial key matches by it all the same, so it keeps its turn and shares no spare.
	partial := slices.ContainsFunc(u.proposal.keys, func(key proposedKey) bool { return key.hittable && key.Where != "" })
	if !partial {
		l.deal(func(c *cell) bool {
			stored, ok := found[c.record]
			return !ok || isBlank(stored.get(c.field.column)) || c.isIn(stored) && !u.mayMeetTwin(c)
		})
	}
	taken := map[*Draw]int64{}
	for _, c := range l.cells {
		if err := u.numbering.write(c); err != nil {
			return err
		}
		if claimed := l.claimed[c.draw]; u.isTwin(c, found) { // twins share a spare, so that it fits the column
			c.number, c.spare = max(c.number, claimed[len(claimed)-1].number, taken[c.draw])+1, true
			if partial {
				taken[c.draw] = c.number
			}
		}
	}
	return nil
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
	if err := u.undoInsert(); err != nil {
		return err
	}
	return u.redoInsert()
}

func (u *upsert) undoInsert() error {
	n, l := u.numbering, &u.ledger
	// Each number costs a run if a rival takes its key, and one if it meets a twin.
	if l.reruns++; l.savepoint == nil || l.reruns > 2*len(l.cells)+3 {
		return fmt.Errorf("seqplugin: %s: the records that the upsert hits keep changing, so a gapless number would be lost; %s", n.model.schema.Name, store.RunAgain)
	}
	if err := l.savepoint.RollBack(n.target.ctx()); err != nil {
		return err
	}
	l.restore()
	return nil
}

func (u *upsert) redoInsert() error {
	stmt := u.db.Statement
	u.db.Error, u.db.RowsAffected = nil, 0
	if err := u.proposeAgain(); err != nil {
		return err
	}
	stmt.Vars = nil
	stmt.SQL.Reset()
	u.db.Callback().Create().Get(insertCallback)(u.db)
	u.afterRun()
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
