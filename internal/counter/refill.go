package counter

import (
	"errors"
	"time"

	"github.com/seqplugin/seqplugin/internal/fault"
)

// Source claims blocks. A Cache makes one call at a time, on a goroutine of
// its own, so no caller's context can cancel a claim that others wait for.
type Source interface {
	Claim(Demand) (Block, error)
}

// Demand tells a Source how much to claim. A smaller block is followed by
// another claim.
type Demand struct {
	Total       int64 // what all waiters lack; 0 for a prefetch
	Oldest      int64 // what the oldest waiter lacks
	OldestAsked int64 // what the oldest waiter asked for
	Forecast    int64 // what the current load would use in about a second
}

// flight is a claim under way.
type flight struct {
	demand Demand
	trims  []func(Block) Block
}

// prefetch starts a claim if the open block has passed its mark and nothing
// follows it. It moves the mark so that callers return to the fast path.
func (c *Cache) prefetch() {
	open := c.open.Load()
	if mark := open.mark.Load(); mark == open.size || open.taken.Load() <= mark {
		return
	}
	mark := open.size
	allowed := c.config.Prefetch && open.origin.Prefetch
	followed := len(c.queue) > 0 || c.flight != nil
	switch {
	case !allowed || followed:
	case c.retry.active():
		// Callers bring the retry about, so an idle sequence needs no timer.
		left := open.left()
		mark = open.size - left + left/64
	default:
		c.startClaim()
	}
	open.mark.Store(mark)
}

// claimForWaiters starts a claim if anyone waits, but not before the callers
// that were last served have woken. Those who come straight back then share this
// claim; otherwise busy callers would form two groups that take turns.
func (c *Cache) claimForWaiters() {
	if c.waiters.oldest != nil && c.waking == 0 {
		c.startClaim()
	}
}

func (c *Cache) startClaim() {
	if c.flight == nil {
		c.flight = c.plan()
		go c.claim(c.flight)
	}
}

func (c *Cache) plan() *flight {
	f := &flight{}
	for w := c.waiters.oldest; w != nil; w = w.newer {
		f.demand.Total += w.missing
	}
	if w := c.waiters.oldest; w != nil {
		f.demand.Oldest, f.demand.OldestAsked = w.missing, w.size
	}
	if c.config.Grow {
		f.demand.Forecast = c.pace.next(c.used())
	}
	return f
}

func (c *Cache) claim(f *flight) {
	start := time.Now()
	b, err := c.source.Claim(f.demand)
	c.land(f, b, err, time.Since(start))
}

// land takes in the outcome of f, and starts the next claim if one is needed.
func (c *Cache) land(f *flight, b Block, err error, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed != nil:
	case err != nil:
		c.fail(f, err)
	case b == None: // an External gave up
		c.rearm()
	default:
		c.retry = backoff{}
		c.pace.landed(b.Len(), took)
		blocks := []Block{b}
		for _, keep := range f.trims {
			blocks = trim(blocks, keep)
		}
		c.queue = append(c.queue, blocks...)
		c.serve()
		if len(c.queue) == 0 {
			c.rearm()
		}
	}
	c.flight = nil
	if c.waiters.oldest != nil {
		c.claimForWaiters()
	} else if err == nil {
		c.prefetch() // the waiters may have taken most of the block
	}
}

func (c *Cache) fail(f *flight, err error) {
	c.retry.failed(err)
	// Too few numbers for one batch may still be enough for a smaller call.
	var spared int64
	if errors.Is(err, fault.ErrExhausted) {
		spared = f.demand.OldestAsked - 1
	}
	for w := c.waiters.oldest; w != nil && w.size > spared; w = c.waiters.oldest {
		c.reject(w, err)
	}
	c.rearm()
}

// rearm lets callers ask for a prefetch again, after one that brought nothing.
func (c *Cache) rearm() {
	open := c.open.Load()
	open.mark.Store(open.size / 2)
}
