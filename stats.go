package seqplugin

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/seqplugin/seqplugin/internal/store"
)

// Stats is what this process has seen of one row of the sequence table.
type Stats struct {
	Name string // the row
	Base string // the sequence that a derived row comes from; otherwise empty

	Cached    int64 // numbers in memory
	Remaining int64 // numbers that the row had left after this process's last claim
	Range     int64 // numbers from the row's min to its max; 0 before the first claim

	Claims   int64         // claims that succeeded
	Failures int64         // claims that failed
	Waits    int64         // calls that waited for a claim
	WaitTime time.Duration // how long they waited in all
}

// Stats returns the figures of each row that this process has tried to claim
// from, in name order. It sends nothing to the database. A derived row drops
// out when its idle counter is forgotten.
func (a *Allocator) Stats() []Stats {
	var all []Stats
	for _, s := range a.sequences.all() {
		if stats := s.stats(); stats.Claims+stats.Failures > 0 {
			all = append(all, stats)
		}
	}
	slices.SortFunc(all, func(a, b Stats) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// tally is the part of Stats that the counter does not keep.
type tally struct {
	mu                                sync.Mutex
	claims, failures, remaining, span int64
}

func (s *sequence) stats() Stats {
	c, t := s.counter.Stats(), &s.tally
	t.mu.Lock()
	defer t.mu.Unlock()
	return Stats{
		Name: s.cursor.Name, Base: s.cursor.Base, Cached: c.Cached, Remaining: t.remaining, Range: t.span,
		Claims: t.claims, Failures: t.failures, Waits: c.Waits, WaitTime: c.WaitTime,
	}
}

// record counts and reports the outcome of a claim.
func (s *sequence) record(b store.Block, err error, took time.Duration, background bool) {
	if s.allocator.life.Err() != nil {
		return // a claim that Close cut short is no failure
	}
	m, t, name := &s.allocator.monitor, &s.tally, s.cursor.Name
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.failures++
		m.emit(Event{Kind: EventFailure, Name: name, Duration: took, Err: err})
		if errors.Is(err, ErrRegressed) {
			m.emit(Event{Kind: EventRegression, Name: name, Err: err})
		}
		if background {
			m.warnOfFailure(err)
		}
		return
	}
	t.claims++
	t.remaining, t.span = b.Remaining, b.Span
	if b.Wrapped {
		m.emit(Event{Kind: EventWrap, Name: name})
	}
	m.emit(Event{Kind: EventClaim, Name: name, First: b.First, Last: b.Last, Duration: took})
	if s.noWrap.Load() && b.Remaining <= b.Span/10 {
		m.warnOfEnd(s.cursor.ID, b.Remaining)
	}
}
