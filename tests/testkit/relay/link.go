package relay

import (
	"net"
	"time"
)

// A link is one client's connection and the matching one to the server.
type link struct {
	client, server net.Conn
	closed         chan struct{}

	// Guarded by Relay.mu.
	loseReply bool
	lostBytes bool
	silent    bool // nothing passes, not even a hang-up
}

func (r *Relay) accept() {
	for {
		client, err := r.listener.Accept()
		if err != nil {
			return
		}
		r.running.Go(func() { r.serve(client) })
	}
}

func (r *Relay) serve(client net.Conn) {
	defer client.Close()
	target, admitted := r.admit()
	if !admitted {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	l := &link{client: client, server: server, closed: make(chan struct{})}
	if !r.register(l) {
		return
	}
	r.running.Go(func() { r.forwardReplies(l) })
	r.forwardRequests(l)
	<-l.closed
}

func (r *Relay) admit() (target string, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.accepted++
	return r.target, r.state != cut
}

// register refuses a link if Cut came while the server was being dialled.
func (r *Relay) register(l *link) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state == cut {
		return false
	}
	r.links[l] = struct{}{}
	return true
}

// drop closes a link, if it is still open. The caller holds r.mu.
func (r *Relay) drop(l *link) {
	if _, open := r.links[l]; open {
		delete(r.links, l)
		l.client.Close()
		l.server.Close()
		close(l.closed)
	}
}

func (r *Relay) hangUp(l *link) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !l.silent {
		r.drop(l)
	}
}

// silenceLinks is SilenceOpenLinks for a caller that holds r.mu.
func (r *Relay) silenceLinks() {
	for l := range r.links {
		l.silent, l.lostBytes = true, true
	}
}

func (r *Relay) forwardRequests(l *link) {
	defer r.hangUp(l)
	read := requestsOf(l.client)
	for {
		req, err := read()
		if err != nil {
			return
		}
		delay, forward := r.judgeRequest(l, req)
		if !forward {
			continue
		}
		select {
		case <-time.After(delay):
		case <-l.closed:
			return
		}
		if _, err := l.server.Write(req.bytes); err != nil {
			return
		}
	}
}

func (r *Relay) judgeRequest(l *link, req request) (delay time.Duration, forward bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if req.isCommand {
		r.requests[req.text]++
	}
	if r.stallAt != "" && mentions(req.text, r.stallAt) {
		r.state = stalled
	}
	if r.state == stalled || l.silent {
		l.lostBytes = true
		return 0, false
	}
	if req.isLogin {
		return r.delay, true
	}
	if !req.isCommand {
		return 0, true
	}
	if r.silenceAfter != "" && mentions(req.text, r.silenceAfter) {
		r.state = stalled
		r.silenceLinks()
	}
	if r.toLose > 0 && mentions(req.text, r.loseText) {
		r.toLose--
		l.loseReply = true
	}
	return r.delay, true
}

func (r *Relay) forwardReplies(l *link) {
	defer r.hangUp(l)
	buffer := make([]byte, 16<<10)
	for {
		n, err := l.server.Read(buffer)
		if err != nil {
			return
		}
		if !r.judgeReply(l) {
			continue
		}
		r.received.Add(int64(n))
		if _, err := l.client.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (r *Relay) judgeReply(l *link) (forward bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case l.loseReply:
		r.drop(l)
	case r.state == stalled || l.silent:
		l.lostBytes = true
	default:
		return true
	}
	return false
}
