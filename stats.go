package seqplugin

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/seqplugin/seqplugin/internal/store"
)

// Stats is what this process has seen of one row of the sequence table.
type Stats struct {
	Name string // the row
	Base string // the sequence that a derived row comes from; otherwise empty

	Cached    int64 // numbers in memory
	Remaining int64 // numbers that were left after this process's last claim
	Range     int64 // numbers from the row's min to the tightest limit of row, fields and formats; 0 before the first claim

	Claims   int64         // claims that succeeded
	Failures int64         // claims that failed
	Waits    int64         // calls that waited for a claim
	WaitTime time.Duration // how long they waited in all
}

// Stats returns the figures of each row that this process has tried to claim
// from, in name order. It sends nothing to the database. A derived row drops
// out when its idle counter is forgotten.
func (a *Allocator) Stats() []Stats {
	var all []Stats
	for _, c := range a.counters.all() {
		if stats := c.stats(); stats.Claims+stats.Failures > 0 {
			all = append(all, stats)
		}
	}
	slices.SortFunc(all, func(a, b Stats) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// tally is the part of Stats that the counter does not keep.
type tally struct {
	mu                                sync.Mutex
	claims, failures, remaining, span int64
}

func (c *rowCounter) stats() Stats {
	cache, t := c.counter.Stats(), &c.tally
	t.mu.Lock()
	defer t.mu.Unlock()
	return Stats{
		Name: c.cursor.Name, Base: c.cursor.Base, Cached: cache.Cached, Remaining: t.remaining, Range: t.span,
		Claims: t.claims, Failures: t.failures, Waits: cache.Waits, WaitTime: cache.WaitTime,
	}
}

func (c *rowCounter) hasClaimed() bool {
	c.tally.mu.Lock()
	defer c.tally.mu.Unlock()
	return c.tally.claims > 0
}

// noteClaim counts and reports a claim, by the tightest limit on its numbers.
func (c *rowCounter) noteClaim(b store.Block, took time.Duration) {
	a, id, t := c.allocator, c.cursor.ID, &c.tally
	limit, _ := a.uses.of(id).tightest(b.Row.Code)
	top := min(b.Top, limit, cmp.Or(c.limit.Load(), limit))
	runsOut := top < b.Top || !a.mayWrap(id)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.claims++
	t.remaining, t.span = max(top-b.Last, 0), max(top-b.Row.Floor(), 0)
	if b.Wrapped {
		a.monitor.emit(Event{Kind: EventWrap, Name: id.Name})
	}
	a.monitor.emit(Event{Kind: EventClaim, Name: id.Name, First: b.First, Last: b.Last, Duration: took})
	if runsOut && t.remaining <= t.span/10 {
		a.monitor.warnOfEnd(id, t.remaining)
	}
}

func (c *rowCounter) noteFailure(err error, took time.Duration, background bool) {
	if c.allocator.life.Err() != nil {
		return // a claim that Close cut short is no failure
	}
	m, t, name := &c.allocator.monitor, &c.tally, c.cursor.Name
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failures++
	m.emit(Event{Kind: EventFailure, Name: name, Duration: took, Err: err})
	if errors.Is(err, ErrRegressed) {
		m.emit(Event{Kind: EventRegression, Name: name, Err: err})
	}
	if background {
		m.warnOfFailure(err)
	}
}
