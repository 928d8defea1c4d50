package numbering

import (
	"fmt"
	"slices"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// passTaken replaces the drawn numbers that stored records hold already. As a rule the process knows
// that the numbers are free (see appdb.Clearance), and then passTaken sends and allocates nothing.
func (c *Call) passTaken(blanks []Number) error {
	for unsure := c.unsureAmong(blanks); len(unsure) > 0; {
		checks, err := c.check(c.Target, unsure, upwards)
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

// check is what the table says about the numbers of one draw.
type check struct {
	draw     *draw
	undealt  alloc.Draw // a copy of the draw, to tell which number each blank would get
	numbers  []Number
	searches []*search
	known    map[*model.Field]*appdb.Clearance // as they were before the table was asked

	from, to int64   // the numbers that were asked about
	taken    []int64 // those of them that records hold, in order
	many     bool    // records hold more than a page of them, and taken has only the highest

	isNew   bool // the counter is at its first number
	maySkip bool // it may go on after the highest stored number, and leave out free ones
}

func (k *check) holds(n int64) bool {
	_, found := slices.BinarySearch(k.taken, n)
	return found
}

// extent is which numbers a check asks about.
type extent int

const (
	upwards   extent = iota // the drawn numbers, and all that the counter can give after them
	onlyDrawn               // from the lowest drawn number to the highest, and only among the stored records
)

// check asks the table about the numbers' draws, and returns the answers in the order of their rows.
func (c *Call) check(t appdb.Target, numbers []Number, asked extent) (checks []*check, err error) {
	seeOwn := false
	byDraw := map[*draw]*check{}
	for _, n := range numbers {
		k := byDraw[n.draw]
		if k == nil {
			k = &check{draw: n.draw, known: map[*model.Field]*appdb.Clearance{}, to: n.draw.origin().Max}
			k.undealt.Blocks = slices.Clone(n.draw.Blocks)
			k.from, _ = n.draw.span()
			k.isNew = !n.Field.IsKey() && k.from == max(n.Field.Tag.Start, 1)
			k.maySkip = (k.isNew || !n.Field.Tag.Gapless) && !t.App.Allocator.MayWrap(n.draw.ID)
			if asked == onlyDrawn {
				_, k.to = n.draw.span()
				k.maySkip = false
			}
			byDraw[n.draw], checks = k, append(checks, k)
		}
		if n.Origin == nil {
			n.N, _ = n.dealtFrom(&k.undealt, k.numbers)
		}
		printable, _ := n.Place.Series.Layout.Max()
		k.numbers, k.to = append(k.numbers, n), min(k.to, printable)
		if k.known[n.Field] == nil {
			known := t.Clearance(n.Field, n.Place)
			known.Lock()
			if asked == upwards { // After a failure, the counter goes back below the drawn numbers.
				known.Refused = slices.DeleteFunc(known.Refused, func(refused int64) bool { return refused < k.from })
			}
			k.known[n.Field], k.taken = known, append(k.taken, known.Refused...)
			seeOwn = seeOwn || known.SeeOwn || known.Row != "" && known.Row != n.draw.Name
			known.Unlock()
		}
	}
	slices.SortFunc(checks, func(a, b *check) int { return byName(&a.draw.Draw, &b.draw.Draw) })
	beside := c.Records
	if asked == onlyDrawn {
		beside = nil
	}
	if err := c.ask(t, checks, seeOwn, beside); err != nil {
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
	// Stored numbers below a cached counter's next one may be its own, which it gave to faster calls.
	if meets || k.draw.field.Tag.Gapless || k.isNew && highest >= nextOf(c.Target, k.draw.ID) {
		return highest
	}
	return 0
}

// firstTakenFrom returns the first taken number from n on. If there is none, it returns the end of the range plus 1.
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

// redraw drops the drawn numbers that are taken, moves the counter past any taken ones that follow, and draws replacements.
// It reports false if the table must be asked again: a replacement is outside the range that was asked
// about, as when the row has wrapped, or records get codes that were asked about only for other records.
func (c *Call) redraw(k *check) (settled bool, err error) {
	if len(k.taken) == 0 {
		return true, nil
	}
	slices.Sort(k.taken)
	d, skipsUpTo := k.draw, c.skipsUpTo(k)
	more := &draw{Draw: d.Draw, field: d.field}
	asksByRecord := len(k.searches) > 1 && slices.ContainsFunc(k.searches, func(s *search) bool { return !s.sorts() })
	offered := map[int64]bool{}
	d.Blocks, settled = nil, true
	for replacing := false; ; replacing = true {
		var last int64
		for range more.Count {
			n, origin := more.Next()
			if offered[n] {
				return false, fault.Sequence(fault.ErrExhausted, d.Name, "has no number that is not stored; %s", d.field.HowToGoOn())
			}
			offered[n], last = true, n
			if replacing && (asksByRecord || n < k.from || n > k.to) {
				settled = false
			}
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
	if !IsCached(t, d.field) {
		return t.Sequences.InTx(t.Conn()).Advance(t.Context(), store.Mark{ID: d.ID, Value: used})
	}
	return t.App.Allocator.Advance(t.Context(), d.Name, used)
}

// WouldAsk reports whether Create would ask the table before it gave n to the call's one record.
func (c *Call) WouldAsk(f *model.Field, p *model.Place, n int64, origin *counter.Origin) bool {
	if f.IsKey() {
		return !IsCached(c.Target, f)
	}
	return !c.isClear(&redrawn([]Number{{Field: f, Place: p, N: n, Origin: origin}})[0])
}

// FirstFree returns what the call's one record would get if its counter gave n. It moves nothing.
func (c *Call) FirstFree(f *model.Field, p *model.Place, n int64, origin *counter.Origin) (int64, error) {
	numbers := append([]Number{{Field: f, Place: p, N: n, Origin: origin}}, c.followersOf(f, n, origin)...)
	checks, err := c.check(c.Target, redrawn(numbers), upwards)
	if err != nil {
		return 0, err
	}
	free := checks[0].firstFreeFrom(n, c.skipsUpTo(checks[0]))
	if free != n {
		c.Target.Revoke(f, p) // The next Create must come to the same number.
	}
	return free, nil
}

// redrawn returns a copy of numbers that were handed out, with new draws that hold them
// again, so that check can ask about them.
func redrawn(numbers []Number) []Number {
	numbers = slices.Clone(numbers)
	all := draws{}
	for i, n := range numbers {
		d := all.at(n.Field, n.Place)
		d.Blocks, numbers[i].draw = append(d.Blocks, counter.Block{First: n.N, Last: n.N, Origin: n.Origin}), d
	}
	return numbers
}

// nextOf returns a counter's next number, from memory or from its row. It returns 0 if the row cannot be read.
func nextOf(t appdb.Target, id seqrow.ID) int64 {
	if next, _, held := t.App.Allocator.Held(id.Name, false); held {
		return next
	}
	row, err := t.OnClaimPool().Row(t.Context(), id)
	if err != nil {
		return 0
	}
	return row.Value + 1
}

// Doubt is called after a duplicate-key error. It makes the call's counters ask the table at
// their next use, unless cause names a key that holds no generated number. It sends nothing.
func (c *Call) Doubt(cause error) {
	keys, _ := appdb.UniqueKeys(c.Model.Schema, c.Target.Described())
	key := c.violatedKey(keys, cause)
	if c.isUntagged(key) {
		return
	}
	for _, n := range c.Numbers {
		c.Target.Revoke(n.Field, n.Place)
		if key != nil && key.Has(n.Field.Column.DBName) && n.Field.Tag.Gapless {
			c.refused = &n
		}
	}
}

// FindCollision follows a write that failed with a duplicate key. If stored records hold numbers
// that the call generated, it returns an ErrRegressed. It returns nil for an ordinary duplicate, and if it
// cannot tell. conn is the caller's connection. With mayBeOwn, the insert may have been sent twice.
func (c *Call) FindCollision(conn gorm.ConnPool, cause error, mayBeOwn bool) (collision error) {
	if len(c.Numbers) == 0 {
		return nil
	}
	if table := c.Target.Described(); table != nil && c.violatedKey(table.Keys, cause) == nil {
		c.Target.Forget() // The key may have been added since.
	}
	c.Target.ReadAfterFailure(conn, func(t appdb.Target) bool {
		table, err := t.Describe()
		if err != nil {
			return false
		}
		if keys, _ := appdb.UniqueKeys(c.Model.Schema, table); c.isUntagged(c.violatedKey(keys, cause)) {
			return true
		}
		stored := c.storedAmong(t, c.Numbers)
		if len(stored) == 0 {
			return false
		}
		if !mayBeOwn || !c.looksLikeOwnInsert(t, stored) {
			c.moveCachedCounters(t, stored)
			collision = errCollision(stored[0].Field)
		}
		return true
	})
	if c.refused != nil && collision == nil {
		return c.passUnreadable(c.refused)
	}
	return collision
}

// passUnreadable follows a collision on a gapless number whose holder cannot be read, so that every retry would get it again.
func (c *Call) passUnreadable(n *Number) error {
	if len(c.Records) > 1 {
		return fmt.Errorf("seqplugin: %s: a unique key has refused a number of the batch, and no record that holds it can be read; "+
			"if you did not set that number, and a retry fails too, create records one at a time until it is passed", n.Field.Label)
	}
	// The holder may be in the aborted transaction, and roll back with it. Only a call that asked beforehand knows that it is not.
	if c.InAppTransaction() && c.Target.Dialect().Traits().FailureAborts && !n.draw.unsure {
		// The call that gets n next must ask, even if an earlier call of its transaction has.
		c.NotePreset(n.Field, n.Place, n.Value.String())
	} else {
		c.Target.Revoke(n.Field, n.Place, n.N)
	}
	return errCollision(n.Field)
}

func errCollision(f *model.Field) error {
	return fmt.Errorf("%w: %s got a number from sequence %q that a stored record already has; "+
		"the sequence moves past the stored numbers, so try again", fault.ErrRegressed, f.Label, f.Sequence)
}

// storedAmong returns the numbers that stored records hold, or none if the table cannot be read.
func (c *Call) storedAmong(t appdb.Target, numbers []Number) (stored []Number) {
	checks, _ := c.check(t, redrawn(numbers), onlyDrawn)
	for _, k := range checks {
		for _, n := range k.numbers {
			if k.holds(n.N) && slices.ContainsFunc(k.searches, func(s *search) bool { return s.unique && s.field == n.Field }) {
				stored = append(stored, n)
			}
		}
	}
	return stored
}

// looksLikeOwnInsert reports whether the stored records may be the call's own, from an insert that was sent
// twice. Then all of the call's keys are stored, and unlike after an import, the counter's next key is not.
func (c *Call) looksLikeOwnInsert(t appdb.Target, stored []Number) bool {
	notKey := func(n Number) bool { return !n.Field.Column.PrimaryKey }
	keys := slices.DeleteFunc(slices.Clone(c.Numbers), notKey)
	if len(slices.DeleteFunc(slices.Clone(stored), notKey)) < len(keys) {
		return false
	}
	at := slices.IndexFunc(stored, func(n Number) bool { return n.Field.IsKey() })
	if at < 0 {
		return true
	}
	next := stored[at]
	next.N = nextOf(t, next.Place.ID)
	return len(c.storedAmong(t, []Number{next})) == 0 || nextOf(t, next.Place.ID) != next.N // Another call may have stored it meanwhile.
}

// moveCachedCounters moves the counters past the stored numbers now, since this process may end before
// the retry. If that fails, the next use of a counter moves it.
func (c *Call) moveCachedCounters(t appdb.Target, stored []Number) {
	cached := slices.DeleteFunc(redrawn(stored), func(n Number) bool { return !IsCached(t, n.Field) })
	checks, _ := c.check(t, cached, upwards)
	for _, k := range checks {
		if highest := c.skipsUpTo(k); highest > 0 {
			_ = c.advance(t, k.draw, highest)
		}
	}
}

func (c *Call) violatedKey(keys []dialect.Key, cause error) *dialect.Key {
	d := c.Target.Dialect()
	for _, key := range keys {
		if d.Classify(cause) == dialect.Duplicate && d.Violates(cause, key) {
			return &key
		}
	}
	return nil
}

// isUntagged reports whether key is known, and holds no generated number, not even in an expression.
func (c *Call) isUntagged(key *dialect.Key) bool {
	return key != nil && !slices.Contains(key.Columns, "") &&
		!slices.ContainsFunc(c.Numbers, func(n Number) bool { return key.Has(n.Field.Column.DBName) })
}
