package alloc

import (
	"context"
	"time"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Draw is the numbers that one statement takes from one row.
type Draw struct {
	store.ID
	Count  int64
	Dated  bool  // they are printed with a date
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

// Take gives cached numbers to each draw that has none yet.
func (a *Allocator) Take(ctx context.Context, draws []*Draw) error {
	if err := a.prepare(ctx, draws); err != nil {
		return err
	}
	for _, d := range draws {
		if d.Blocks != nil {
			continue
		}
		var err error
		if d.Dated {
			d.Blocks, err = a.takeDated(ctx, d.ID, d.Count)
		} else {
			d.Blocks, err = a.take(ctx, d.ID, d.Count)
		}
		if err != nil {
			return fault.AboutRow(d.Name, err)
		}
	}
	return nil
}

// prepare tells the counters the draws' limits, and creates their derived rows together.
func (a *Allocator) prepare(ctx context.Context, draws []*Draw) error {
	var unclaimed []store.ID
	for _, d := range draws {
		if d.Base == "" && d.Limit == 0 {
			continue
		}
		c := a.counters.get(d.ID)
		c.limit.Store(d.Limit)
		if d.Base != "" && !c.hasClaimed() {
			unclaimed = append(unclaimed, d.ID)
		}
	}
	if len(unclaimed) < 2 {
		return nil
	}
	return a.Attached().Prepare(ctx, unclaimed)
}

// TakeIn claims on the app's transaction. The draws must be in name order.
func (a *Allocator) TakeIn(ctx context.Context, tx dialect.Conn, draws []*Draw) error {
	wants := make([]store.Want, len(draws))
	for i, d := range draws {
		wants[i] = store.Want{ID: d.ID, Count: d.Count, Wrap: a.MayWrap(d.ID)}
	}
	start := time.Now()
	claimed, err := a.Attached().ClaimIn(ctx, tx, wants)
	took := time.Since(start)
	if err != nil {
		a.counters.get(draws[0].ID).noteFailure(err, took)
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
