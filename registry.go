package seqplugin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqplugin/seqplugin/internal/store"
)

// Forgetting a derived counter loses its block, so an idle one stays for a day
// unless there are enough of them for memory to matter.
const (
	sweepInterval = 10 * time.Minute
	sweepsPerDay  = int(24 * time.Hour / sweepInterval)
	crowd         = 10_000
)

// errForgotten tells a caller to look its sequence up again. It never leaves the package.
var errForgotten = errors.New("seqplugin: counter was forgotten")

// registry maps row names to sequences. It forgets idle derived rows, and names
// that never gave a number.
type registry struct {
	// snapshot is a copy of byName that is read without the lock, and may lack
	// new names. A sync.Map is slower, as it hashes its keys through an interface.
	snapshot  atomic.Pointer[map[string]*sequence]
	allocator *Allocator

	mu          sync.Mutex // guards what follows
	byName      map[string]*sequence
	misses      int             // look-ups that the snapshot could not serve
	gapless     map[family]bool // for each family that a tag names, whether it is gapless
	forgettable int
	sweeper     *time.Timer // set while anything is forgettable
	closed      bool
}

type idleness struct {
	kept     bool  // never forget
	activity int64 // as the last sweep saw it
	sweeps   int   // in a row that saw no change
}

// family is either one plain row or all the rows derived from it.
type family struct {
	base    string
	derived bool
}

func familyOf(id store.ID) family { return family{cmp.Or(id.Base, id.Name), id.Base != ""} }

func (r *registry) init(a *Allocator) {
	r.allocator, r.byName = a, map[string]*sequence{}
	r.publish(nil)
}

func (r *registry) publish(snapshot map[string]*sequence) {
	r.snapshot.Store(&snapshot)
	r.misses = 0
}

func (r *registry) named(name string) *sequence {
	if s := (*r.snapshot.Load())[name]; s != nil {
		return s
	}
	return r.get(idOf(name))
}

func (r *registry) get(id store.ID) *sequence {
	if s := (*r.snapshot.Load())[id.Name]; s != nil {
		return s
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.add(id)
	if r.misses++; r.misses > len(r.byName) { // by now the misses have cost as much as a copy
		r.publish(maps.Clone(r.byName))
	}
	return s
}

// keep returns a sequence that will not be forgotten.
func (r *registry) keep(id store.ID) *sequence {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.markKept(r.add(id))
}

func (r *registry) add(id store.ID) *sequence {
	if s := r.byName[id.Name]; s != nil {
		return s
	}
	s := newSequence(r.allocator, id)
	if r.closed {
		s.counter.Close(errClosed(id.Name))
		return s
	}
	r.byName[id.Name] = s
	r.forgettable++
	if r.sweeper == nil {
		r.sweeper = time.AfterFunc(sweepInterval, r.sweep)
	}
	return s
}

func (r *registry) markKept(s *sequence) *sequence {
	if !s.idleness.kept {
		s.idleness.kept = true
		r.forgettable--
	}
	return s
}

func (r *registry) all() []*sequence {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.byName))
}

func (r *registry) sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.sweeper == nil {
		return
	}
	patience := sweepsPerDay
	if r.forgettable > crowd {
		patience = 1
	}
	before := len(r.byName)
	for name, s := range r.byName {
		idle := &s.idleness
		if idle.kept {
			continue
		}
		stats := s.stats()
		if s.cursor.Base == "" && stats.Claims > 0 {
			r.markKept(s)
			continue
		}
		if activity := s.counter.Stats().Used + stats.Claims + stats.Failures; activity != idle.activity {
			idle.activity, idle.sweeps = activity, 0
			continue
		}
		if idle.sweeps++; idle.sweeps >= patience && s.counter.CloseIfIdle(errForgotten) {
			r.publish(nil)
			delete(r.byName, name)
			r.forgettable--
		}
	}
	if len(r.byName) < before {
		r.byName = maps.Collect(maps.All(r.byName)) // a map never shrinks
	}
	if r.forgettable > 0 {
		r.sweeper.Reset(sweepInterval)
	} else {
		r.sweeper = nil
	}
}

// declare applies what a model's tags say about their sequences. It refuses a
// row that is both gapless and cached, since a cached claim would wait for the
// lock that its own transaction holds.
func (r *registry) declare(fields []*field) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	declared := map[family]bool{}
	maps.Copy(declared, r.gapless)
	for _, f := range fields {
		gapless, known := declared[f.family()]
		if known && gapless != f.gapless || !known && f.gapless && r.hasClaimed(f.family()) {
			return tagError(f.label, fmt.Errorf("sequence %q is used both gapless and cached; give the gapless field a sequence of its own", f.sequence))
		}
		declared[f.family()] = f.gapless
	}
	r.gapless = declared
	for _, f := range fields {
		if !f.derived() && f.forbidsWrap() {
			r.markKept(r.add(store.ID{Name: f.sequence})).stopWrapping()
		}
	}
	return nil
}

func (r *registry) hasClaimed(f family) bool {
	for _, s := range r.byName {
		if familyOf(s.cursor.ID) == f && s.stats().Claims > 0 {
			return true
		}
	}
	return false
}

func (r *registry) isGapless(id store.ID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.gapless[familyOf(id)]
}

func (r *registry) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	if r.sweeper != nil {
		r.sweeper.Stop()
	}
	for _, s := range r.byName {
		s.counter.Close(errClosed(s.cursor.Name))
	}
}
