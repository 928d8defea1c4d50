package seqplugin

import (
	"context"
	"slices"
	"time"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/gormfill"
	"github.com/seqplugin/seqplugin/internal/store"
)

// numbers is the allocator as gormfill sees it. As a type of its own it keeps
// these methods out of the public API.
type numbers struct{ allocator *Allocator }

func (n numbers) Table(ctx context.Context, name string) (*store.Table, error) {
	return n.allocator.tableFor(ctx, name)
}

func (n numbers) Declare(uses ...gormfill.Use) error { return n.allocator.declare(uses) }

func (n numbers) MayWrap(id store.ID) bool { return n.allocator.mayWrap(id) }

func (n numbers) DropUpTo(name string, value int64) { n.allocator.dropUpTo(name, value) }

func (n numbers) Held(name string) (int64, *counter.Origin, bool) {
	if c := n.allocator.counters.existing(name); c != nil {
		return c.counter.Peek()
	}
	return 0, nil, false
}

func (n numbers) Take(ctx context.Context, draws []*gormfill.Draw) (err error) {
	a := n.allocator
	var unclaimed []store.ID
	for _, d := range draws {
		if d.Base == "" && d.Limit == 0 {
			continue
		}
		c := a.counters.get(d.ID)
		if c.limit.Store(d.Limit); d.Base != "" && !c.hasClaimed() {
			unclaimed = append(unclaimed, d.ID)
		}
	}
	if len(unclaimed) > 1 { // their rows are created together
		err = a.table.Load().Prepare(ctx, unclaimed)
	}
	for _, d := range draws {
		switch {
		case err != nil || d.Blocks != nil:
		case d.Dated:
			d.Blocks, err = n.takeDated(ctx, d)
		default:
			d.Blocks, err = a.take(ctx, d.ID, d.Count)
		}
	}
	return err
}

// takeDated takes numbers that may be printed with today's date.
func (n numbers) takeDated(ctx context.Context, d *gormfill.Draw) ([]counter.Block, error) {
	a := n.allocator
	for range datedAttempts {
		today := a.calendar.Today()
		blocks, err := a.take(ctx, d.ID, d.Count)
		if !slices.ContainsFunc(blocks, func(b counter.Block) bool { return b.LastDay < int32(today) }) {
			return blocks, err
		}
		a.counters.get(d.ID).dropOlderThan(today)
	}
	return nil, errUnsteadyClock(d.Name)
}

func (n numbers) TakeIn(ctx context.Context, tx dialect.Conn, draws []*gormfill.Draw) error {
	a := n.allocator
	wants := make([]store.Want, len(draws))
	for i, d := range draws {
		wants[i] = store.Want{ID: d.ID, Count: d.Count, Wrap: a.mayWrap(d.ID)}
	}
	start := time.Now()
	claimed, err := a.table.Load().ClaimIn(ctx, tx, wants)
	took := time.Since(start)
	if err != nil {
		a.counters.get(draws[0].ID).noteFailure(err, took, false)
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
