package numbering

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"math"
	"slices"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/store"
)

// maxVariants ends the questions about a format that prints another text for most records, such as a customer's ID.
const maxVariants = 64

var variantSeed = maphash.MakeSeed()

// passTaken replaces the drawn numbers that records hold already. As a rule the
// counters' clearances cover them all, and then it sends and allocates nothing.
func (c *Call) passTaken(blanks []Number) error {
	for unsure := c.unsureAmong(blanks); len(unsure) > 0; {
		checks, err := c.check(c.Target, unsure)
		if err != nil {
			return err
		}
		unsure = nil
		for _, k := range checks {
			settled, err := c.redraw(k)
			if err != nil {
				return err
			}
			if !settled {
				unsure = append(unsure, k.numbers...)
			}
			c.remember(k)
			k.shareWithOthers()
		}
	}
	for _, n := range blanks {
		if n.newPlace && !n.Field.IsKey() {
			_, highest := n.draw.span()
			c.NoteGiven(n, highest)
		}
	}
	return nil
}

// unsureAmong returns the blanks of the draws that a clearance does not cover.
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
	if n.Field.IsKey() && !c.Target.Sequences.Caches() && c.holdsKeyBetween(c.Target, n.Field, lowest, highest) {
		return false // Without a server that question costs little, and saves a failed call.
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

// variantOf tells apart the records of one counter that could not repeat each other's numbers.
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

// NoteGiven notes that the counter of n has given all numbers up to highest. If they are
// claimed in transactions they come in order, so one that comes again was rolled back or lost.
func (c *Call) NoteGiven(n Number, highest int64) {
	known := c.Target.Clearance(n.Field, n.Place)
	known.Lock()
	defer known.Unlock()
	known.Given = max(known.Given, highest)
	if c.claimsInTransaction(n.Field) {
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

// NotePreset makes the counter of a place ask the table when it reaches a value that a record holds, but did not get from it.
func (c *Call) NotePreset(f *model.Field, p *model.Place, value string) {
	known := c.Target.Clearance(f, p)
	known.Lock()
	defer known.Unlock()
	n, _ := f.NumberIn(p, cmp.Or(known.Origin, &counter.Origin{}), value)
	if n > known.Given {
		known.Preset, known.Last = min(n, cmp.Or(known.Preset, n)), min(known.Last, n-1)
	}
	known.SeeOwn = known.SeeOwn || n > known.Given || known.Origin == nil
}

// check is what the table says about the numbers of one draw.
type check struct {
	draw     *draw
	numbers  []Number
	searches []*search
	known    map[*model.Field]*appdb.Clearance // from before the question

	from, to int64   // the numbers that were asked about
	taken    []int64 // those of them that records hold, in order
	many     bool    // taken has only the highest of them

	isNew   bool // the counter is at its first number
	maySkip bool // it may go on after the highest stored number, and leave out free ones
}

func (k *check) holds(n int64) bool {
	_, found := slices.BinarySearch(k.taken, n)
	return found
}

// check asks the table about the numbers' draws, and returns the answers in the order of their rows.
func (c *Call) check(t appdb.Target, numbers []Number) (checks []*check, err error) {
	seeOwn := false
	byDraw := map[*draw]*check{}
	for _, n := range numbers {
		k := byDraw[n.draw]
		if k == nil {
			k = &check{draw: n.draw, known: map[*model.Field]*appdb.Clearance{}, to: n.draw.origin().Max}
			k.from, _ = n.draw.span()
			k.isNew = !n.Field.IsKey() && k.from == max(n.Field.Tag.Start, 1)
			k.maySkip = (k.isNew || !n.Field.Tag.Gapless) && !t.App.Allocator.MayWrap(n.draw.ID)
			byDraw[n.draw], checks = k, append(checks, k)
		}
		printable, _ := n.Place.Series.Layout.Max()
		k.numbers, k.to = append(k.numbers, n), min(k.to, printable)
		if k.known[n.Field] == nil {
			known := t.Clearance(n.Field, n.Place)
			known.Lock()
			known.Refused = slices.DeleteFunc(known.Refused, func(refused int64) bool { return refused < k.from })
			k.known[n.Field], k.taken = known, append(k.taken, known.Refused...)
			seeOwn = seeOwn || known.SeeOwn || known.Row != "" && known.Row != n.draw.Name
			known.Unlock()
		}
	}
	slices.SortFunc(checks, func(a, b *check) int { return byName(&a.draw.Draw, &b.draw.Draw) })
	if err := c.ask(t, checks, seeOwn); err != nil {
		t.Forget() // A right may have been revoked, which the next description shows.
		return nil, fmt.Errorf("seqplugin: %s: reading the stored numbers: %w; %s", numbers[0].Field.Label, err, store.RunAgain)
	}
	return checks, nil
}

// skipsUpTo returns the number after which the counter goes on, or 0 if it passes only those that are taken.
// A new counter goes on after the highest stored number, and so does a cached one that meets any.
func (c *Call) skipsUpTo(k *check) int64 {
	highest := k.to
	for k.holds(highest) { // Records at the very end of the range must not use the counter up.
		highest--
	}
	below, _ := slices.BinarySearch(k.taken, highest)
	if below == 0 || !k.maySkip {
		return 0
	}
	highest = k.taken[below-1]
	meets := k.many || slices.ContainsFunc(k.draw.Blocks, func(b counter.Block) bool { return k.firstTakenFrom(b.First) <= b.Last })
	// What lies below a cached counter's next number may have gone to faster calls.
	if meets || k.draw.field.Tag.Gapless || k.isNew && highest >= nextOf(c.Target, k.draw.ID) {
		return highest
	}
	return 0
}

// firstTakenFrom returns the number after those that were asked about, if none is taken.
func (k *check) firstTakenFrom(n int64) int64 {
	if at, _ := slices.BinarySearch(k.taken, n); at < len(k.taken) {
		return k.taken[at]
	}
	return max(k.to, k.to+1) // The sum may overflow.
}

// firstFreeFrom returns the first number from n on that the counter may give.
func (k *check) firstFreeFrom(n, skipsUpTo int64) int64 {
	for n = max(n, skipsUpTo+1); n < k.to && k.holds(n); {
		n++
	}
	return n
}

// redraw drops the numbers that are not free, moves the counter past the next ones that are not, and draws
// as many again. It reports false if the row has wrapped or grown, to numbers that were not asked about.
func (c *Call) redraw(k *check) (settled bool, err error) {
	if len(k.taken) == 0 {
		return true, nil
	}
	slices.Sort(k.taken)
	d, skipsUpTo := k.draw, c.skipsUpTo(k)
	more := &draw{Draw: d.Draw, field: d.field}
	d.Blocks, settled = nil, true
	for offered := map[int64]bool{}; ; {
		var last int64
		for range more.Count {
			n, origin := more.Next()
			if offered[n] {
				return false, fault.Sequence(fault.ErrExhausted, d.Name, "has no number that is not stored; %s", d.field.HowToGoOn())
			}
			offered[n], last, settled = true, n, settled && k.from <= n && n <= k.to
			if n > skipsUpTo && !k.holds(n) {
				d.Blocks = append(d.Blocks, counter.Block{First: n, Last: n, Origin: origin})
			}
		}
		more.Count, more.Blocks = d.Count-int64(len(d.Blocks)), nil
		if more.Count == 0 {
			return settled, nil
		}
		if err := c.advance(c.Target, d, max(last, k.firstFreeFrom(last, skipsUpTo)-1)); err != nil {
			return false, err
		}
		if err := c.take(draws{d.Name: more}); err != nil {
			return false, err
		}
	}
}

// advance moves the draw's counter so that the numbers up to used are not given.
func (c *Call) advance(t appdb.Target, d *draw, used int64) error {
	if c.claimsInTransaction(d.field) {
		return t.Sequences.InTx(t.Conn()).Advance(t.Context(), store.Mark{ID: d.ID, Value: used})
	}
	return t.App.Allocator.Advance(t.Context(), d.Name, used)
}

// remember notes how far the way is clear from the draw's numbers on.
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

// FirstFree returns what the call's one record would get if its counter gave n. It moves nothing.
func (c *Call) FirstFree(f *model.Field, p *model.Place, n int64, origin *counter.Origin) (int64, error) {
	d := &draw{field: f}
	d.ID, d.Count, d.Blocks = p.ID, 1, []counter.Block{{First: n, Last: n, Origin: origin}}
	checks, err := c.check(c.Target, []Number{{Field: f, Place: p, draw: d}})
	if err != nil {
		return 0, err
	}
	free := checks[0].firstFreeFrom(n, c.skipsUpTo(checks[0]))
	if free != n {
		c.Target.Revoke(f, p) // The next Create must come to the same number.
	}
	return free, nil
}
