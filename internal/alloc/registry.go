package alloc

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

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
	sweeps   int   // in a row that saw no change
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

// forgetIfIdle forgets c once that many sweeps in a row have found it unused.
// The counter of a sequence's own row is kept once it has claimed.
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
