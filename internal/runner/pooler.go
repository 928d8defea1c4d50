package runner

import (
	"context"
	"math"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// A pooler such as PgBouncer serves its clients in turn. When the app's transactions hold all its
// connections while they wait for a claim, the claim is served only after they have given up.
// If it gave up with them, the next claim would start at the back of the queue, and so on for ever.

// KeepingPlace returns a runner on the claim pool. If keeps is set, its steps
// outlast the transactions of the app that may wait for them.
func (r Runner) KeepingPlace(keeps bool) Runner { return Runner{state: r.state, keepsPlace: keeps} }

// attemptKeepingPlace is attemptOnPool with twice the time-out, of which it is overdue for the second half.
func (r Runner) attemptKeepingPlace(ctx context.Context, name string, do func(context.Context, dialect.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*min(r.config.Timeout, math.MaxInt64/2))
	defer cancel()
	if r.overdue.Load() > 0 {
		r.behindOverdue.Add(1)
		defer r.behindOverdue.Add(-1)
	}
	due := time.AfterFunc(r.config.Timeout, func() { r.overdue.Add(1) })
	defer func() {
		if !due.Stop() {
			r.overdue.Add(-1)
		}
	}()
	return r.attemptOnPool(ctx, name, do)
}

// Overdue reports whether a claim that keeps its place has outlasted the time-out, or one that began
// behind such a claim is still under way. Transactions should then not wait for claims, so that the queue moves.
func (r Runner) Overdue() bool { return r.overdue.Load() > 0 || r.behindOverdue.Load() > 0 }
