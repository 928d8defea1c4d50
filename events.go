package seqplugin

import (
	"log/slog"
	"strconv"
	"time"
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
	// behind numbers that this process had claimed. The claim lifts the row
	// past them, but cannot know of the numbers that other processes had.
	EventRegression
)

// String returns "claim", "failure", "wrap" or "regression".
func (k EventKind) String() string {
	if EventClaim <= k && k <= EventRegression {
		return []string{"claim", "failure", "wrap", "regression"}[k-EventClaim]
	}
	return "EventKind(" + strconv.Itoa(int(k)) + ")"
}

// LogValue makes slog write the kind's name, in JSON too.
func (k EventKind) LogValue() slog.Value { return slog.StringValue(k.String()) }

// Stats is what this process has seen of one row of the sequence table.
type Stats struct {
	Name string // the row
	Base string // the sequence that a derived row comes from; otherwise empty

	Cached    int64 // numbers in memory
	Remaining int64 // numbers that were left after this process's last claim
	Range     int64 // numbers from the row's min to the tightest limit of row, fields and formats; 0 before the first claim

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
	for _, stats := range a.core.Stats() {
		all = append(all, Stats(stats))
	}
	return all
}
