package store

import (
	"context"
	"math"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// A pooler such as PgBouncer serves its clients in turn. When the app's transactions hold all its
// connections while they wait for a claim, the claim is served only after they have given up.
// If it gave up with them, the next claim would start at the back of the queue, and so on for ever.

// keepingPlace returns the claim pool's view of the table. See Terms.KeepsPlace.
func (t *Table) keepingPlace(keeps bool) *Table { return &Table{state: t.state, keepsPlace: keeps} }

// attemptKeepingPlace is attemptOnPool with twice the time-out, of which it is overdue for the second half.
func (t *Table) attemptKeepingPlace(ctx context.Context, name string, do func(context.Context, dialect.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*min(t.config.Timeout, math.MaxInt64/2))
	defer cancel()
	if t.overdue.Load() > 0 {
		t.behindOverdue.Add(1)
		defer t.behindOverdue.Add(-1)
	}
	due := time.AfterFunc(t.config.Timeout, func() { t.overdue.Add(1) })
	defer func() {
		if !due.Stop() {
			t.overdue.Add(-1)
		}
	}()
	return t.attemptOnPool(ctx, name, do)
}

// Overdue reports whether a claim that keeps its place has outlasted the time-out, or one that began
// behind such a claim is still under way. Transactions should then not wait for claims, so that the queue moves.
func (t *Table) Overdue() bool { return t.overdue.Load() > 0 || t.behindOverdue.Load() > 0 }
