package alloc

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Stats is what this process has seen of one row. The root package documents the fields.
type Stats struct {
	Name, Base               string
	Cached, Remaining, Range int64
	Claims, Failures, Waits  int64
	WaitTime                 time.Duration
}

// Stats returns the figures of each row that this process has tried to claim from, in name order.
func (a *Allocator) Stats() []Stats {
	var all []Stats
	for _, c := range a.counters.all() {
		if stats := c.stats(); stats.Claims+stats.Failures > 0 {
			all = append(all, stats)
		}
	}
	slices.SortFunc(all, func(a, b Stats) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// Event is something that happened to a row. The root package documents the fields and the kinds.
type Event struct {
	Kind        int
	Name        string
	First, Last int64
	Duration    time.Duration
	Err         error
}

// The kinds of Event. Their values are those of the root package's EventKind.
const (
	eventClaim = iota + 1
	eventFailure
	eventWrap
	eventRegression
)

// Logger takes warnings. GORM's logger is one.
type Logger interface {
	Warn(ctx context.Context, format string, args ...any)
}

// monitor passes events to the observer and warnings to the logger.
type monitor struct {
	observer         func(Event)
	logger           Logger // nil without GORM; set before the first claim
	events, warnings outbox

	mu     sync.Mutex
	warned map[string]time.Time // by topic
}

func (m *monitor) emit(e Event) {
	if m.observer != nil {
		m.events.post(func() { m.observer(e) })
	}
}

// warnOfFailure has one topic for all sequences, since an outage fails them all.
func (m *monitor) warnOfFailure(err error) {
	m.warn("", time.Minute, "%v (in a background claim)", err)
}

func (m *monitor) warnOfEnd(id seqrow.ID, remaining int64) {
	m.warn("end of "+id.Sequence(), time.Hour,
		"seqplugin: sequence %q has used 90%% of what its row, fields and formats allow, with %d numbers left; "+
			"widen those that are too narrow, and raise its max with Extend", id.Name, remaining)
}

func (m *monitor) warnOfLead(id seqrow.ID, lead time.Duration) {
	m.warn("lead of "+id.Sequence(), time.Minute,
		"seqplugin: sequence %q is %v ahead of the database's clock, so its time floor will not keep numbers from repeating "+
			"after a shorter outage; take fewer than a million numbers a second from it, or check that clock",
		id.Name, lead.Round(time.Millisecond))
}

func (m *monitor) warn(topic string, atMostEvery time.Duration, format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.logger == nil || time.Since(m.warned[topic]) < atMostEvery {
		return
	}
	if m.warned == nil {
		m.warned = map[string]time.Time{}
	}
	m.warned[topic] = time.Now()
	m.warnings.post(func() { m.logger.Warn(context.Background(), format, args...) })
}

const outboxSize = 1024

// outbox runs the app's callbacks in order, on a goroutine that lives only
// while there are some, so that a slow or panicking one harms no caller.
type outbox struct {
	mu      sync.Mutex
	pending []func()      // the first is running
	emptied chan struct{} // is closed when pending runs empty
}

func (o *outbox) post(call func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.pending) > outboxSize {
		return
	}
	o.pending = append(o.pending, call)
	if len(o.pending) == 1 {
		o.emptied = make(chan struct{})
		go o.run(call)
	}
}

// run starts the next call on another goroutine, since this one may end in a panic or in Goexit.
func (o *outbox) run(call func()) {
	defer func() {
		_ = recover()
		o.mu.Lock()
		defer o.mu.Unlock()
		o.pending = o.pending[1:]
		if len(o.pending) > 0 {
			go o.run(o.pending[0])
		} else {
			close(o.emptied)
		}
	}()
	call()
}

// await returns when no call is pending, or after limit.
func (o *outbox) await(limit time.Duration) {
	o.mu.Lock()
	emptied := o.emptied
	o.mu.Unlock()
	if emptied == nil {
		return
	}
	select {
	case <-emptied:
	case <-time.After(limit):
	}
}
