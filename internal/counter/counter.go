// Package counter hands out numbers from blocks held in memory and asks a
// Source for more. It knows neither SQL nor GORM.
//
// Numbers pass through three places, always in the order they were claimed:
// the queue of blocks, the open segment, and the caller. Callers take from the
// segment with one atomic add. Everything else happens under one mutex, which
// is never held across a claim.
package counter

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqplugin/seqplugin/internal/format"
)

// Block is a run of numbers, First to Last inclusive, that this process owns.
type Block struct {
	First, Last int64
	*Origin
}

// None is a block with no numbers.
var None = Block{First: 1}

// Len returns how many numbers the block holds.
func (b Block) Len() int64 { return b.Last - b.First + 1 }

// Origin describes the claim that a number came from. The counter reads only
// Prefetch and carries the rest for its callers.
type Origin struct {
	Prefetch bool       // the next block may be claimed before it is needed
	Repeat   bool       // this process has claimed the same or higher numbers before
	Code     string     // the row's code
	Digits   int        // how many digits the row's max has
	LastDay  format.Day // the last date that may be printed with the number
}

// Config is what the counters of one allocator share.
type Config struct {
	Timeout  time.Duration // the longest that a claim takes
	Prefetch bool
	Grow     bool
}

// Counter hands out the numbers of one sequence. Call Init before anything else.
type Counter struct {
	open atomic.Pointer[segment] // never nil; replaced only under mu

	name   string
	source Source
	config *Config

	mu       sync.Mutex // guards what follows
	queue    []Block
	waiters  []*waiter // oldest first; while there are any, open and queue are empty
	flight   *flight   // the claim under way, if any
	pace     pace
	retry    backoff
	opened   int64 // numbers moved from the queue into segments and not moved back
	waits    int64
	waitTime time.Duration
	closed   error
}

// Init prepares c. A Counter can thus be part of a larger struct, which saves
// the fast path a pointer load.
func (c *Counter) Init(name string, source Source, config *Config) {
	c.name, c.source, c.config = name, source, config
	c.open.Store(emptySegment)
}

// Next returns one number. It looks at ctx only if it has to wait.
func (c *Counter) Next(ctx context.Context) (int64, *Origin, error) {
	s := c.open.Load()
	nth := s.taken.Add(1)
	if nth <= s.mark.Load() {
		return s.before + nth, s.origin, nil
	}
	return c.nextPastMark(ctx, s, nth)
}

func (c *Counter) nextPastMark(ctx context.Context, s *segment, nth int64) (int64, *Origin, error) {
	if nth <= s.size {
		c.mu.Lock()
		c.prefetch()
		c.mu.Unlock()
		return s.before + nth, s.origin, nil
	}
	blocks, err := c.Take(ctx, 1)
	if err != nil {
		return 0, nil, err
	}
	return blocks[0].First, blocks[0].Origin, nil
}

// Take returns n distinct numbers, n > 0. If it fails, it uses up none.
func (c *Counter) Take(ctx context.Context, n int64) ([]Block, error) {
	w := &waiter{size: n, missing: n}
	if !c.enqueue(ctx, w) {
		return w.blocks, w.err
	}

	// The grace lets the claim's own error, which says more, arrive first.
	const grace = 50 * time.Millisecond
	timeout := time.NewTimer(min(c.config.Timeout, math.MaxInt64-grace) + grace)
	defer timeout.Stop()
	select {
	case <-w.done:
	case <-ctx.Done():
		c.abandon(w, c.gaveUp(ctx.Err()))
	case <-timeout.C:
		c.abandon(w, fmt.Errorf("seqplugin: sequence %q got no numbers in %v: %w; check the database, or raise WithTimeout",
			c.name, c.config.Timeout, context.DeadlineExceeded))
	}
	return w.blocks, w.err
}

// enqueue settles w at once if it can, and reports whether w has to wait.
func (c *Counter) enqueue(ctx context.Context, w *waiter) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed != nil {
		w.err = c.closed
		return false
	}
	c.waiters = append(c.waiters, w)
	c.serve()
	switch {
	case w.settled:
		c.prefetch()
	case ctx.Err() != nil:
		c.reject(w, c.gaveUp(ctx.Err()))
	case c.flight == nil && c.retry.refusesCallers():
		c.reject(w, c.retry.err)
	default:
		w.done, w.since = make(chan struct{}), time.Now()
		c.startClaim()
	}
	return !w.settled
}

func (c *Counter) abandon(w *waiter, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !w.settled {
		c.reject(w, err)
	}
}

func (c *Counter) gaveUp(cause error) error {
	return fmt.Errorf("seqplugin: sequence %q: the context ended before numbers were claimed: %w; try again", c.name, cause)
}

// Trim passes every block that is held, or being claimed now, through keep,
// which returns the part that may still be handed out, or None.
func (c *Counter) Trim(keep func(Block) Block) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seal()
	if len(c.waiters) > 0 {
		c.takeBack(c.waiters[0])
	}
	c.queue = trim(c.queue, keep)
	if c.flight != nil {
		c.flight.trims = append(c.flight.trims, keep)
	}
	c.serve()
}

func trim(blocks []Block, keep func(Block) Block) []Block {
	for i, b := range blocks {
		blocks[i] = keep(b)
	}
	return slices.DeleteFunc(blocks, func(b Block) bool { return b == None })
}

// Close drops the numbers that are held. Waiting and later calls get err.
func (c *Counter) Close(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.close(err)
}

// CloseIfIdle is Close, unless a claim is under way. It reports whether it closed c.
func (c *Counter) CloseIfIdle(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flight != nil {
		return false
	}
	c.close(err)
	return true
}

func (c *Counter) close(err error) {
	c.closed = err
	for len(c.waiters) > 0 {
		c.reject(c.waiters[len(c.waiters)-1], err)
	}
	c.seal()
	c.queue = nil
}

// Stats is a counter's state at one moment.
type Stats struct {
	Cached   int64 // numbers held
	Used     int64 // numbers handed out
	Waits    int64 // calls that waited for a claim
	WaitTime time.Duration
}

// Stats returns the counter's figures.
func (c *Counter) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached := c.open.Load().left()
	for _, b := range c.queue {
		cached += b.Len()
	}
	return Stats{Cached: cached, Used: c.used(), Waits: c.waits, WaitTime: c.waitTime}
}

func (c *Counter) used() int64 { return c.opened - c.open.Load().left() }
