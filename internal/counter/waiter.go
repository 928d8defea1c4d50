package counter

import (
	"slices"
	"time"

	"github.com/seqplugin/seqplugin/internal/fault"
)

// waiter is one call to Take. Only the oldest waiter is ever partly served, so
// its blocks are the latest handed out and can be taken back in order.
// Everything in this file runs under Counter.mu.
type waiter struct {
	size, missing int64
	blocks        []Block
	err           error
	settled       bool
	done          chan struct{} // nil until the call has to wait
	since         time.Time
}

// serve gives the numbers that are held to the waiters, oldest first. A new
// segment is published last, so the fast path cannot overtake them.
func (c *Counter) serve() {
	s := c.open.Load()
	for len(c.waiters) > 0 {
		w := c.waiters[0]
		b, ok := s.take(w.missing)
		if !ok {
			if len(c.queue) == 0 {
				break
			}
			s = newSegment(c.queue[0])
			c.queue = slices.Delete(c.queue, 0, 1)
			c.opened += s.size
			continue
		}
		repeats := b.Overlaps(w.blocks)
		w.blocks = append(w.blocks, b)
		w.missing -= b.Len()
		if repeats {
			if rest, ok := s.take(s.size); ok {
				c.putBack(rest)
			}
			c.takeBack(w)
			c.settle(w, fault.BatchRepeats(c.name, w.size))
		} else if w.missing == 0 {
			c.settle(w, nil)
		}
	}
	c.open.Store(s)
}

// reject ends w with err, and offers what it held to the other waiters.
func (c *Counter) reject(w *waiter, err error) {
	c.takeBack(w)
	c.settle(w, err)
	c.serve()
}

func (c *Counter) takeBack(w *waiter) {
	c.putBack(w.blocks...)
	w.blocks, w.missing = nil, w.size
}

func (c *Counter) settle(w *waiter, err error) {
	if i := slices.Index(c.waiters, w); i == 0 {
		c.waiters[0] = nil
		c.waiters = c.waiters[1:]
	} else {
		c.waiters = slices.Delete(c.waiters, i, i+1)
	}
	w.settled, w.err = true, err
	if w.done != nil {
		c.waits++
		c.waitTime += time.Since(w.since)
		close(w.done)
	}
}

// Overlaps reports whether b shares a number with any of blocks.
func (b Block) Overlaps(blocks []Block) bool {
	return slices.ContainsFunc(blocks, func(o Block) bool { return b.First <= o.Last && o.First <= b.Last })
}
