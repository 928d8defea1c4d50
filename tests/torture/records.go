package torture

import (
	"iter"
	"slices"
	"time"
)

// A loss is a stretch of time whose commits the server may no longer have.
type loss struct{ from, until time.Time }

// Crash notes that the server has just died, and lost the commits that it had
// not flushed. It excuses no duplicate of a cached number, and no gap: a gapless
// number and its record are lost together.
func (c *Checker) Crash(at time.Time) {
	if c.limits.Loss > 0 {
		c.Rewind(at, at)
	}
}

// Rewind is Crash for a server that will come back with its data of an earlier time, claims
// included. It too excuses only missing records: a number stays taken though its record is lost.
func (c *Checker) Rewind(to, at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.losses = append(c.losses, loss{from: to.Add(-c.limits.Loss), until: at})
}

// Settle compares the records that were reported since its last call with the
// stored ones, which load finds by their Ref, and then forgets them.
func (c *Checker) Settle(load func(reported []Record) iter.Seq[Record]) {
	c.mu.Lock()
	draws := c.unsettled
	c.unsettled = nil
	c.mu.Unlock()

	var reported []Record
	for _, d := range draws {
		reported = append(reported, d.Records...)
	}
	stored := map[Record]bool{}
	for record := range load(reported) {
		stored[record] = true
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range draws {
		for _, record := range d.Records {
			switch {
			case stored[record]:
				c.totals.Compared++
			case c.mayBeLost(d):
				c.totals.Lost++
			default:
				c.violate(MemoryDiffers, "worker %d held %+v after %s at %v, and its table does not", d.Worker, record, d.Work, d.End)
			}
		}
	}
}

func (c *Checker) mayBeLost(d Draw) bool {
	return slices.ContainsFunc(c.losses, func(l loss) bool { return d.Start.Before(l.until) && !d.End.Before(l.from) })
}

// Tables checks all the stored records at the end, against each other and
// against the value of each gapless row. They must come sorted by Table and Ref.
func (c *Checker) Tables(records iter.Seq[Record], values map[string]int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	counters := map[string]holdings{}
	for counter := range values {
		counters[counter] = nil
	}
	var previous Record
	for record := range records {
		if record.Table == previous.Table && record.Ref == previous.Ref {
			c.violate(StoredTwice, "%+v and %+v", previous, record)
		}
		previous = record
		if record.Number == 0 {
			continue
		}
		c.totals.GaplessNumbers++
		held := counters[record.Counter]
		if _, overlaps := held.add(holding{Span: Span{record.Number, record.Number}}); overlaps {
			c.violate(Duplicate, "another record has the number of %+v", record)
		}
		counters[record.Counter] = held
	}
	for counter, held := range counters {
		var want holdings
		if n := values[counter]; n > 0 {
			want = holdings{{Span: Span{1, n}}}
			c.totals.GaplessCounters++
		}
		if !slices.Equal(held, want) {
			c.violate(NotGapless, "%s stands at %d, and its records hold %d runs, first %v",
				counter, values[counter], len(held), held[:min(len(held), 5)])
		}
	}
}
