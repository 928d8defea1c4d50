package alloc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Draw is the numbers that one statement takes from one row.
type Draw struct {
	seqrow.ID
	Count  int64
	Dated  bool  // they are printed with a date
	InTx   bool  // the caller holds a transaction open while it waits for them
	Limit  int64 // the largest number that these records can hold; 0 if their Use says it all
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

// Take gives cached numbers to each draw that has none yet. The draws must be in name order.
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
	if d.Blocks != nil {
		return nil
	}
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

func (a *Allocator) takeFor(ctx context.Context, d *Draw) ([]counter.Block, error) {
	if d.Dated {
		return a.takeDated(ctx, d.ID, d.Count)
	}
	return a.take(ctx, d.ID, d.Count)
}

// takeBriefly is for a transaction while a claim is overdue. That claim may be in a pooler's queue, behind
// other transactions. If each of those waited for the whole time-out, the claim would never reach the front.
func (a *Allocator) takeBriefly(ctx context.Context, d *Draw) ([]counter.Block, error) {
	const moment = 10 * time.Millisecond
	brief, cancel := context.WithTimeout(ctx, moment)
	defer cancel()
	blocks, err := a.takeFor(brief, d)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, fmt.Errorf("seqplugin: sequence %q got no numbers, as a claim has had no answer in %v: %w; "+
			"check the database, or raise WithTimeout; %s", d.Name, a.config.Counter.Timeout, context.DeadlineExceeded, a.waitAdvice())
	}
	return blocks, err
}

// TakeIn claims on the app's transaction. The draws must be in name order.
func (a *Allocator) TakeIn(ctx context.Context, tx dialect.Conn, draws []*Draw) error {
	wants := make([]store.Want, len(draws))
	for i, d := range draws {
		wants[i] = store.Want{ID: d.ID, Count: d.Count, Wrap: a.MayWrap(d.ID), TimeFloor: a.HasTimeFloor(d.ID), Limits: a.uses.of(d.ID).limits}
	}
	start := time.Now()
	claimed, err := a.Attached().ClaimIn(ctx, tx, wants)
	took := time.Since(start)
	if err != nil {
		a.counters.get(blamed(draws, err).ID).noteFailure(err, took)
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
			d.Blocks = append(d.Blocks, blockOf(b))
		}
	}
	return nil
}

// blamed returns the draw that err is about, or else the first.
func blamed(draws []*Draw, err error) *Draw {
	name, _ := fault.RowOf(err)
	i := slices.IndexFunc(draws, func(d *Draw) bool { return d.Name == name || d.Sequence() == name })
	return draws[max(i, 0)]
}
