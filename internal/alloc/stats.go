package alloc

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Stats is what this process has seen of one row. The root package documents the fields.
type Stats struct {
	Name, Base               string
	Cached, Remaining, Range int64
	Claims, Failures, Waits  int64
	WaitTime                 time.Duration
}

// Stats returns the figures of each row that this process has tried to claim from, in name order.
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

// figures is the part of Stats that the cache does not keep.
type figures struct {
	mu                                sync.Mutex // is held while an event is posted, to keep a row's events in order
	claims, failures, remaining, span int64
}

func (c *rowCounter) stats() Stats {
	cache, f := c.cache.Stats(), &c.figures
	f.mu.Lock()
	defer f.mu.Unlock()
	return Stats{
		Name: c.id.Name, Base: c.id.Base, Cached: cache.Cached, Remaining: f.remaining, Range: f.span,
		Claims: f.claims, Failures: f.failures, Waits: cache.Waits, WaitTime: cache.WaitTime,
	}
}

func (c *rowCounter) hasClaimed() bool {
	c.figures.mu.Lock()
	defer c.figures.mu.Unlock()
	return c.figures.claims > 0
}

// noteClaim counts and reports a claim, by the tightest limit on its numbers.
func (c *rowCounter) noteClaim(b store.Block, took time.Duration) {
	a, f := c.allocator, &c.figures
	rules, wraps := a.uses.of(c.id), a.MayWrap(c.id)
	limit, _ := rules.tightest(b.Row.Code)
	if !wraps && b.Top == b.Row.Max {
		b.Top = rules.limits.GrownMax(seqrow.Stored{Row: b.Row, Capacity: limit})
	}
	top := min(b.Top, limit, cmp.Or(c.limit.Load(), limit))
	runsOut := top < b.Top || !wraps || rules.limits.IsEnd(seqrow.Stored{Row: b.Row, Capacity: seqrow.MaxSafe})

	f.mu.Lock()
	defer f.mu.Unlock()
	f.claims++
	f.remaining = max(top-b.Last, 0)
	f.span = max(top-b.Row.Floor(), 0)
	if b.Wrapped {
		a.monitor.emit(Event{Kind: eventWrap, Name: c.id.Name})
	}
	a.monitor.emit(Event{Kind: eventClaim, Name: c.id.Name, First: b.First, Last: b.Last, Duration: took})
	if b.Lead > 0 {
		a.monitor.warnOfLead(c.id, b.Lead)
	}
	if runsOut && f.remaining <= f.span/10 {
		a.monitor.warnOfEnd(c.id, f.remaining)
	}
}

// noteFailure counts and reports a claim that failed.
func (c *rowCounter) noteFailure(err error, took time.Duration) {
	a, f := c.allocator, &c.figures
	if a.Closed() {
		return // a claim that Close cut short is no failure
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failures++
	a.monitor.emit(Event{Kind: eventFailure, Name: c.id.Name, Duration: took, Err: err})
	if errors.Is(err, fault.ErrRegressed) {
		a.monitor.emit(Event{Kind: eventRegression, Name: c.id.Name, Err: err})
	}
}
