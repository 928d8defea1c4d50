package alloc

import (
	"sync"
	"time"
)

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
