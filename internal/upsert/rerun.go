package upsert

import (
	"context"
	"fmt"
	"slices"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/numbering"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/runner"
)

// rerun is what it takes to undo the INSERT and run it again.
type rerun struct {
	savepoint      *runner.Savepoint // nil if it cannot need a second run
	restoreRecords func()            // as they were sent
	count          int
	sparedAll      bool // each record that may hit has been given a spare
}

func (r rerun) possible() bool { return r.savepoint != nil }

// prepareGapless makes a second run possible if it may be needed, and tries to make it needless.
func (u *Upsert) prepareGapless() error {
	if !u.mayNeedRerun() {
		return nil
	}
	savepoint, err := u.target.Sequences.Savepoint(u.target.Context(), u.target.Conn())
	if err != nil {
		return fmt.Errorf("seqplugin: %s: %w; %s", u.model.Schema.Name, err, runner.RunAgain)
	}
	u.rerun = rerun{savepoint: savepoint, restoreRecords: record.Snapshot(u.model.Schema, u.stmt.ReflectValue, u.records)}
	found, err := u.lookFirst()
	if err != nil {
		return err
	}
	u.proposal.addRepeats(found, u.records)
	if len(found) == 0 {
		return nil
	}
	inOrder := u.gapless.numbers
	if err := u.dealAround(found); err != nil {
		return err
	}
	u.gapless.numbers = inOrder // a wrong guess must not cost a record its turn
	return u.proposeAgain()
}

// mayNeedRerun reports whether a number follows one of its row that may go unused, or may meet a twin.
func (u *Upsert) mayNeedRerun() bool {
	mayHaveUnused := map[string]bool{}
	for _, n := range u.gapless.numbers {
		mayHit := u.proposal.mayHit[n.Record]
		if mayHaveUnused[rowOf(n)] || mayHit && u.mayMeetTwin(n) {
			return true
		}
		mayHaveUnused[rowOf(n)] = mayHit
	}
	return false
}

// lookFirst returns records that will probably be hit, where finding that out
// from the insert would do harm or cannot be done.
func (u *Upsert) lookFirst() (matches, error) {
	countShowsTwins := u.plan.countsInserts && len(u.gaplessRecords()) == len(u.records)
	if u.plan.skipsHits && !countShowsTwins {
		return u.lookUpGapless(u.finder())
	}
	found := matches{}
	if !u.isBatch() || !u.traits.UndoLocksGaps {
		return found, nil
	}
	table, err := u.target.Describe()
	if table == nil {
		return found, err
	}
	// On the claim pool a read locks nothing and fixes no snapshot.
	u.target.Sequences.TryOnPool(u.target.Context(), func(ctx context.Context, conn dialect.Conn) {
		found, _ = u.lookUpGapless(u.finder().on(ctx, conn, table.Name)) // a second run makes up for a failure
	})
	return found, nil
}

// gaplessRecords returns those for which a gapless number was generated.
func (u *Upsert) gaplessRecords() recordSet {
	records := recordSet{}
	for _, n := range u.gapless.numbers {
		records[n.Record] = true
	}
	return records
}

// lookUpGapless returns the gapless numbers of the stored records that would be hit.
func (u *Upsert) lookUpGapless(f finder) (matches, error) {
	f.columns = nil
	for _, n := range u.gapless.numbers {
		if !slices.Contains(f.columns, n.Field.Column) {
			f.columns = append(f.columns, n.Field.Column)
		}
	}
	found := matches{}
	err := f.byNaturalKeys(u.gaplessRecords(), found)
	return found, err
}

// dealAround deals the numbers on the guess that these records will be hit.
func (u *Upsert) dealAround(found matches) error {
	// A record outside a partial key matches by it all the same, so it keeps its turn and shares no spare.
	partial := u.proposal.mayHitPartialKey()
	if !partial {
		u.gapless.deal(func(n *numbering.Number) bool { return u.wouldUse(n, found) })
	}
	lastSpare := map[string]int64{}
	for _, n := range u.gapless.numbers {
		if err := u.call.Write(n); err != nil {
			return err
		}
		if !u.isTwin(n, found) {
			continue
		}
		u.gapless.giveSpare(n, lastSpare[rowOf(n)])
		if partial { // otherwise twins share a spare, so that it fits the column
			lastSpare[rowOf(n)] = n.N
		}
	}
	return nil
}

// wouldUse guesses, from what was found before the insert, whether n will be stored.
func (u *Upsert) wouldUse(n *numbering.Number, found matches) bool {
	stored, hits := found[n.Record]
	if !hits || stored.IsBlank(n.Field.Column) {
		return true
	}
	return found.holds(n) && !u.mayMeetTwin(n)
}

// wasUsed reports whether n was stored. If it cannot tell it says yes, which leaves
// a gap where the opposite would repeat a number.
func (u *Upsert) wasUsed(n *numbering.Number, found matches) bool {
	return found.lacks(n.Record) || !u.proposal.mayHit[n.Record] || found.holds(n)
}

func (u *Upsert) insertAgain() error {
	if err := u.undoInsert(); err != nil {
		return err
	}
	return u.redoInsert()
}

func (u *Upsert) undoInsert() error {
	// Each number costs a run if a rival takes its key, and one if it meets a twin.
	mostReruns := 2*len(u.gapless.numbers) + 3
	u.rerun.count++
	if !u.rerun.possible() || u.rerun.count > mostReruns {
		return fmt.Errorf("seqplugin: %s: the records that the upsert hits keep changing, so a gapless number would be lost; %s",
			u.model.Schema.Name, runner.RunAgain)
	}
	if err := u.rerun.savepoint.RollBack(u.target.Context()); err != nil {
		return err
	}
	u.rerun.restoreRecords()
	return nil
}

func (u *Upsert) redoInsert() error {
	db := u.target.DB
	db.Error, db.RowsAffected = nil, 0
	if err := u.proposeAgain(); err != nil {
		return err
	}
	u.stmt.Vars = nil
	u.stmt.SQL.Reset()
	db.Callback().Create().Get("gorm:create")(db)
	u.afterRerun()
	return u.Settle()
}

// proposeAgain puts the numbers into the records as they were dealt, and rewrites the statement for them.
func (u *Upsert) proposeAgain() error {
	for _, n := range u.gapless.numbers {
		if err := u.call.Write(n); err != nil {
			return err
		}
	}
	inUse := u.stmt.Schema // for maps, the caller of this package has chosen it
	defer func() { u.stmt.Schema = inUse }()
	u.Restore()
	return u.propose()
}
