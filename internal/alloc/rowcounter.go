package alloc

import (
	"cmp"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// rowCounter is the counter of one row. It is the Source of its own cache.
type rowCounter struct {
	cache     counter.Cache
	allocator *Allocator
	id        seqrow.ID
	cursor    store.Cursor // only the claim under way may use it
	limit     atomic.Int64 // the most that the latest records could hold; 0 if they did not say
	highest   atomic.Int64 // of the numbers claimed on the claim pool
	inTx      atomic.Bool  // a transaction of the app has drawn on it
	idleness  idleness     // guarded by the registry's mutex

	mu      sync.Mutex // guards figures, and is held while an event is posted, to keep a row's events in order
	figures Stats      // those that the cache does not keep
}

func (a *Allocator) newRowCounter(id seqrow.ID) *rowCounter {
	c := &rowCounter{allocator: a, id: id, figures: Stats{Name: id.Name, Base: id.Base}}
	c.cache.Init(id.Name, c, &a.config.Counter)
	return c
}

// Claim claims a block on the claim pool.
func (c *rowCounter) Claim(demand counter.Demand) (counter.Block, error) {
	a := c.allocator
	table, err := a.Table(a.life, c.id.Name)
	if err != nil {
		return counter.None, err
	}
	request, err := c.request()
	if err != nil {
		return counter.None, err
	}
	request.Demand = demand
	lastDay := neverExpires
	if request.Wrap {
		// An idle process could hold this block through a whole pass, and then
		// print a string that another process has printed that day.
		lastDay = int32(a.calendar.Today())
	}

	start := time.Now()
	won, err := table.Claim(a.life, request)
	took := time.Since(start)
	if err != nil {
		c.claimFailed(err, took, demand)
		return counter.None, err
	}
	return c.claimSucceeded(won, took, lastDay), nil
}

// neverExpires is the last day of a block from a row that does not wrap.
const neverExpires int32 = math.MaxInt32

// request returns a request, with no demand yet, for a claim on the claim pool. It refuses a gapless row.
func (c *rowCounter) request() (store.Request, error) {
	if c.allocator.uses.of(c.id).gapless {
		return store.Request{}, fault.Sequence(fault.ErrInvalidTag, c.id.Name,
			"is gapless, so only Create, Assign and NextGapless may take its numbers; use another sequence")
	}
	request := store.Request{ID: c.id, Terms: c.allocator.termsOf(c.id), Cursor: &c.cursor}
	request.InTx = c.inTx.Load()
	return request, nil
}

func (c *rowCounter) claimSucceeded(won store.Block, took time.Duration, lastDay int32) counter.Block {
	c.noteClaim(won, took)
	won.LastDay = lastDay
	if c.allocator.Attached().Caches() {
		c.highest.Store(max(c.highest.Load(), won.Last))
		// A prefetch must not begin the next pass while this one is still being used.
		won.Prefetch = won.Row.Step > 1 && won.Last < won.Row.Top()
	}
	return won.Block
}

func (c *rowCounter) claimFailed(err error, took time.Duration, demand counter.Demand) {
	a := c.allocator
	callerMakesRow := a.Attached().IsMissing(err) && a.uses.of(c.id).makesRow
	if !callerMakesRow && !a.Closed() {
		c.noteFailure(err, took)
		if demand.Total == 0 { // It was a prefetch, so no caller sees the error.
			a.monitor.warnOfFailure(err)
		}
	}
	if errors.Is(err, fault.ErrRegressed) {
		c.drop(everyOrigin) // Other processes may have claimed the same numbers meanwhile.
	}
}

// noteClaim counts and reports a claim. What remains is measured against the tightest limit on the row's numbers.
func (c *rowCounter) noteClaim(b store.Block, took time.Duration) {
	a, f := c.allocator, &c.figures
	rules, wraps := a.uses.of(c.id), a.MayWrap(c.id)
	limit, _ := rules.tightest(b.Code)
	rowTop := b.Row.Top()
	if !wraps && rowTop == b.Max {
		rowTop = rules.limits.GrownMax(seqrow.Stored{Row: b.Row.Row, Capacity: limit})
	}
	top := min(rowTop, limit, cmp.Or(c.limit.Load(), limit))
	runsOut := top < rowTop || !wraps || rules.limits.IsEnd(seqrow.Stored{Row: b.Row.Row, Capacity: seqrow.MaxSafe})

	c.mu.Lock()
	defer c.mu.Unlock()
	f.Claims++
	f.Remaining = max(top-b.Last, 0)
	f.Range = max(top-b.Row.Floor(), 0)
	if b.Wrapped {
		a.monitor.emit(Event{Kind: eventWrap, Name: c.id.Name})
	}
	a.monitor.emit(Event{Kind: eventClaim, Name: c.id.Name, First: b.First, Last: b.Last, Duration: took})
	if b.Lead > 0 {
		a.monitor.warnOfLead(c.id, b.Lead)
	}
	if runsOut && f.Remaining <= f.Range/10 {
		a.monitor.warnOfEnd(c.id, f.Remaining)
	}
}

// noteFailure counts and reports a claim that failed.
func (c *rowCounter) noteFailure(err error, took time.Duration) {
	a := c.allocator
	if a.Closed() {
		return // A claim that Close cut short is no failure.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.figures.Failures++
	a.monitor.emit(Event{Kind: eventFailure, Name: c.id.Name, Duration: took, Err: err})
	if errors.Is(err, fault.ErrRegressed) {
		a.monitor.emit(Event{Kind: eventRegression, Name: c.id.Name, Err: err})
	}
}

func (c *rowCounter) stats() Stats {
	cache := c.cache.Stats()
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.figures
	stats.Cached, stats.Waits, stats.WaitTime = cache.Cached, cache.Waits, cache.WaitTime
	return stats
}

// drop drops the blocks in memory that came from unwanted claims.
func (c *rowCounter) drop(unwanted func(*counter.Origin) bool) {
	c.cache.Trim(func(b counter.Block) counter.Block {
		if unwanted(b.Origin) {
			return counter.None
		}
		return b
	})
}

func everyOrigin(*counter.Origin) bool { return true }

func (c *rowCounter) dropUpTo(value int64) {
	c.cache.Trim(func(b counter.Block) counter.Block {
		if b.Last <= value {
			return counter.None
		}
		b.First = max(b.First, value+1)
		return b
	})
}
