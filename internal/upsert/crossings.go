package upsert

import (
	"fmt"
	"slices"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/numbering"
	"github.com/seqplugin/seqplugin/internal/record"
)

// crossings finds the records of a batch that share one natural key and differ in
// another. The first may write its gapless number into one stored record, and be read
// back as the one that the second inserted or renamed. Given back, that number would repeat.
type crossings struct {
	*Upsert
	found       matches
	keyFields   []*schema.Field // they tell stored records apart
	naturalKeys []string        // by record, equal for equal natural keys
}

// crossingKeyFields returns the fields of the natural keys, if records can cross.
func (u *Upsert) crossingKeyFields() (fields []*schema.Field) {
	if len(u.gapless.numbers) == 0 || !u.isBatch() || u.plan.skipsHits || u.plan.returnsNumbers {
		return nil
	}
	keys := 0
	for _, key := range u.proposal.keys {
		if key.hittable && len(key.natural) > 0 {
			keys++
			fields = append(fields, fieldsOf(u.model.Schema, key.Key)...)
		}
	}
	if keys < 2 {
		return nil
	}
	return fields
}

// uncross corrects found, or fails if a record may be taken for one that it did not write.
func (u *Upsert) uncross(found matches) error {
	keyFields := u.crossingKeyFields()
	if keyFields == nil {
		return nil
	}
	x := crossings{Upsert: u, found: found, keyFields: keyFields, naturalKeys: make([]string, len(u.records))}
	for _, key := range u.proposal.keys {
		for _, natural := range key.natural {
			x.naturalKeys[natural.record] += natural.identity
		}
	}
	if err := x.findElsewhere(x.overtaken()); err != nil {
		return err
	}
	unclear := slices.Concat(x.overtaken(), x.stranded())
	if len(unclear) == 0 {
		return nil
	}
	return fmt.Errorf("seqplugin: %s: record %d shares one unique key with a later record and differs in another, "+
		"so a gapless number could repeat; upsert them in separate calls", u.gapless.numbers[0].Field.Label, slices.Min(unclear))
}

func (u *Upsert) assignsAny(fields []*schema.Field) bool {
	return slices.ContainsFunc(fields, func(f *schema.Field) bool { return hasColumn(u.plan.assigns, f.DBName) })
}

// mayHaveFoundTwin reports whether a record seems to have used its number, but was found
// with other keys than its own. If a later one renamed what it hit, it is found by its next
// key, as a stored record that nothing hit. So no guard has seen whether that is a twin.
func (u *Upsert) mayHaveFoundTwin(found matches) bool {
	if !u.rerun.possible() || u.rerun.sparedAll || !u.assignsAny(u.crossingKeyFields()) {
		return false
	}
	atRisk := recordSet{}
	for _, n := range u.gapless.numbers {
		hasOtherCounters := n.Place.ID.Base != ""
		if hasOtherCounters && u.isTwin(n, found) {
			atRisk[n.Record] = true
		}
	}
	for _, key := range u.proposal.keys {
		fields := fieldsOf(u.model.Schema, key.Key)
		for _, natural := range key.natural {
			if atRisk[natural.record] && found[natural.record].Identity(u.target.Context(), fields) != natural.identity {
				return true
			}
		}
	}
	return false
}

func (x crossings) identityOf(stored record.Record) string {
	return stored.Identity(x.target.Context(), x.keyFields)
}

// crossedBy returns the records that were found as the same stored record as a later
// one with other keys, of those whose number counts.
func (x crossings) crossedBy(counts func(*numbering.Number) bool) (records []int) {
	lastFoundAs := map[string]int{}
	for _, n := range x.gapless.numbers {
		if x.found.has(n.Record) && counts(n) {
			identity := x.identityOf(x.found[n.Record])
			lastFoundAs[identity] = max(lastFoundAs[identity], n.Record)
		}
	}
	for i, stored := range x.found {
		last := lastFoundAs[x.identityOf(stored)]
		if last > i && x.naturalKeys[last] != x.naturalKeys[i] {
			records = append(records, i)
		}
	}
	return records
}

// overtaken returns the records whose stored record only got its number from a later one.
func (x crossings) overtaken() []int { return x.crossedBy(x.found.holds) }

// stranded returns the crossed records whose number is in a stored record that was renamed away from them.
func (x crossings) stranded() (records []int) {
	if !x.assignsAny(x.keyFields) {
		return nil
	}
	unexplained := x.unexplainedValues()
	isElsewhere := func(n *numbering.Number) bool {
		return n.Field.Tag.Gapless && !x.found.holds(n) && unexplained[n.Value.Unpadded()]
	}
	for _, i := range x.crossedBy(func(*numbering.Number) bool { return true }) {
		if slices.ContainsFunc(x.proposal.generated[i], isElsewhere) {
			records = append(records, i)
		}
	}
	return records
}

// unexplainedValues returns the gapless values of the stored records that hold
// the number of no record that was found as them.
func (x crossings) unexplainedValues() map[record.Value]bool {
	storedField := func(n *numbering.Number) string { return n.Field.Label + x.identityOf(x.found[n.Record]) }
	explained := map[string]bool{}
	for _, n := range x.gapless.numbers {
		if x.found.holds(n) {
			explained[storedField(n)] = true
		}
	}
	values := map[record.Value]bool{}
	for _, n := range x.gapless.numbers {
		if x.found.has(n.Record) && !explained[storedField(n)] {
			values[x.found[n.Record].Value(n.Field.Column).Unpadded()] = true
		}
	}
	return values
}

// findElsewhere gives each of the records the first other stored record that one of its keys matches.
func (x crossings) findElsewhere(records []int) error {
	finder := x.finder()
	if x.traits.StaleReads {
		finder = finder.locking(dialect.Latest)
	}
	wanted := recordSet{}
	for _, i := range records {
		wanted[i] = true
	}
	for _, key := range x.proposal.keys {
		if !key.hittable {
			continue
		}
		byThisKey := matches{}
		tuples := tuplesOf(key.natural, func(i int) bool { return wanted[i] })
		if err := finder.find(key.Key, tuples, byThisKey); err != nil {
			return err
		}
		for i, stored := range byThisKey {
			if x.identityOf(stored) != x.identityOf(x.found[i]) {
				x.found[i] = stored
				delete(wanted, i)
			}
		}
	}
	return nil
}
