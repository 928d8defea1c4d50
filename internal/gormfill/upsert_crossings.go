package gormfill

import (
	"fmt"
	"slices"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// crossings are records of a batch that share one natural key and differ in another.
// The first may write its gapless number into one row, and be read back as the row
// that the second inserted or renamed. Given back, that number would repeat.
type crossings struct {
	*upsert
	found    map[int]record
	fields   []*schema.Field // they tell stored rows apart
	proposed []string        // by record, equal for equal natural keys
}

// crossingKeyFields returns the fields of the natural keys, if records can cross.
func (u *upsert) crossingKeyFields() (fields []*schema.Field) {
	keys := 0
	for _, key := range u.proposal.keys {
		if key.hittable && len(key.natural) > 0 {
			keys, fields = keys+1, append(fields, u.numbering.model.fieldsOf(key.Key)...)
		}
	}
	if keys < 2 || len(u.ledger.cells) == 0 || len(u.numbering.records) == 1 || u.skips || u.returned {
		return nil
	}
	return fields
}

// uncross corrects found, or fails if a record may be taken for a row that it did not write.
func (u *upsert) uncross(found map[int]record) error {
	x := crossings{upsert: u, found: found, fields: u.crossingKeyFields()}
	if x.fields == nil {
		return nil
	}
	x.proposed = make([]string, len(u.numbering.records))
	for _, key := range u.proposal.keys {
		for _, probe := range key.natural {
			x.proposed[probe.record] += probe.identity
		}
	}
	overtaken := x.overtaken()
	if len(overtaken) > 0 {
		if err := x.findElsewhere(overtaken); err != nil {
			return err
		}
		overtaken = x.overtaken()
	}
	if records := slices.Concat(overtaken, x.stranded()); len(records) > 0 {
		return fmt.Errorf("seqplugin: %s: record %d shares one unique key with a later record and differs in another, so a gapless number could repeat; upsert them in separate calls",
			u.ledger.cells[0].field.label, slices.Min(records))
	}
	return nil
}

func (x crossings) rowOf(stored record) string {
	return identityOf(x.numbering.target.ctx(), stored, x.fields)
}

// crossedBy returns the records that were found as the same row as a later one of these, with other keys.
func (x crossings) crossedBy(later func(*cell) bool) (records []int) {
	last := map[string]int{}
	for _, c := range x.ledger.cells {
		if stored, ok := x.found[c.record]; ok && later(c) {
			row := x.rowOf(stored)
			last[row] = max(last[row], c.record)
		}
	}
	for i, stored := range x.found {
		if j := last[x.rowOf(stored)]; j > i && x.proposed[j] != x.proposed[i] {
			records = append(records, i)
		}
	}
	return records
}

// overtaken returns the records whose row only got its number from a later one.
func (x crossings) overtaken() []int {
	return x.crossedBy(func(c *cell) bool { return c.isIn(x.found[c.record]) })
}

// stranded returns the crossed records whose number is in a row that was renamed away from them.
func (x crossings) stranded() []int {
	if !slices.ContainsFunc(x.fields, func(f *schema.Field) bool { return hasColumn(x.assigns, f.DBName) }) {
		return nil
	}
	held, explained := map[value]bool{}, map[string]bool{}
	for _, c := range x.ledger.cells {
		if stored, ok := x.found[c.record]; ok && c.isIn(stored) {
			explained[c.field.label+x.rowOf(stored)] = true
		}
	}
	for _, c := range x.ledger.cells {
		if stored, ok := x.found[c.record]; ok && !explained[c.field.label+x.rowOf(stored)] {
			held[valueOf(stored.get(c.field.column)).unpadded()] = true
		}
	}
	return slices.DeleteFunc(x.crossedBy(func(*cell) bool { return true }), func(i int) bool {
		return !slices.ContainsFunc(x.proposal.generated[i], func(c *cell) bool {
			return c.field.tag.Gapless && !c.isIn(x.found[i]) && held[c.value.unpadded()]
		})
	})
}

// findElsewhere gives each of the records the first other row that one of its keys matches.
func (x crossings) findElsewhere(records []int) error {
	finder, wanted, lock := x.finder(), map[int]bool{}, dialect.NoLock
	if x.numbering.target.sequences.Dialect().Traits().Upsert.StaleReads {
		lock = dialect.Latest
	}
	for _, i := range records {
		wanted[i] = true
	}
	for _, key := range x.proposal.keys {
		matches := map[int]record{}
		probes := slices.DeleteFunc(slices.Clone(key.natural), func(p probe) bool { return !key.hittable || !wanted[p.record] })
		if err := finder.find(key.Key, probes, lock, matches); err != nil {
			return err
		}
		for i, stored := range matches {
			if x.rowOf(stored) != x.rowOf(x.found[i]) {
				x.found[i], wanted[i] = stored, false
			}
		}
	}
	return nil
}
