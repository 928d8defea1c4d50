package seqplugin

import (
	"context"
	"strconv"
	"sync"
	"time"

	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin/internal/store"
)

// Event is something that happened to a sequence. See [WithObserver].
type Event struct {
	Kind        EventKind
	Name        string        // the row
	First, Last int64         // the numbers of an EventClaim, both included
	Duration    time.Duration // of an EventClaim or EventFailure
	Err         error         // of an EventFailure or EventRegression
}

// EventKind says what an [Event] reports. Later releases may add kinds.
type EventKind int

const (
	// EventClaim reports a claim that succeeded.
	EventClaim EventKind = iota + 1
	// EventFailure reports a claim that failed, after its retries.
	EventFailure
	// EventWrap reports that this process started a row again at its min.
	EventWrap
	// EventRegression follows the EventFailure of a claim that found its row
	// behind numbers that this process had claimed.
	EventRegression
)

// String returns "claim", "failure", "wrap" or "regression".
func (k EventKind) String() string {
	switch k {
	case EventClaim:
		return "claim"
	case EventFailure:
		return "failure"
	case EventWrap:
		return "wrap"
	case EventRegression:
		return "regression"
	}
	return "EventKind(" + strconv.Itoa(int(k)) + ")"
}

// monitor passes events to the observer and warnings to GORM's logger.
type monitor struct {
	observer         func(Event)
	logger           logger.Interface // nil without GORM; set before the first claim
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

func (m *monitor) warnOfEnd(id store.ID, remaining int64) {
	m.warn(id.Sequence(), time.Hour,
		"seqplugin: sequence %q has used 90%% of what its row, fields and formats allow, with %d numbers left; widen those that are too narrow, and raise its max with Extend", id.Name, remaining)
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
	pending []func() // the first is running
}

func (o *outbox) post(call func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.pending) > outboxSize {
		return
	}
	if o.pending = append(o.pending, call); len(o.pending) == 1 {
		go o.run(call)
	}
}

func (o *outbox) run(call func()) {
	defer func() {
		_ = recover()
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.pending = o.pending[1:]; len(o.pending) > 0 {
			go o.run(o.pending[0])
		}
	}()
	call()
}
