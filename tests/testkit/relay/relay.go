// Package relay is a loopback TCP relay that puts faults between a MySQL or
// PostgreSQL client and its server. It reads the client's requests, so it cannot
// carry TLS or compression. A request is one round trip.
//
// Text is matched as whole words, in any letter case. On PostgreSQL a statement's
// text counts for each request that runs it, and not for one that only prepares
// it. On MySQL that holds if the statement has no arguments or the DSN has
// interpolateParams=true; otherwise the text is in the request that prepares it.
package relay

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

type state int

const (
	healthy state = iota
	stalled
	cut
)

// A Relay forwards connections to one server. It is safe for concurrent use.
type Relay struct {
	listener net.Listener
	running  sync.WaitGroup
	received atomic.Int64

	mu           sync.Mutex // guards the rest, and is never held across a read or write
	target       string
	state        state
	delay        time.Duration
	toLose       int
	loseText     string
	stallAt      string
	silenceAfter string
	links        map[*link]struct{}
	accepted     int
	requests     map[string]int // times that each command was seen
}

// Start relays to the target address until the test ends.
func Start(t testing.TB, target string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &Relay{listener: listener, target: target, links: map[*link]struct{}{}, requests: map[string]int{}}
	r.running.Go(r.accept)
	t.Cleanup(func() {
		listener.Close()
		r.Cut()
		r.running.Wait()
	})
	return r
}

// Addr returns the address for clients to dial.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// Retarget sends new links to another server, as a proxy does. Open links stay where they are.
func (r *Relay) Retarget(target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target = target
}

// SetDelay holds each request for d, those of a login too. It is then forwarded even if its client has left.
func (r *Relay) SetDelay(d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.delay = d
}

// Cut closes all links, and until Restore closes each new one at once.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state = cut
	for l := range r.links {
		r.drop(l)
	}
}

// Stall makes the relay a black hole: links open and stay open, and all that is
// sent either way is lost.
func (r *Relay) Stall() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state = stalled
}

// StallAt is Stall from the next request that contains the text.
func (r *Relay) StallAt(containing string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stallAt = containing
}

// SilenceOpenLinks lets nothing pass on the links that are open, and keeps each end from
// learning that the other has hung up. New links work, as after a failover to another host.
func (r *Relay) SilenceOpenLinks() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.silenceLinks()
}

// SilenceAfter forwards the next request that contains the text, and then acts as if the client's
// host had lost its network: it stalls, and the server's sockets stay open even if the client hangs up.
func (r *Relay) SilenceAfter(containing string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.silenceAfter = containing
}

// Stalled reports whether a stall has begun.
func (r *Relay) Stalled() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state == stalled
}

// Restore ends every fault, and closes the links that lost bytes to Stall.
func (r *Relay) Restore() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state, r.delay, r.toLose, r.stallAt, r.silenceAfter = healthy, 0, 0, "", ""
	for l := range r.links {
		if l.lostBytes {
			r.drop(l)
		}
	}
}

// LoseReplies forwards the next n requests that contain the text, and closes
// the link of each when the server replies, so the client never learns the outcome.
func (r *Relay) LoseReplies(n int, containing string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.toLose, r.loseText = n, containing
}

// RepliesToLose returns how many of the requests that LoseReplies waits for have yet to come.
func (r *Relay) RepliesToLose() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.toLose
}

// Requests counts the commands seen so far that contain the text. "" counts all.
func (r *Relay) Requests(containing string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	total := 0
	for command, n := range r.requests {
		if mentions(command, containing) {
			total += n
		}
	}
	return total
}

// ForgetRequests makes Requests count from zero, and frees the text that it kept.
func (r *Relay) ForgetRequests() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.requests)
}

// Received counts the bytes that clients have been sent so far.
func (r *Relay) Received() int64 { return r.received.Load() }

// Accepted counts the connections made so far, those refused by Cut included.
func (r *Relay) Accepted() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.accepted
}

// Open counts the links that are open now.
func (r *Relay) Open() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.links)
}
