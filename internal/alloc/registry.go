package alloc

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// registry finds a row's counter by name.
type registry struct {
	// snapshot is a copy of byName that is read without the lock, and may lack
	// new names. A sync.Map is slower, as it hashes its keys through an interface.
	snapshot   atomic.Pointer[map[string]*rowCounter]
	newCounter func(seqrow.ID) *rowCounter

	mu          sync.Mutex // guards what follows
	byName      map[string]*rowCounter
	misses      int // look-ups that the snapshot could not serve
	forgettable int
	sweeper     *time.Timer // set while anything is forgettable
	closed      bool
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
	if r.misses > len(r.byName) { // by now the misses have cost as much as a copy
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
	if r.byName[id.Name] == c {
		r.markKept(c)
	}
	return c
}

// add returns the row's counter, which it makes if need be. For a bad name, or after
// close, that is one which only returns the error, and is not kept.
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
	r.sweepLater()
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
