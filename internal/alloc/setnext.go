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

// SetNext makes n the next number of a row, through that view of the table. A number
// that the row has passed is still allowed while this process has it in memory.
func (a *Allocator) SetNext(ctx context.Context, table *store.Table, id seqrow.ID, n int64) error {
	if err := a.requireSettable(id); err != nil {
		return err
	}
	feedsDerivedRows := id.Base == "" && len(a.uses.of(seqrow.ID{Base: id.Name}).fields) > 0
	heldBefore, _, _ := a.Held(id.Name, false)
	err := table.SetNext(ctx, store.Next{ID: id, Number: n, KeepMin: feedsDerivedRows})

	var passed *store.PassedError
	switch {
	case errors.As(err, &passed):
		err = a.unlessHeld(passed)
	case err == nil && heldBefore > n: // the row has wrapped since, or gone back
		a.counters.get(id).drop(func(*counter.Origin) bool { return true })
	}
	if err == nil {
		a.DropUpTo(id.Name, n-1)
	}
	return err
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

// unlessHeld returns the refusal, unless the number is in memory.
func (a *Allocator) unlessHeld(passed *store.PassedError) error {
	c := a.counters.existing(passed.Name)
	if c == nil {
		return passed
	}
	if c.holds(passed.Number) {
		return nil
	}
	first, _, held := a.Held(passed.Name, false)
	if held && first < passed.Lowest {
		passed.Held = first
	}
	return passed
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
