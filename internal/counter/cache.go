// Package counter hands out numbers from blocks held in memory and asks a
// Source for more. It knows neither SQL nor GORM.
//
// Numbers pass through three places, always in the order they were claimed:
// the queue of blocks, the open block, and the caller. Callers take from the
// open block with one atomic add. Everything else happens under one mutex,
// which is never held across a claim.
package counter

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// WaitAdvice ends the error of a caller that ran out of time while a claim had no answer.
const WaitAdvice = "a claim may be waiting for a connection that a transaction holds: on SQLite, call this outside transactions; " +
	"with a shared pool or a pooler such as PgBouncer, give WithClaimPool a pool with its own user, alias or direct port"

// Config is what the caches of one allocator share.
type Config struct {
	Timeout  time.Duration // the longest that a caller waits
	Prefetch bool
	Grow     bool
}

// Cache holds the claimed numbers of one row and hands them out. Call Init
// before anything else.
type Cache struct {
	open atomic.Pointer[openBlock] // never nil; replaced only under mu

	name   string
	source Source
	config *Config

	mu       sync.Mutex // guards what follows
	queue    []Block
	waiters  line   // while there are any, open and queue are empty
	waking   int    // waiters that are settled and have not left yet
	flight   *Claim // the claim under way, if any
	pace     pace
	retry    backoff
	opened   int64 // numbers moved from the queue into open blocks and not moved back
	waits    int64
	waitTime time.Duration
	closed   error
}

// Init prepares c. A Cache can thus be part of a larger struct, which saves
// the fast path a pointer load.
func (c *Cache) Init(name string, source Source, config *Config) {
	c.name, c.source, c.config = name, source, config
	c.open.Store(nothingOpen)
}

// Next returns one number. It looks at ctx only if it has to wait.
func (c *Cache) Next(ctx context.Context) (int64, *Origin, error) {
	open := c.open.Load()
	nth := open.taken.Add(1)
	if nth <= open.mark.Load() {
		return open.before + nth, open.origin, nil
	}
	return c.nextPastMark(ctx, open, nth)
}

func (c *Cache) nextPastMark(ctx context.Context, open *openBlock, nth int64) (int64, *Origin, error) {
	if nth <= open.size {
		c.mu.Lock()
		c.prefetch()
		c.mu.Unlock()
		return open.before + nth, open.origin, nil
	}
	blocks, err := c.Take(ctx, 1)
	if err != nil {
		return 0, nil, err
	}
	return blocks[0].First, blocks[0].Origin, nil
}

// Take returns n distinct numbers, n > 0. If it fails, it uses up none.
func (c *Cache) Take(ctx context.Context, n int64) ([]Block, error) {
	w := &waiter{size: n, missing: n}
	if !c.enqueue(ctx, w) {
		return w.blocks, w.err
	}

	// The grace lets the claim's own error, which says more, arrive first.
	const grace = 50 * time.Millisecond
	timeout := time.NewTimer(min(c.config.Timeout, math.MaxInt64-grace) + grace)
	defer timeout.Stop()
	var err error
	select {
	case <-w.done:
	case <-ctx.Done():
		err = c.gaveUp(ctx.Err())
	case <-timeout.C:
		err = fmt.Errorf("seqplugin: sequence %q got no numbers in %v: %w; check the database, or raise WithTimeout; %s",
			c.name, c.config.Timeout, context.DeadlineExceeded, WaitAdvice)
	}
	c.leave(w, err)
	return w.blocks, w.err
}

// enqueue settles w at once if it can, and reports whether w has to wait.
func (c *Cache) enqueue(ctx context.Context, w *waiter) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed != nil {
		w.err = c.closed
		return false
	}
	c.waiters.add(w)
	c.serve()
	switch {
	case w.settled:
		c.prefetch()
	case ctx == nil:
		c.reject(w, fmt.Errorf("seqplugin: sequence %q got a nil context; pass context.Background()", c.name))
	case ctx.Err() != nil:
		c.reject(w, c.gaveUp(ctx.Err()))
	case c.flight == nil && c.retry.refusesCallers():
		c.reject(w, c.retry.err)
	default:
		w.done, w.since = make(chan struct{}), time.Now()
		c.claimForWaiters()
	}
	return !w.settled
}

// leave ends the wait of w, with err unless it is settled already.
func (c *Cache) leave(w *waiter, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !w.settled {
		c.reject(w, err)
	}
	c.waking--
	c.claimForWaiters()
}

func (c *Cache) gaveUp(cause error) error {
	advice := "try again"
	if errors.Is(cause, context.DeadlineExceeded) {
		advice += "; " + WaitAdvice
	}
	return fmt.Errorf("seqplugin: sequence %q: the context ended before numbers were claimed: %w; %s", c.name, cause, advice)
}

// Peek returns the next usable number that is held, if there is one, without taking it.
func (c *Cache) Peek(usable func(*Origin) bool) (int64, *Origin, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	open := c.open.Load()
	taken := open.taken.Load()
	if taken < open.size && usable(open.origin) {
		return open.before + taken + 1, open.origin, true
	}
	for _, b := range c.queue {
		if usable(b.Origin) {
			return b.First, b.Origin, true
		}
	}
	return 0, nil, false
}

// Trim passes every block that is held, or being claimed now, through keep,
// which returns the part that may still be handed out, or None.
func (c *Cache) Trim(keep func(Block) Block) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seal()
	if w := c.waiters.oldest; w != nil {
		c.takeBack(w)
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
func (c *Cache) Close(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.close(err)
}

// CloseIfIdle is Close, unless a claim is under way or due. It reports whether it closed c.
func (c *Cache) CloseIfIdle(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flight != nil || c.waiters.oldest != nil {
		return false
	}
	c.close(err)
	return true
}

func (c *Cache) close(err error) {
	c.closed = err
	for c.waiters.newest != nil {
		c.reject(c.waiters.newest, err)
	}
	c.seal()
	c.queue = nil
}

// Stats is a cache's state at one moment.
type Stats struct {
	Cached   int64 // numbers held
	Used     int64 // numbers handed out
	Waits    int64 // calls that waited for a claim
	WaitTime time.Duration
}

// Stats returns the cache's figures.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Stats{Cached: c.held(), Used: c.used(), Waits: c.waits, WaitTime: c.waitTime}
}

func (c *Cache) held() int64 {
	held := c.open.Load().left()
	for _, b := range c.queue {
		held += b.Len()
	}
	return held
}

func (c *Cache) used() int64 { return c.opened - c.open.Load().left() }
