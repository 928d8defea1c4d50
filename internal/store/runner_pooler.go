package store

import "time"

// A pooler such as PgBouncer serves its clients in turn. When the app's transactions hold all its
// connections while they wait for a claim, the claim is served only after they have given up.
// If the claim gave up with them, the next one would start at the back of the queue, and so on for ever.

// ForClaim returns a runner on the claim pool. inTx says that transactions of the app may
// wait for its steps, which then wait for an answer twice as long as those transactions do.
func (r Runner) ForClaim(inTx bool) Runner {
	return Runner{runnerState: r.runnerState, outlastsTx: inTx}
}

// Overdue reports whether a claim for a transaction has outlasted the time-out, or one that began behind
// such a claim is still under way. Transactions should then not wait for claims, so that the queue moves.
func (r Runner) Overdue() bool { return r.overdue.Load() > 0 || r.behindOverdue.Load() > 0 }

// watchForOverdue makes Overdue count an attempt, until done is called.
func (r Runner) watchForOverdue() (done func()) {
	behind := min(r.overdue.Load(), 1)
	r.behindOverdue.Add(behind)
	// A locked row must not look like a full pooler, and MySQL may take two turns to report the lock.
	due := time.AfterFunc(max(r.config.Timeout, 3*r.dialect.Traits().LockTurn), func() { r.overdue.Add(1) })
	return func() {
		r.behindOverdue.Add(-behind)
		if !due.Stop() {
			r.overdue.Add(-1)
		}
	}
}
