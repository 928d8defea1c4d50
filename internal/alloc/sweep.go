package alloc

import (
	"errors"
	"maps"
	"time"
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

type idleness struct {
	kept     bool  // never forget
	activity int64 // as the last sweep saw it
	sweeps   int   // in a row that saw no change
}

// sweepLater notes one more counter that may be forgotten.
func (r *registry) sweepLater() {
	r.forgettable++
	if r.sweeper == nil {
		r.sweeper = time.AfterFunc(sweepInterval, r.sweep)
	}
}

func (r *registry) markKept(c *rowCounter) {
	if !c.idleness.kept {
		c.idleness.kept = true
		r.forgettable--
	}
}

// sweep takes the lock for one counter at a time, so that callers go on while it looks at many.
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
		r.byName = maps.Collect(maps.All(r.byName)) // a map never shrinks
	}
	if r.forgettable > 0 && !r.closed {
		r.sweeper.Reset(sweepInterval)
	} else {
		r.sweeper = nil
	}
}

func (r *registry) forgetIfIdle(c *rowCounter, patience int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed && r.idleSweeps(c) >= patience && c.cache.CloseIfIdle(errForgotten) {
		r.publish(nil)
		delete(r.byName, c.id.Name)
		r.forgettable--
	}
}

// idleSweeps returns how many sweeps in a row, this one included, have found c unused.
// It returns 0 for a counter that is kept, as that of a sequence's own row is once it has claimed.
func (r *registry) idleSweeps(c *rowCounter) int {
	idle := &c.idleness
	if idle.kept {
		return 0
	}
	stats := c.stats()
	activity := c.cache.Stats().Used + stats.Claims + stats.Failures
	switch {
	case c.id.Base == "" && stats.Claims > 0:
		r.markKept(c)
		return 0
	case activity != idle.activity:
		idle.activity, idle.sweeps = activity, 0
	default:
		idle.sweeps++
	}
	return idle.sweeps
}
