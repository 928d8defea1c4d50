package alloc

import (
	"errors"
	"math"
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
	cursor    store.Cursor // for the claim under way alone
	limit     atomic.Int64 // the most that the latest records could hold; 0 if they did not say
	highest   atomic.Int64 // of the numbers claimed on the claim pool
	inTx      atomic.Bool  // a transaction of the app has drawn on it
	figures   figures
	idleness  idleness // guarded by the registry's mutex
}

func (a *Allocator) newRowCounter(id seqrow.ID) *rowCounter {
	c := &rowCounter{allocator: a, id: id, cursor: store.Cursor{ID: id}}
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
	terms, err := c.terms()
	if err != nil {
		return counter.None, err
	}
	lastDay := neverExpires
	if terms.Wrap {
		// An idle process could hold this block through a whole pass, and then
		// print a string that another process has printed that day.
		lastDay = int32(a.calendar.Today())
	}

	start := time.Now()
	won, err := table.Claim(a.life, store.Request{Cursor: &c.cursor, Demand: demand, Terms: terms})
	took := time.Since(start)
	if err != nil {
		c.claimFailed(err, took, demand)
		return counter.None, err
	}
	return c.claimSucceeded(won, took, lastDay), nil
}

// neverExpires is the last day of a block from a row that does not wrap.
const neverExpires int32 = math.MaxInt32

// terms returns how the row is claimed on the claim pool, or why it may not be.
func (c *rowCounter) terms() (store.Terms, error) {
	a := c.allocator
	rules := a.uses.of(c.id)
	if rules.gapless {
		return store.Terms{}, fault.Sequence(fault.ErrInvalidTag, c.id.Name,
			"is gapless, so only Create, Assign and NextGapless may take its numbers; use another sequence")
	}
	return store.Terms{Wrap: a.MayWrap(c.id), Limits: rules.limits, TimeFloor: rules.timeFloor, InTx: c.inTx.Load()}, nil
}

func (c *rowCounter) claimSucceeded(won store.Block, took time.Duration, lastDay int32) counter.Block {
	c.noteClaim(won, took)
	block := blockOf(won)
	block.LastDay = lastDay
	if c.allocator.Attached().Caches() {
		c.highest.Store(max(c.highest.Load(), won.Last))
		// A prefetch must not begin the next pass while this one is still being used.
		block.Prefetch = won.Row.Step > 1 && won.Last < won.Top
	}
	return block
}

func (c *rowCounter) claimFailed(err error, took time.Duration, demand counter.Demand) {
	a := c.allocator
	callerMakesRow := a.Attached().IsMissing(err) && a.uses.of(c.id).makesRow
	if !callerMakesRow && !a.Closed() {
		c.noteFailure(err, took)
		if demand.Total == 0 { // no caller sees the error
			a.monitor.warnOfFailure(err)
		}
	}
	if errors.Is(err, fault.ErrRegressed) {
		c.drop(func(*counter.Origin) bool { return true }) // other processes may have claimed them meanwhile
	}
}

func blockOf(b store.Block) counter.Block {
	origin := &counter.Origin{Code: b.Row.Code, Min: b.Row.Min, Max: b.Row.Max, Repeat: b.Repeat, Epoch: b.Epoch}
	return counter.Block{First: b.First, Last: b.Last, Origin: origin}
}

func (c *rowCounter) drop(unwanted func(*counter.Origin) bool) {
	c.cache.Trim(func(b counter.Block) counter.Block {
		if unwanted(b.Origin) {
			return counter.None
		}
		return b
	})
}

func (c *rowCounter) dropUpTo(value int64) {
	c.cache.Trim(func(b counter.Block) counter.Block {
		if b.Last <= value {
			return counter.None
		}
		b.First = max(b.First, value+1)
		return b
	})
}
