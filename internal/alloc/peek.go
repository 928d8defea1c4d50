package alloc

import (
	"context"

	"github.com/seqplugin/seqplugin/internal/counter"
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
	terms := store.Terms{Wrap: a.MayWrap(id), TimeFloor: a.HasTimeFloor(id), Limits: a.uses.of(id).limits}
	n, err := table.Foresee(ctx, id, row, terms)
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
