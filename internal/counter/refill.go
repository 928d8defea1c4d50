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

// Exactly returns the demand of one caller for n numbers.
func Exactly(n int64) Demand { return Demand{Total: n, Oldest: n, OldestAsked: n} }

// Claim is a claim under way.
type Claim struct {
	Demand
	cache *Cache
	start time.Time
	trims []func(Block) Block // to apply to its block; see Trim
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
		// Move the mark only a little, so that a later caller starts the retry and no timer is needed.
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
		f := c.plan()
		c.flight = f
		go func() { f.Land(c.source.Claim(f.Demand)) }()
	}
}

// BeginClaim returns a claim for what c lacks of n numbers, which the caller makes in place of the
// Source, as for many caches at once. Other callers wait for it, so it must be ended with Land.
// It returns nil if c has the numbers, or if a claim is under way or has just failed.
func (c *Cache) BeginClaim(n int64) *Claim {
	c.mu.Lock()
	defer c.mu.Unlock()
	lacks := n - c.held()
	busy := c.flight != nil || c.waiters.oldest != nil
	if lacks <= 0 || busy || c.retry.active() || c.closed != nil {
		return nil
	}
	f := c.plan()
	f.Total, f.Oldest, f.OldestAsked = lacks, lacks, n
	c.flight = f
	return f
}

func (c *Cache) plan() *Claim {
	f := &Claim{cache: c, start: time.Now()}
	for w := c.waiters.oldest; w != nil; w = w.newer {
		f.Total += w.missing
	}
	if w := c.waiters.oldest; w != nil {
		f.Oldest, f.OldestAsked = w.missing, w.size
	}
	if c.config.Grow {
		f.Forecast = c.pace.next(c.used())
	}
	return f
}

// Land takes in the outcome of the claim, and starts the next one if that is needed. With
// None and no error, the cache asks its Source for what the waiters lack.
func (f *Claim) Land(b Block, err error) {
	c := f.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed != nil:
	case err != nil:
		c.fail(f, err)
	case b == None: // The caller of BeginClaim gave up.
		c.rearm()
	default:
		c.retry = backoff{}
		c.pace.size, c.pace.latency = b.Len(), time.Since(f.start)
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

func (c *Cache) fail(f *Claim, err error) {
	c.retry.failed(err)
	// Too few numbers for one batch may still be enough for a smaller call.
	var spared int64
	if errors.Is(err, fault.ErrExhausted) {
		spared = f.OldestAsked - 1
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

const (
	blockLife = time.Second // how long a block should last
	maxGrowth = 4           // from one claim to the next
)

// pace sizes claims from the rate at which numbers were used since the last one.
type pace struct {
	at      time.Time     // when the last claim was planned
	used    int64         // numbers handed out by then
	size    int64         // of the last block
	latency time.Duration // of the last claim
}

// next returns how many numbers the next claim should bring.
func (p *pace) next(used int64) int64 {
	now := time.Now()
	// A prefetch starts halfway, so a block must outlast two claims with room to spare.
	life := max(blockLife, 4*p.latency)
	// The floor keeps one short burst from being read as a high rate.
	elapsed := max(now.Sub(p.at), life/maxGrowth)
	want := min(float64(used-p.used)*float64(life)/float64(elapsed), float64(p.size)*maxGrowth, 1<<62)
	p.at, p.used = now, used
	return int64(want)
}

const (
	firstPause = 20 * time.Millisecond
	maxPause   = time.Second
)

// backoff spaces out claims after failures. One failure alone, such as a
// killed connection, causes no pause.
type backoff struct {
	err   error
	pause time.Duration // after the next failure
	until time.Time
}

func (b *backoff) failed(err error) {
	b.err, b.until = err, time.Now().Add(b.pause)
	b.pause = min(max(2*b.pause, firstPause), maxPause)
}

func (b *backoff) active() bool { return b.err != nil && time.Now().Before(b.until) }

// refusesCallers reports whether callers get the last error without a claim.
// A refusal is never repeated in that way, so that a repaired row works at the very next call.
func (b *backoff) refusesCallers() bool { return b.active() && !fault.IsRefusal(b.err) }
