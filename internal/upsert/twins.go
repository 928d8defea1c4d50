package upsert

import (
	"slices"

	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/numbering"
)

// mayMeetTwin is false if a record that n's hits ends up in n's counter. Then the
// number is used if the record holds it, whoever put it there.
func (u *Upsert) mayMeetTwin(n *numbering.Number) bool {
	periodFromClock := n.Place.Period != "" && n.Field.Tag.Date == ""
	return u.plan.skipsHits || periodFromClock || !n.Field.ReadsOnly(u.plan.overwrites)
}

func (u *Upsert) isTwin(n *numbering.Number, found matches) bool {
	return found.holds(n) && u.mayMeetTwin(n)
}

// hitsTwin returns the condition that a record with a generated number in f hits a
// twin, or nil if none can.
func (g guard) hitsTwin(f *model.Field) clause.Expression {
	if !f.Tag.Gapless {
		return nil
	}
	atRisk, safe := g.numbersByRisk(f)
	if len(atRisk) == 0 {
		return nil
	}
	same := g.storedIsProposed(f.Column.DBName)
	if len(safe) == 0 {
		return same
	}
	isAtRisk := g.isAtRisk(f, atRisk, safe)
	if isAtRisk == nil {
		return nil
	}
	return expr("(? AND ?)", same, joined(" OR ", isAtRisk))
}

// numbersByRisk returns the numbers in f that may meet a twin, by record, and the identities of
// those that rightly hit themselves, as one does that came with its record.
func (g guard) numbersByRisk(f *model.Field) (atRisk map[int]tuple, safe map[string]bool) {
	atRisk, safe = map[int]tuple{}, map[string]bool{}
	column := g.proposal.columns(f.Column.DBName)
	mayMeetTwin := func(n *numbering.Number) bool { return n.Field.Column == f.Column && g.mayMeetTwin(n) }
	for i, numbers := range g.proposal.generated {
		switch {
		case !g.proposal.mayHit[i]:
		case slices.ContainsFunc(numbers, mayMeetTwin):
			atRisk[i] = column.of(i)
		default:
			safe[column.of(i).identity] = true
		}
	}
	return atRisk, safe
}

// isAtRisk returns conditions that pick those records: by their number, or with a
// key as well where a safe record has the same number.
func (g guard) isAtRisk(f *model.Field, atRisk map[int]tuple, safe map[string]bool) (conditions []any) {
	var numbers []tuple
	shared := recordSet{}
	for i := range g.records {
		number, ok := atRisk[i]
		switch {
		case ok && safe[number.identity]:
			shared[i] = true
		case number.known():
			numbers = append(numbers, number)
		}
	}
	if numbers != nil {
		conditions = append(conditions, g.among([]string{f.Column.DBName}, numbers))
	}
	for _, key := range g.proposal.keys {
		names := g.proposal.withColumnsOf(key.Columns, f)
		columns := g.proposal.columns(names...)
		var keyed []tuple
		for _, natural := range key.natural {
			if !shared[natural.record] {
				continue
			}
			if whole := columns.of(natural.record); whole.known() {
				keyed = append(keyed, whole)
			}
		}
		if keyed != nil {
			conditions = append(conditions, g.among(names, keyed))
		}
	}
	return conditions
}

// trippedOnTwin reports whether the INSERT failed, perhaps on hitsTwin.
func (u *Upsert) trippedOnTwin() bool {
	return u.rerun.possible() && u.target.Dialect().Classify(u.target.DB.Error) == dialect.Tripped
}

// skippedTwin reports whether more records seem to hold a new gapless number than
// were written. An insert that skips what it hits takes no condition.
func (u *Upsert) skippedTwin(found matches) bool {
	return u.rerun.possible() && int64(len(u.seemInserted(found))) > u.target.DB.RowsAffected
}

// seemInserted returns the records that used a gapless number.
func (u *Upsert) seemInserted(found matches) recordSet {
	records := recordSet{}
	for _, n := range u.gapless.numbers {
		if u.wasUsed(n, found) {
			records[n.Record] = true
		}
	}
	return records
}

// insertAroundTwins follows a run that may have met one.
func (u *Upsert) insertAroundTwins() error {
	if err := u.undoInsert(); err != nil {
		return err
	}
	found, err := u.lookUpGapless(u.finder().locking(u.lockOfAHit()))
	if err != nil {
		return err
	}
	isTwin := func(n *numbering.Number) bool { return u.isTwin(n, found) }
	switch {
	case slices.ContainsFunc(u.gapless.numbers, isTwin):
		u.proposal.addRepeats(found, u.records)
		if err := u.dealAround(found); err != nil {
			return err
		}
	case u.rerun.sparedAll: // a number that needs no spare is in the way
		return u.errCollision(anyRecord)
	default:
		// The twin cannot be looked up. It may be a record of the same batch, whose key only the server takes for equal.
		u.spareAll()
	}
	return u.redoInsert()
}

// spareAll makes the next run show which records use a number, whatever the stored ones hold.
func (u *Upsert) spareAll() {
	u.gapless.giveDistinctSpares(u.proposal.mayHit)
	u.rerun.sparedAll = true
}
