package alloc

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// rowCounter is the counter of one row. It is the Source of its own cache.
type rowCounter struct {
	cache     counter.Cache
	allocator *Allocator
	id        seqrow.ID
	cursor    store.Cursor // only the claim under way may use it
	limit     atomic.Int64 // Draw.Limit of the latest draw; 0 if it had none
	highest   atomic.Int64 // of the numbers claimed on the claim pool
	inTx      atomic.Bool  // a transaction of the app has drawn on it
	idleness  idleness     // guarded by the registry's mutex

	mu      sync.Mutex // guards figures, and is held while an event is posted, to keep a row's events in order
	figures Stats      // without Cached, Waits and WaitTime, which the cache keeps
}

func (a *Allocator) newRowCounter(id seqrow.ID) *rowCounter {
	c := &rowCounter{allocator: a, id: id, figures: Stats{Name: id.Name, Base: id.Base}}
	c.cache.Init(id.Name, c, &a.config.Counter)
	return c
}

// Claim claims a block on the claim pool.
func (c *rowCounter) Claim(demand counter.Demand) (counter.Block, error) {
	a := c.allocator
	table, err := a.Table(a.life, c.id.Name)
	if err != nil {
		return counter.None, err
	}
	request, err := c.request()
	if err != nil {
		return counter.None, err
	}
	request.Demand = demand
	lastDay := neverExpires
	if request.Wrap {
		// An idle process could hold this block until the row has wrapped, and then print a string
		// that another process has printed that day. So the block expires at midnight.
		lastDay = int32(a.calendar.Today())
	}

	start := time.Now()
	won, err := table.Claim(a.life, request)
	took := time.Since(start)
	if err != nil {
		c.claimFailed(err, took, demand)
		return counter.None, err
	}
	return c.claimSucceeded(won, took, lastDay), nil
}

// neverExpires is the last day of a block from a row that does not wrap.
const neverExpires int32 = math.MaxInt32

// request returns a request, with no demand yet, for a claim on the claim pool. It refuses a gapless row.
func (c *rowCounter) request() (store.Request, error) {
	if c.allocator.uses.of(c.id).gapless {
		return store.Request{}, fault.Sequence(fault.ErrInvalidTag, c.id.Name,
			"is gapless, so only Create, Assign and NextGapless may take its numbers; use another sequence")
	}
	request := store.Request{ID: c.id, Terms: c.allocator.termsOf(c.id), Cursor: &c.cursor}
	request.InTx = c.inTx.Load()
	return request, nil
}

func (c *rowCounter) claimSucceeded(won store.Block, took time.Duration, lastDay int32) counter.Block {
	c.noteClaim(won, took)
	won.LastDay = lastDay
	if c.allocator.Attached().Caches() {
		c.highest.Store(max(c.highest.Load(), won.Last))
		// A prefetch must not wrap the row while its last numbers are still being handed out.
		won.Prefetch = won.Row.Step > 1 && won.Last < won.Row.Top()
	}
	return won.Block
}

func (c *rowCounter) claimFailed(err error, took time.Duration, demand counter.Demand) {
	a := c.allocator
	callerMakesRow := a.Attached().IsMissing(err) && a.uses.of(c.id).makesRow
	if !callerMakesRow && !a.Closed() {
		c.noteFailure(err, took)
		if demand.Total == 0 { // It was a prefetch, so no caller sees the error.
			a.monitor.warnOfFailure(err)
		}
	}
	if errors.Is(err, fault.ErrRegressed) {
		c.drop(everyOrigin) // Other processes may have claimed the same numbers meanwhile.
	}
}

// noteClaim counts and reports a claim. What remains is measured against the tightest limit on the row's numbers.
func (c *rowCounter) noteClaim(b store.Block, took time.Duration) {
	a, f := c.allocator, &c.figures
	rules, wraps := a.uses.of(c.id), a.MayWrap(c.id)
	limit, _ := rules.tightest(b.Code)
	rowTop := b.Row.Top()
	if !wraps && rowTop == b.Max {
		rowTop = rules.limits.GrownMax(seqrow.Stored{Row: b.Row.Row, Capacity: limit})
	}
	top := min(rowTop, limit, cmp.Or(c.limit.Load(), limit))
	runsOut := top < rowTop || !wraps || rules.limits.IsEnd(seqrow.Stored{Row: b.Row.Row, Capacity: seqrow.MaxSafe})

	c.mu.Lock()
	defer c.mu.Unlock()
	f.Claims++
	f.Remaining = max(top-b.Last, 0)
	f.Range = max(top-b.Row.Floor(), 0)
	if b.Wrapped {
		a.monitor.emit(Event{Kind: eventWrap, Name: c.id.Name})
	}
	a.monitor.emit(Event{Kind: eventClaim, Name: c.id.Name, First: b.First, Last: b.Last, Duration: took})
	if b.Lead > 0 {
		a.monitor.warnOfLead(c.id, b.Lead)
	}
	if runsOut && f.Remaining <= f.Range/10 {
		a.monitor.warnOfEnd(c.id, f.Remaining)
	}
}

func (c *rowCounter) noteFailure(err error, took time.Duration) {
	a := c.allocator
	if a.Closed() {
		return // A claim that Close cut short is no failure.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.figures.Failures++
	a.monitor.emit(Event{Kind: eventFailure, Name: c.id.Name, Duration: took, Err: err})
	if errors.Is(err, fault.ErrRegressed) {
		a.monitor.emit(Event{Kind: eventRegression, Name: c.id.Name, Err: err})
	}
}

func (c *rowCounter) stats() Stats {
	cache := c.cache.Stats()
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.figures
	stats.Cached, stats.Waits, stats.WaitTime = cache.Cached, cache.Waits, cache.WaitTime
	return stats
}

// holds reports whether n is among the numbers in memory.
func (c *rowCounter) holds(n int64) bool {
	var found atomic.Bool // Trim calls the function again later, on the goroutine of a claim that is under way.
	c.cache.Trim(func(b counter.Block) counter.Block {
		if b.First <= n && n <= b.Last {
			found.Store(true)
		}
		return b
	})
	return found.Load()
}

// drop drops the blocks in memory that came from unwanted claims.
func (c *rowCounter) drop(unwanted func(*counter.Origin) bool) {
	c.cache.Trim(func(b counter.Block) counter.Block {
		if unwanted(b.Origin) {
			return counter.None
		}
		return b
	})
}

func everyOrigin(*counter.Origin) bool { return true }

func (c *rowCounter) dropUpTo(value int64) {
	c.cache.Trim(func(b counter.Block) counter.Block {
		if b.Last <= value {
			return counter.None
		}
		b.First = max(b.First, value+1)
		return b
	})
}

// The registry forgets idle derived counters, and names that never gave a number.
// That loses a counter's block, so an idle one stays for a day unless there are
// enough of them for memory to matter.
const (
	sweepInterval = 10 * time.Minute
	sweepsPerDay  = int(24 * time.Hour / sweepInterval)
	crowd         = 10_000
)

// errForgotten tells a caller to look its counter up again. It never leaves the package.
var errForgotten = errors.New("seqplugin: counter was forgotten")

// registry finds a row's counter by name.
type registry struct {
	// snapshot is a copy of byName that is read without the lock, and may lack
	// new names. A sync.Map is slower, as it hashes its keys through an interface.
	snapshot   atomic.Pointer[map[string]*rowCounter]
	newCounter func(seqrow.ID) *rowCounter

	mu      sync.Mutex // guards what follows
	byName  map[string]*rowCounter
	misses  int         // look-ups that the snapshot could not serve
	sweeper *time.Timer // set while any counter may be forgotten
	closed  bool
}

func (r *registry) init(newCounter func(seqrow.ID) *rowCounter) {
	r.newCounter, r.byName = newCounter, map[string]*rowCounter{}
	r.publish(nil)
}

func (r *registry) publish(snapshot map[string]*rowCounter) {
	r.snapshot.Store(&snapshot)
	r.misses = 0
}

func (r *registry) named(name string) *rowCounter {
	if c := (*r.snapshot.Load())[name]; c != nil {
		return c
	}
	return r.get(seqrow.IDOf(name))
}

func (r *registry) get(id seqrow.ID) *rowCounter {
	if c := (*r.snapshot.Load())[id.Name]; c != nil {
		return c
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.add(id)
	r.misses++
	if r.misses > len(r.byName) { // By now the misses have cost as much as a copy.
		r.publish(maps.Clone(r.byName))
	}
	return c
}

// existing returns nil for a row that has no counter.
func (r *registry) existing(name string) *rowCounter {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byName[name]
}

// keep returns a counter that will not be forgotten.
func (r *registry) keep(id seqrow.ID) *rowCounter {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.add(id)
	c.idleness.kept = true
	return c
}

// add returns the row's counter, and makes it if need be. For a bad name, or after
// close, it returns a counter that is not registered and only returns the error.
func (r *registry) add(id seqrow.ID) *rowCounter {
	if c := r.byName[id.Name]; c != nil {
		return c
	}
	c := r.newCounter(id)
	err := seqrow.CheckName(id.Name)
	if err == nil && r.closed {
		err = fault.Closed(id.Name)
	}
	if err != nil {
		c.cache.Close(err)
		return c
	}
	r.byName[id.Name] = c
	if r.sweeper == nil {
		r.sweeper = time.AfterFunc(sweepInterval, r.sweep)
	}
	return c
}

func (r *registry) all() []*rowCounter {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.byName))
}

func (r *registry) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	if r.sweeper != nil {
		r.sweeper.Stop()
	}
	for name, c := range r.byName {
		c.cache.Close(fault.Closed(name))
	}
}

// idleness is what the sweeps know of a counter.
type idleness struct {
	kept     bool  // it is never forgotten
	activity int64 // as the last sweep saw it
	sweeps   int   // how many sweeps in succession saw no change
}

// sweep forgets idle counters. It takes the lock for one counter at a time, so that callers go on meanwhile.
func (r *registry) sweep() {
	all, patience := r.all(), sweepsPerDay
	if len(all) > crowd {
		patience = 1
	}
	for _, c := range all {
		r.forgetIfIdle(c, patience)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.byName) < len(all) {
		r.byName = maps.Collect(maps.All(r.byName)) // A map never gives its memory back.
	}
	for _, c := range r.byName {
		if !c.idleness.kept && !r.closed {
			r.sweeper.Reset(sweepInterval)
			return
		}
	}
	r.sweeper = nil
}

// forgetIfIdle forgets c once patience sweeps in succession have found it unused. The
// counter of a sequence's own row is kept once it has claimed.
func (r *registry) forgetIfIdle(c *rowCounter, patience int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	idle, stats := &c.idleness, c.stats()
	idle.kept = idle.kept || c.id.Base == "" && stats.Claims > 0
	idle.sweeps++
	if activity := c.cache.Stats().Used + stats.Claims + stats.Failures; activity != idle.activity {
		idle.activity, idle.sweeps = activity, 0
	}
	if !r.closed && !idle.kept && idle.sweeps >= patience && c.cache.CloseIfIdle(errForgotten) {
		r.publish(nil)
		delete(r.byName, c.id.Name)
	}
}
