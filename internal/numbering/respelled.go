package numbering

import (
	"maps"
	"slices"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// carryOver keeps a counter whose scope is respelled from starting again. For any other it does nothing.
func (c *Call) carryOver(all draws, list []*alloc.Draw) error {
	var asSent map[string]seqrow.ID
	inTransaction := !c.Target.Sequences.Caches()
	for _, listed := range list {
		d := all[listed.Name]
		for _, name := range d.namesAsSent {
			if asSent == nil {
				asSent = map[string]seqrow.ID{}
			}
			asSent[name] = d.ID
			inTransaction = inTransaction || d.field.Tag.Gapless
		}
	}
	return CarryOver(c.Target, asSent, inTransaction)
}

// CarryOver moves counters past the rows that are named after a scope as it was sent, and
// not as its column spells it. An earlier release counted there. asSent maps those names to
// the counters' rows. Each is looked at until it is known to need nothing.
func CarryOver(t appdb.Target, asSent map[string]seqrow.ID, inTransaction bool) error {
	maps.DeleteFunc(asSent, func(name string, _ seqrow.ID) bool {
		_, settled := t.App.CarriedOver.Get(name)
		return settled
	})
	if len(asSent) == 0 {
		return nil
	}
	reader, writer, err := tablesFor(t, inTransaction)
	if err != nil {
		return err
	}
	names := slices.Collect(maps.Keys(asSent))
	for _, id := range asSent {
		names = append(names, id.Name)
	}
	rows, err := reader.FindAll(t.Context(), names)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(asSent)) {
		id, used := asSent[name], usedIn(rows[name])
		if used > usedIn(rows[id.Name]) {
			if err := writer.Advance(t.Context(), store.Mark{ID: id, Value: used}); err != nil {
				return err
			}
		}
		t.App.Allocator.DropUpTo(id.Name, used)
		if !inTransaction || used == 0 { // or else the move may yet roll back
			t.App.CarriedOver.Put(name, struct{}{})
		}
	}
	return nil
}

// UsedAsSent returns the number that CarryOver would move a counter past, given one name as sent or "". It moves nothing.
func UsedAsSent(t appdb.Target, name string) (int64, error) {
	_, settled := t.App.CarriedOver.Get(name)
	if name == "" || settled {
		return 0, nil
	}
	rows, err := t.SequencesOutside().FindAll(t.Context(), []string{name})
	return usedIn(rows[name]), err
}

// usedIn counts the numbers below a row's min as used, so that a scope keeps a start of its own.
func usedIn(row seqrow.Row) int64 { return max(row.Value, row.Floor()) }

// tablesFor picks the app's transaction for counters that it may hold. A
// read there must not lock the place of a row that the claim pool has yet to create.
func tablesFor(t appdb.Target, inTransaction bool) (reader, writer *store.Table, err error) {
	outside := t.SequencesOutside()
	if !inTransaction {
		return outside, outside, nil
	}
	if err := t.ReserveWrite(); err != nil {
		return nil, nil, err
	}
	inside, err := t.SequencesInside()
	if t.Dialect().Traits().CreatesRowsAhead {
		return outside, inside, err
	}
	return inside, inside, err
}
