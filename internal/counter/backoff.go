package counter

import (
	"time"

	"github.com/seqplugin/seqplugin/internal/fault"
)

const (
	firstPause = 20 * time.Millisecond
	maxPause   = time.Second
)

// backoff spaces out claims after failures. One failure alone, such as a
// killed connection, causes no pause.
type backoff struct {
	err   error
	pause time.Duration // after the next failure
	until time.Time
}

func (b *backoff) failed(err error) {
	b.err, b.until = err, time.Now().Add(b.pause)
	b.pause = min(max(2*b.pause, firstPause), maxPause)
}

func (b *backoff) active() bool { return b.err != nil && time.Now().Before(b.until) }

// refusesCallers reports whether callers get the last error without a claim.
// A refusal is never repeated in that way, so that a repaired row works at the very next call.
func (b *backoff) refusesCallers() bool { return b.active() && !fault.IsRefusal(b.err) }
