package torture

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// A Kind is one way to break the library's promise.
type Kind string

// The kinds of violation that a Checker finds.
const (
	Duplicate        Kind = "duplicate"
	OutOfRange       Kind = "out of range"
	NotGapless       Kind = "not 1 to n"
	StoredTwice      Kind = "stored twice"
	MemoryDiffers    Kind = "memory differs"
	SlowCall         Kind = "call beyond its time-out"
	LeftOnServer     Kind = "left on the server"
	UnwarrantedError Kind = "unwarranted error"
	NoRecovery       Kind = "no recovery"
	LeakedGoroutine  Kind = "leaked goroutine"
	LeakedConnection Kind = "leaked connection"
)

// A Violation is one broken promise.
type Violation struct {
	Kind   Kind
	Detail string
}

// Limits are the times that a Checker allows.
type Limits struct {
	// Call is the longest that a call may take to get cached numbers.
	Call time.Duration
	// Wait is the longest that one statement may wait on the server for a row.
	Wait time.Duration
	// Loss is how far back a crash may lose the app's own commits.
	Loss time.Duration
}

// Totals are the figures of a run.
type Totals struct {
	Numbers, GaplessNumbers, GaplessCounters int64
	// Spans is how many the checker holds in memory.
	Spans int
	// Compared records agreed with their tables, and Lost ones went with a crash or a restore.
	Compared, Lost           int64
	SlowestCall, LongestWait time.Duration
}

// A Checker judges evidence as it arrives, and keeps little of it. It is safe
// for concurrent use.
type Checker struct {
	limits Limits

	mu        sync.Mutex // guards the rest
	held      map[string]holdings
	ceilings  []Ceiling
	unsettled []Draw // whose records have yet to be compared
	losses    []loss
	waiting   map[Wait]time.Time // when each was first seen
	totals    Totals
	found     []Violation
}

// NewChecker returns a Checker that has seen nothing.
func NewChecker(limits Limits) *Checker {
	return &Checker{limits: limits, held: map[string]holdings{}}
}

// Result returns the figures and the violations so far.
func (c *Checker) Result() (Totals, []Violation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	totals := c.totals
	for _, held := range c.held {
		totals.Spans += len(held)
	}
	return totals, slices.Clone(c.found)
}

func (c *Checker) violate(kind Kind, format string, args ...any) {
	c.found = append(c.found, Violation{kind, fmt.Sprintf(format, args...)})
}

// Draw checks what a worker reported, and keeps its records for Settle.
func (c *Checker) Draw(d Draw) {
	c.mu.Lock()
	defer c.mu.Unlock()
	held := c.held[d.Sequence]
	for _, span := range d.Numbers {
		c.totals.Numbers += span.Last - span.First + 1
		if rival, overlaps := held.add(holding{span, d.Worker}); overlaps {
			c.violate(Duplicate, "%s %d went to worker %d, and to worker %d in %s at %v",
				d.Sequence, max(span.First, rival.First), rival.worker, d.Worker, d.Work, d.End)
		}
		for _, ceiling := range c.ceilings {
			if d.End.Before(ceiling.Until) && ceiling.Sequence == d.Sequence {
				c.checkCeiling(ceiling, span.Last)
			}
		}
	}
	c.held[d.Sequence] = held

	c.totals.SlowestCall = max(c.totals.SlowestCall, d.Slowest)
	if d.Slowest > c.limits.Call {
		c.violate(SlowCall, "worker %d waited %v in %s at %v", d.Worker, d.Slowest, d.Work, d.End)
	}
	if d.Unwarranted {
		c.violate(UnwarrantedError, "worker %d in %s: %s", d.Worker, d.Work, d.Err)
	}
	if len(d.Records) > 0 {
		c.unsettled = append(c.unsettled, d)
	}
}

// Ceiling checks a lowered max against the draws so far, and against those that
// are reported late. Call it before the max is raised again.
func (c *Checker) Ceiling(ceiling Ceiling) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ceilings = append(c.ceilings, ceiling)
	c.checkCeiling(ceiling, c.held[ceiling.Sequence].bounds().Last)
}

func (c *Checker) checkCeiling(ceiling Ceiling, n int64) {
	if n > ceiling.Max {
		c.violate(OutOfRange, "%s %d was handed out while max was %d", ceiling.Sequence, n, ceiling.Max)
	}
}

// Row checks all draws from a cached sequence against its row at the end.
func (c *Checker) Row(sequence string, row Row) {
	c.mu.Lock()
	defer c.mu.Unlock()
	low := max(row.Min, 1)
	if drawn := c.held[sequence].bounds(); drawn.First < low || drawn.Last > row.Value {
		c.violate(OutOfRange, "%s gave %d..%d, outside %d..%d", sequence, drawn.First, drawn.Last, low, row.Value)
	}
}

// Drawn returns how many different numbers were drawn from a sequence so far.
func (c *Checker) Drawn(sequence string) (n int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, held := range c.held[sequence] {
		n += held.Last - held.First + 1
	}
	return n
}

// Highest returns the highest number that was drawn from a sequence so far.
func (c *Checker) Highest(sequence string) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.held[sequence].bounds().Last
}

// Waits takes all the waits that the server had at some moment from asked to
// answered. One that outlasts the limit has outlived its call.
func (c *Checker) Waits(asked, answered time.Time, waits []Wait) {
	c.mu.Lock()
	defer c.mu.Unlock()
	still := map[Wait]time.Time{}
	for _, wait := range waits {
		since, seen := c.waiting[wait]
		if !seen {
			since = answered
		}
		waited := asked.Sub(since)
		c.totals.LongestWait = max(c.totals.LongestWait, waited)
		if waited > c.limits.Wait {
			c.violate(LeftOnServer, "%s has waited for %v in %s", wait.ID, waited, wait.Statement)
		} else {
			still[wait] = since
		}
	}
	c.waiting = still
}

// Leftovers takes what the run found by itself.
func (c *Checker) Leftovers(left Leftovers) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, stuck := range left.Stuck {
		c.violate(NoRecovery, "%s", stuck)
	}
	if left.Transactions > 0 {
		c.violate(LeftOnServer, "%d transactions are open after all calls have returned", left.Transactions)
	}
	for _, stacks := range left.Goroutines {
		c.violate(LeakedGoroutine, "%s", stacks)
	}
	if left.Connections > 0 {
		c.violate(LeakedConnection, "%d still open after Close", left.Connections)
	}
}
