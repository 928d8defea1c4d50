package alloc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Next returns the next cached number of the named row.
func (a *Allocator) Next(ctx context.Context, name string) (int64, *counter.Origin, error) {
	for {
		n, origin, err := a.counters.named(name).cache.Next(ctx)
		if err == nil || !errors.Is(err, errForgotten) {
			return n, origin, err
		}
	}
}

// NextN returns n cached numbers of the named row, for n > 0.
func (a *Allocator) NextN(ctx context.Context, name string, n int) ([]int64, error) {
	blocks, err := a.take(ctx, a.counters.named(name).id, int64(n))
	if err != nil {
		return nil, err
	}
	numbers := make([]int64, 0, n)
	for _, b := range blocks {
		for i := range b.Len() {
			numbers = append(numbers, b.First+i)
		}
	}
	return numbers, nil
}

// NextString returns the next number in the standard format, with the row's code if code is nil.
func (a *Allocator) NextString(ctx context.Context, name string, code *string) (string, error) {
	var n int64
	var origin *counter.Origin
	today, err := a.takeForToday(name, func(today format.Day) (usable bool, err error) {
		n, origin, err = a.Next(ctx, name)
		return err == nil && !expired(origin, today), err
	})
	if err != nil {
		return "", err
	}
	return format.Standard(today, *cmp.Or(code, &origin.Code), n, format.Digits(origin.Max)), nil
}

// Keep returns the cache of the named row, which then stays in memory until Close.
func (a *Allocator) Keep(name string) *counter.Cache {
	return &a.counters.keep(seqrow.IDOf(name)).cache
}

func (a *Allocator) take(ctx context.Context, id seqrow.ID, n int64) ([]counter.Block, error) {
	for {
		blocks, err := a.counters.get(id).cache.Take(ctx, n)
		if !errors.Is(err, errForgotten) {
			return blocks, err
		}
	}
}

// takeDated is take for numbers that are printed with today's date.
func (a *Allocator) takeDated(ctx context.Context, id seqrow.ID, n int64) (blocks []counter.Block, err error) {
	_, err = a.takeForToday(id.Name, func(today format.Day) (usable bool, err error) {
		blocks, err = a.take(ctx, id, n)
		return !slices.ContainsFunc(blocks, func(b counter.Block) bool { return expired(b.Origin, today) }), err
	})
	if err != nil {
		return nil, err
	}
	return blocks, nil
}

// takeForToday calls take until the numbers that it takes may be printed with today's date, and returns that date.
func (a *Allocator) takeForToday(name string, take func(today format.Day) (usable bool, err error)) (format.Day, error) {
	const attempts = 5 // two are enough unless the clock jumps back and forth
	for range attempts {
		today := a.calendar.Today()
		usable, err := take(today)
		if usable || err != nil {
			return today, err
		}
		a.counters.named(name).drop(func(o *counter.Origin) bool { return expired(o, today) })
	}
	return 0, fmt.Errorf("seqplugin: sequence %q: the date keeps going back between claims; check the clock", name)
}

func expired(o *counter.Origin, today format.Day) bool { return o.LastDay < int32(today) }
