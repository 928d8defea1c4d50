package numbering

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"math"
	"slices"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/record"
)

// A variant is the text beside a number, with the record's other values in a unique key. maxVariants is how many variants
// of one counter the table is asked about. Otherwise a format that prints a customer's ID would ask in every call.
const maxVariants = 64

var variantSeed = maphash.MakeSeed()

// unsureAmong returns the blanks whose numbers no clearance covers. A clearance is the
// range in which this process knows that no record holds a counter's numbers.
func (c *Call) unsureAmong(blanks []Number) (unsure []Number) {
	var found bool
	for i := range blanks {
		if n := &blanks[i]; n.newPlace && !c.isClear(n) {
			n.draw.unsure, found = true, true
		}
	}
	if !found {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(blanks), func(n Number) bool { return !n.draw.unsure })
}

func (c *Call) isClear(n *Number) bool {
	lowest, highest := n.draw.span()
	if n.Field.IsKey() && !HasServer(c.Target) && c.holdsKeyBetween(n.Field, lowest, highest) {
		return false // On SQLite the query costs little, and saves a failed call.
	}
	known := c.Target.Clearance(n.Field, n.Place)
	known.Lock()
	defer known.Unlock()
	inRange := known.First <= lowest && highest <= known.Last
	if !inRange || n.Field.IsKey() {
		return inRange
	}
	return isAboutSameCounter(known, n) && (len(known.Variants) >= maxVariants || slices.Contains(known.Variants, c.variantOf(n, known)))
}

// isAboutSameCounter reports whether the record's period has the same row, and no claim has found that the row went back.
func isAboutSameCounter(known *appdb.Clearance, n *Number) bool {
	return known.Row == n.draw.Name && known.Origin.Epoch == n.draw.origin().Epoch
}

// variantOf hashes the text beside the number, and the record's other values in a unique key.
// An answer of the table holds only for the variants that were asked about.
func (c *Call) variantOf(n *Number, known *appdb.Clearance) uint64 {
	var h maphash.Hash
	h.SetSeed(variantSeed)
	if n.Field.Tag.Text {
		n.Place.Series.Layout.Hash(&h, n.Field.Values(n.Place, 0, known.Origin))
	}
	for _, column := range known.KeyColumns {
		maphash.WriteComparable(&h, c.Records[n.Record].Value(column))
	}
	return h.Sum64()
}

// remember stores what a check found: the clearance runs from the draw's numbers to just below the next stored one.
func (c *Call) remember(k *check) {
	lowest, highest := k.draw.span()
	last := k.firstTakenFrom(lowest) - 1
	if slices.ContainsFunc(k.searches, func(s *search) bool { return s.sharedByScopes }) {
		last = 0 // The other scopes' counters take numbers at any time, so each call has to ask.
	}
	for i, n := range k.numbers {
		known := k.known[n.Field]
		known.Lock()
		if i == slices.IndexFunc(k.numbers, func(other Number) bool { return other.Field == n.Field }) {
			if stillHolds := known.First <= lowest && highest <= known.Last && isAboutSameCounter(known, &n); !stillHolds {
				known.Last, known.Given, known.Variants = last, 0, nil
			}
			if known.Preset <= highest {
				known.Preset = 0
			}
			known.First, known.Last = lowest, min(known.Last, last, cmp.Or(known.Preset, math.MaxInt64)-1)
			known.Row, known.Origin, known.KeyColumns = k.draw.Name, k.draw.origin(), k.keyColumnsOf(n.Field)
		}
		if variant := c.variantOf(&n, known); len(known.Variants) < maxVariants && !slices.Contains(known.Variants, variant) {
			known.Variants = append(known.Variants, variant)
		}
		known.Unlock()
	}
}

// NoteGiven notes that the counter of n has given all numbers up to highest. Uncached numbers
// come in order, so the clearance then starts above them, and a counter that goes back asks again.
func (c *Call) NoteGiven(n Number, highest int64) {
	known := c.Target.Clearance(n.Field, n.Place)
	known.Lock()
	defer known.Unlock()
	known.Given = max(known.Given, highest)
	if !IsCached(c.Target, n.Field) {
		known.Given, known.First = highest, highest+1
	}
}

// NotePresets makes the counters ask the table when they reach a number that the caller has set.
func (c *Call) NotePresets(fields []*model.Field) {
	for _, f := range fields {
		if f.IsKey() || slices.ContainsFunc(c.Numbers, func(n Number) bool { return n.Field == f }) {
			continue
		}
		for _, r := range c.Records {
			if r.IsBlank(f.Column) {
				continue
			}
			if place, err := c.Locator.Locate(f, r); err == nil {
				c.NotePreset(f, place, r.Value(f.Column).String())
			}
		}
	}
}

// NotePreset makes a counter ask the table when it reaches value, which a record holds but did not get from that counter.
func (c *Call) NotePreset(f *model.Field, p *model.Place, value string) {
	if f.IsKey() { // It asks only after a collision.
		return
	}
	known := c.Target.Clearance(f, p)
	known.Lock()
	defer known.Unlock()
	n, _ := f.NumberIn(p, cmp.Or(known.Origin, &counter.Origin{}), value)
	if n > known.Given {
		known.Preset, known.Last = min(n, cmp.Or(known.Preset, n)), min(known.Last, n-1)
	}
	// A gapless number that was given may have come back with a rollback.
	known.SeeOwn = known.SeeOwn || n > known.Given || known.Origin == nil || f.Tag.Gapless
}

// Presets returns the gapless numbers that the caller has set. Call it before the
// gapless fields are filled.
func (c *Call) Presets(fields []*model.Field) (presets []Number) {
	for _, f := range fields {
		if !f.Tag.Gapless {
			continue
		}
		for i, r := range c.Records {
			if held := r.Value(f.Column); held != (record.Value{}) {
				presets = append(presets, Number{Record: i, Field: f, Value: held})
			}
		}
	}
	return presets
}

// ErrPreset is the error for a gapless number that the caller has set, and that no stored record holds.
func ErrPreset(n Number) error {
	return fmt.Errorf("seqplugin: %s: %w: record %d has a gapless number that is not stored, perhaps from a transaction that rolled back; "+
		"clear the field and any that print it, or import with db.Clauses(seqplugin.AllowPreset())", n.Field.Label, gorm.ErrInvalidData, n.Record)
}
