package alloc

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Held returns the next number of a row that is in memory, if there is one.
// With dated, it passes over those that may no longer be printed with today's date.
func (a *Allocator) Held(name string, dated bool) (int64, *counter.Origin, bool) {
	c := a.counters.existing(name)
	if c == nil {
		return 0, nil, false
	}
	today := a.calendar.Today()
	return c.cache.Peek(func(o *counter.Origin) bool { return !dated || !expired(o, today) })
}

// Foresee returns the first number that a claim on row would win now. It changes nothing.
func (a *Allocator) Foresee(ctx context.Context, table *store.Table, id seqrow.ID, row seqrow.Row) (int64, *counter.Origin, error) {
	n, err := table.Foresee(ctx, id, row, a.termsOf(id))
	return n, &counter.Origin{Code: row.Code, Max: row.Max}, err
}

// Claimed returns the highest number that this process has claimed from a row on the claim pool, or 0.
// A row that is made again must start no lower, or it would count as having gone back.
func (a *Allocator) Claimed(name string) int64 {
	if c := a.counters.existing(name); c != nil {
		return c.highest.Load()
	}
	return 0
}

// SetNext makes n the next number of a row, through that view of the table. A number
// that the row has passed is still allowed while this process has it in memory.
func (a *Allocator) SetNext(ctx context.Context, table *store.Table, id seqrow.ID, n int64) error {
	if err := a.requireSettable(id); err != nil {
		return err
	}
	feedsDerivedRows := id.Base == "" && len(a.uses.of(seqrow.ID{Base: id.Name}).fields) > 0
	held, _, _ := a.Held(id.Name, false)
	lowest, err := table.SetNext(ctx, id, n, feedsDerivedRows)
	passed := errors.Is(err, fault.ErrRegressed)
	switch {
	case passed && a.counters.get(id).holds(n):
	case passed && 0 < held && held < lowest:
		return fault.Sequence(fault.ErrRegressed, id.Name,
			"has passed %d; the lowest number that is allowed is %d in this process, which has it in memory, and %d in any", n, held, lowest)
	case err != nil:
		return err
	case held > n: // The row has wrapped or gone back since these numbers were claimed.
		a.counters.get(id).drop(everyOrigin)
	}
	a.DropUpTo(id.Name, n-1)
	return nil
}

// requireSettable refuses a row whose claims would pass over the number that was set.
func (a *Allocator) requireSettable(id seqrow.ID) error {
	if a.HasTimeFloor(id) {
		return fault.Sequence(fault.ErrInvalidSequence, id.Name,
			"has a time floor, so the clock decides its next number; move it with Advance, or drop the floor")
	}
	if a.config.JavaInterop && id.Base == "" {
		return fault.Sequence(fault.ErrInvalidSequence, id.Name,
			"skips a step at each claim under WithJavaInterop, so its next number cannot be set; move it with Advance")
	}
	return nil
}

// holds reports whether n is among the numbers in memory.
func (c *rowCounter) holds(n int64) bool {
	var found atomic.Bool // Trim calls the function again later, on the goroutine of a claim that is under way.
	c.cache.Trim(func(b counter.Block) counter.Block {
		if b.First <= n && n <= b.Last {
			found.Store(true)
		}
		return b
	})
	return found.Load()
}
