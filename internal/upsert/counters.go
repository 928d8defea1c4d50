package upsert

import (
	"errors"
	"slices"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/numbering"
)

// An upsert hits a stored record that has the same unique key. That record may belong to another scope or period, and so
// hold an equal number by chance. If the update changes its scope or date, it brings its number into another counter.

// mayHitOtherCounter reports whether n's record may hit one that stays in another counter.
func (u *Upsert) mayHitOtherCounter(n *numbering.Number) bool {
	if !u.proposal.mayHit[n.Record] || n.Place.ID.Base == "" {
		return false
	}
	periodFromClock := n.Place.Period != "" && n.Field.Tag.Date == ""
	return periodFromClock || !n.Field.ReadsOnly(u.plan.overwrites)
}

// isAmbiguous reports whether a stored record that holds n might have got it from another counter, with no column to tell.
func (u *Upsert) isAmbiguous(n *numbering.Number) bool {
	return u.mayHitOtherCounter(n) && !n.Field.ShowsItsCounter(n.Place, u.proposal.sends)
}

// numbersShowInsert reports whether the read-back alone tells if record i was inserted.
func (u *Upsert) numbersShowInsert(i int) bool {
	return slices.ContainsFunc(u.proposal.generated[i], func(n *numbering.Number) bool { return !u.isAmbiguous(n) })
}

// wasStored reports whether the statement wrote n into the record that was found.
func (u *Upsert) wasStored(n *numbering.Number, found matches) (bool, error) {
	switch {
	case !found.holds(n) || !u.mayHitOtherCounter(n):
		return found.holds(n), nil
	case !u.isAmbiguous(n):
		return u.call.Locator.CountsAt(n.Field, found[n.Record], n.Place)
	case u.expected.has(n.Record):
		return !u.expected.holds(n), nil
	}
	return u.proposal.became(n.Record, found), nil
}

// columnsThatShowCounters returns the scopes and dates that must be read along with the numbers.
func (u *Upsert) columnsThatShowCounters() (columns []*schema.Field) {
	fields := u.fieldsThatMayRepeatByMoving()
	for _, n := range u.call.Numbers {
		mustTellIfStored := n.Field.Tag.Gapless || !u.updates()
		if mustTellIfStored && !slices.Contains(fields, n.Field) && u.mayHitOtherCounter(&n) {
			fields = append(fields, n.Field)
		}
	}
	for _, f := range fields {
		for _, column := range f.InputColumns() {
			if u.proposal.sends(column.DBName) && !slices.Contains(columns, column) {
				columns = append(columns, column)
			}
		}
	}
	return columns
}

// noteMoves makes each counter pass the numbers that the update may have moved into it.
func (u *Upsert) noteMoves(found matches) {
	for _, n := range u.call.Numbers {
		keptItsNumber := found.has(n.Record) && (!found.holds(&n) || u.expected.holds(&n))
		if keptItsNumber && slices.ContainsFunc(n.Field.InputColumns(), u.assigns) {
			u.call.NotePreset(n.Field, n.Place, found[n.Record].Value(n.Field.Column).String())
		}
	}
}

// fieldsThatMayRepeatByMoving returns the strings whose scope the statement updates, and that no unique key protects.
func (u *Upsert) fieldsThatMayRepeatByMoving() (fields []*model.Field) {
	for _, f := range u.model.Fields {
		protects := func(key proposedKey) bool { return key.Has(f.Column.DBName) }
		moves := slices.ContainsFunc(f.ScopeColumns(), u.assigns)
		if moves && f.Tag.Text && !f.Tag.Cycle && !slices.ContainsFunc(u.proposal.keys, protects) {
			fields = append(fields, f)
		}
	}
	return fields
}

// refuseRepeatsByMoves does the work of the missing unique key, for the records that change their scope.
func (u *Upsert) refuseRepeatsByMoves() error {
	for _, f := range u.fieldsThatMayRepeatByMoving() {
		key := dialect.Key{Columns: u.proposal.withColumnsOf(nil, f)}
		moved, repeats := u.numbersThatMove(f, u.proposal.columns(key.Columns[1:]...))
		holders := matches{}
		if err := u.finder().find(key, moved, holders); err != nil {
			return err
		}
		for i, holder := range holders {
			repeats = repeats || !sameRecord(holder, u.expected[i])
		}
		if repeats {
			return fault.Tag(f.Label, errors.New("the upsert would move a record to a scope in which another has its number; "+
				"leave the scope out of the columns to update, or give the record a free number"))
		}
	}
	return nil
}

// numbersThatMove returns the number and the new scopes of each stored record that changes its scope.
// It also reports whether another record of the batch will have the same.
func (u *Upsert) numbersThatMove(f *model.Field, scopes sentColumns) (moved []tuple, repeats bool) {
	holders := map[string]int{}
	for i, r := range u.records {
		stored, hits := u.expected[i]
		number, sent := r.Value(f.Column).Text, scopes.of(i)
		if hits && (number == "" || u.proposal.generatesAny(i, f.Column.DBName) || !u.assigns(f.Column)) {
			number = stored.Value(f.Column).Unpadded().Text
		}
		holders[sent.identity+number]++
		changes := func(scope *schema.Field) bool { return u.assigns(scope) && stored.Value(scope) != r.Value(scope) }
		if hits && sent.known() && number != "" && slices.ContainsFunc(f.ScopeColumns(), changes) {
			moved = append(moved, tuple{record: i, values: append([]any{number}, sent.values...), identity: sent.identity + number})
		}
	}
	return moved, slices.ContainsFunc(moved, func(t tuple) bool { return holders[t.identity] > 1 })
}
