package upsert

import (
	"slices"

	"github.com/seqplugin/seqplugin/internal/numbering"
	"github.com/seqplugin/seqplugin/internal/store"
)

// dealer decides which record gets which of the gapless numbers that were claimed.
// It changes only the call's Numbers, and the caller writes them into the records.
type dealer struct {
	numbers []*numbering.Number           // in the order in which they were last dealt
	claimed map[string][]numbering.Number // as first dealt, which is in rising order, by the name of their row
}

func newDealer(all []numbering.Number) dealer {
	d := dealer{claimed: map[string][]numbering.Number{}}
	for i := range all {
		n := &all[i]
		if n.Field.Tag.Gapless {
			d.numbers = append(d.numbers, n)
			d.claimed[rowOf(n)] = append(d.claimed[rowOf(n)], *n)
		}
	}
	return d
}

func rowOf(n *numbering.Number) string { return n.Place.ID.Name }

// deal gives each row's first numbers to the fields that use one, and the surplus to
// the others unless they have a spare. It reports whether any of the former got another number.
func (d *dealer) deal(uses func(*numbering.Number) bool) (surplus []store.Surplus, changed bool) {
	dealt := map[string]int{}
	giveNext := func(n *numbering.Number) {
		next := d.claimed[rowOf(n)][dealt[rowOf(n)]]
		dealt[rowOf(n)]++
		n.N, n.Origin = next.N, next.Origin
		n.Spare = false
	}
	var used, unused []*numbering.Number
	for _, n := range d.numbers {
		if !uses(n) {
			unused = append(unused, n)
			continue
		}
		had := n.N
		giveNext(n)
		used = append(used, n)
		changed = changed || n.N != had
	}
	for row, claimed := range d.claimed {
		rest := claimed[dealt[row]:]
		if len(rest) > 0 {
			surplus = append(surplus, store.Surplus{Name: row, First: rest[0].N, Last: d.lastClaimed(row)})
		}
	}
	for _, n := range unused {
		if !n.Spare {
			giveNext(n)
		}
	}
	d.numbers = slices.Concat(used, unused)
	return surplus, changed
}

func (d *dealer) lastClaimed(row string) int64 {
	claimed := d.claimed[row]
	return claimed[len(claimed)-1].N
}

// giveSpare gives n a number past its own, past those claimed, and past above.
func (d *dealer) giveSpare(n *numbering.Number, above int64) {
	n.N = max(n.N, d.lastClaimed(rowOf(n)), above) + 1
	n.Spare = true
}

// giveDistinctSpares gives a spare to each record that may hit, and no two of a sequence the same.
func (d *dealer) giveDistinctSpares(mayHit []bool) {
	highest := map[string]int64{}
	for _, n := range d.numbers {
		highest[n.Field.Sequence] = max(highest[n.Field.Sequence], n.N)
	}
	for _, n := range d.numbers {
		if mayHit[n.Record] {
			highest[n.Field.Sequence]++
			n.N = highest[n.Field.Sequence]
			n.Spare = true
		}
	}
}
