package seqplugin

import (
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/store"
)

// rowCounter joins one row's cache to the table. It is that cache's Source.
type rowCounter struct {
	Counter
	allocator *Allocator
	cursor    store.Cursor // only its ID may be read outside Claim
	limit     atomic.Int64 // the most that the latest records could hold; 0 if they did not say
	tally     tally
	idleness  idleness // guarded by the registry's mutex
}

func (a *Allocator) newRowCounter(id store.ID) *rowCounter {
	c := &rowCounter{allocator: a, cursor: store.Cursor{ID: id}}
	c.counter.Init(id.Name, c, &a.config.counter)
	return c
}

// Claim claims a block on the claim pool.
func (c *rowCounter) Claim(demand counter.Demand) (counter.Block, error) {
	a, id := c.allocator, c.cursor.ID
	table, err := a.tableFor(a.life, id.Name)
	if err != nil {
		return counter.None, err
	}
	if a.uses.of(id).gapless {
		return counter.None, fault.Sequence(ErrInvalidTag, id.Name, "is gapless, so only Create, Assign and NextGapless may take its numbers; use another sequence")
	}
	wrap := a.mayWrap(id)
	lastDay := int32(math.MaxInt32)
	if wrap {
		// An idle process could hold this block through a whole pass, and then
		// print a string that another process has printed that day.
		lastDay = int32(a.calendar.Today())
	}

	start := time.Now()
	b, err := table.Claim(a.life, &c.cursor, demand, wrap)
	if err != nil {
		if !table.IsMissing(err) || !a.uses.of(id).makesRow {
			c.noteFailure(err, time.Since(start), demand.Total == 0)
		}
		if errors.Is(err, ErrRegressed) {
			c.drop(func(*counter.Origin) bool { return true }) // the row no longer reserves them
		}
		return counter.None, err
	}
	c.noteClaim(b, time.Since(start))
	block := blockOf(b)
	block.LastDay = lastDay
	// A prefetch must not begin the next pass while this one is still being used.
	block.Prefetch = b.Row.Step > 1 && table.Caches() && b.Last < b.Top
	return block, nil
}

func blockOf(b store.Block) counter.Block {
	return counter.Block{First: b.First, Last: b.Last, Origin: &counter.Origin{Code: b.Row.Code, Max: b.Row.Max, Repeat: b.Repeat}}
}

func (c *rowCounter) dropOlderThan(today format.Day) {
	c.drop(func(o *counter.Origin) bool { return o.LastDay < int32(today) })
}

func (c *rowCounter) drop(unwanted func(*counter.Origin) bool) {
	c.counter.Trim(func(b counter.Block) counter.Block {
		if unwanted(b.Origin) {
			return counter.None
		}
		return b
	})
}

func (c *rowCounter) dropUpTo(value int64) {
	c.counter.Trim(func(b counter.Block) counter.Block {
		if b.Last <= value {
			return counter.None
		}
		b.First = max(b.First, value+1)
		return b
	})
}
