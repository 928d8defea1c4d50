package alloc

import (
	"context"
	"sync"
	"time"

	"github.com/seqplugin/seqplugin/internal/seqrow"
)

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
