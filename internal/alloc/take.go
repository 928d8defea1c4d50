package alloc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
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

// Draw is the numbers that one statement takes from one row.
type Draw struct {
	seqrow.ID
	Count  int64
	Dated  bool  // they are printed with a date
	InTx   bool  // the caller holds a transaction open while it waits for them
	Limit  int64 // the largest number that these records can hold; 0 if Use.Limit is the only limit
	Blocks []counter.Block
}

// Next removes the first of the numbers that the draw was given, and returns it.
func (d *Draw) Next() (int64, *counter.Origin) {
	b := d.Blocks[0]
	if b.First == b.Last {
		d.Blocks = d.Blocks[1:]
	} else {
		d.Blocks[0].First++
	}
	return b.First, b.Origin
}

// Take gives cached numbers to each draw. The draws must be in name order.
func (a *Allocator) Take(ctx context.Context, draws []*Draw) error {
	for chunk := range slices.Chunk(draws, store.MostTogether) {
		a.beginTogether(chunk)
		for _, d := range chunk {
			if err := a.fill(ctx, d); err != nil {
				return fault.AboutRow(d.Name, err)
			}
		}
	}
	return nil
}

func (a *Allocator) fill(ctx context.Context, d *Draw) (err error) {
	a.counterFor(d)
	if d.InTx && a.Attached().Overdue() {
		d.Blocks, err = a.takeBriefly(ctx, d)
	} else {
		d.Blocks, err = a.takeFor(ctx, d)
	}
	return err
}

// counterFor returns the draw's counter, after telling it what its claims need to know.
func (a *Allocator) counterFor(d *Draw) *rowCounter {
	c := a.counters.get(d.ID)
	if d.Base != "" || d.Limit != 0 {
		c.limit.Store(d.Limit)
	}
	if d.InTx && !c.inTx.Load() {
		c.inTx.Store(true)
	}
	return c
}

// takeFor takes the draw's numbers from memory. A dated draw passes over those that have expired.
func (a *Allocator) takeFor(ctx context.Context, d *Draw) (blocks []counter.Block, err error) {
	if !d.Dated {
		return a.take(ctx, d.ID, d.Count)
	}
	_, err = a.takeForToday(d.Name, func(today format.Day) (usable bool, err error) {
		blocks, err = a.take(ctx, d.ID, d.Count)
		return !slices.ContainsFunc(blocks, func(b counter.Block) bool { return expired(b.Origin, today) }), err
	})
	if err != nil {
		return nil, err
	}
	return blocks, nil
}

// takeBriefly waits only a moment. It serves a transaction while a claim is overdue, which may be queued in a pooler
// behind other transactions. If each of those waited for the whole time-out, the claim would never reach the front.
func (a *Allocator) takeBriefly(ctx context.Context, d *Draw) ([]counter.Block, error) {
	const moment = 10 * time.Millisecond
	brief, cancel := context.WithTimeout(ctx, moment)
	defer cancel()
	blocks, err := a.takeFor(brief, d)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, fmt.Errorf("seqplugin: sequence %q got no numbers, as a claim has had no answer in %v: %w; "+
			"check the database, or raise WithTimeout; %s", d.Name, a.config.Counter.Timeout, context.DeadlineExceeded, counter.WaitAdvice)
	}
	return blocks, err
}

// beginTogether starts one claim for the derived rows that lack numbers for their draws.
// It does not wait: the draws find the claim under way, as if each counter had started it.
func (a *Allocator) beginTogether(draws []*Draw) {
	isDerived := func(d *Draw) bool { return d.Base != "" }
	if first := slices.IndexFunc(draws, isDerived); !slices.ContainsFunc(draws[first+1:], isDerived) {
		return // Fewer than two rows have nothing to share.
	}
	var requests []store.Request
	var claims []*counter.Claim
	for _, d := range draws {
		if !isDerived(d) {
			continue
		}
		c := a.counterFor(d)
		request, err := c.request()
		if err != nil {
			continue // The row's own claim reports the error.
		}
		if claim := c.cache.BeginClaim(d.Count); claim != nil {
			request.Demand = claim.Demand
			requests, claims = append(requests, request), append(claims, claim)
		}
	}
	switch len(claims) {
	case 0:
	case 1:
		claims[0].Land(counter.None, nil) // One row is left to its own claim.
	default:
		go a.claimTogether(requests, claims)
	}
}

func (a *Allocator) claimTogether(requests []store.Request, claims []*counter.Claim) {
	start := time.Now()
	won, err := a.Attached().ClaimTogether(a.life, requests)
	took := time.Since(start)
	for i, request := range requests {
		c := a.counters.get(request.ID)
		if b, ok := won[request.Name]; ok {
			claims[i].Land(c.claimSucceeded(b, took, neverExpires), nil)
			continue
		}
		if err != nil {
			c.claimFailed(err, took, request.Demand)
		}
		claims[i].Land(counter.None, err)
	}
}

// TakeIn claims on the app's transaction. The draws must be in name order.
func (a *Allocator) TakeIn(ctx context.Context, tx dialect.Conn, draws []*Draw) error {
	requests := make([]store.Request, len(draws))
	for i, d := range draws {
		requests[i] = store.Request{ID: d.ID, Demand: counter.Exactly(d.Count), Terms: a.termsOf(d.ID)}
	}
	start := time.Now()
	claimed, err := a.Attached().ClaimIn(ctx, tx, requests)
	took := time.Since(start)
	if err != nil {
		name, _ := fault.RowOf(err)
		blamed := slices.IndexFunc(draws, func(d *Draw) bool { return d.Name == name || d.Sequence() == name })
		a.counters.get(draws[max(blamed, 0)].ID).noteFailure(err, took)
		if len(draws) == 1 {
			return fault.AboutRow(draws[0].Name, err)
		}
		return err
	}
	for _, d := range draws {
		c := a.counters.get(d.ID)
		c.limit.Store(d.Limit)
		for _, b := range claimed[d.Name] {
			c.noteClaim(b, took)
			d.Blocks = append(d.Blocks, b.Block)
		}
	}
	return nil
}
