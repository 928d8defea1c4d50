package counter

import (
	"slices"
	"time"

	"github.com/seqplugin/seqplugin/internal/fault"
)

// waiter is one call to Take. Only the oldest waiter is ever partly served, so
// its blocks are the latest handed out and can be taken back in order.
// Everything in this file runs under Cache.mu.
type waiter struct {
	size, missing int64
	blocks        []Block
	err           error
	settled       bool
	done          chan struct{} // nil until the call has to wait
	since         time.Time
	older, newer  *waiter
}

// line holds the waiters in the order they came. It is a linked list, so that
// one who gives up leaves in constant time.
type line struct{ oldest, newest *waiter }

func (l *line) add(w *waiter) {
	w.older = l.newest
	if w.older == nil {
		l.oldest = w
	} else {
		w.older.newer = w
	}
	l.newest = w
}

func (l *line) remove(w *waiter) {
	if w.older == nil {
		l.oldest = w.newer
	} else {
		w.older.newer = w.newer
	}
	if w.newer == nil {
		l.newest = w.older
	} else {
		w.newer.older = w.older
	}
}

// serve gives the numbers that are held to the waiters, oldest first. A new
// open block is published last, so the fast path cannot overtake them.
func (c *Cache) serve() {
	open := c.open.Load()
	for w := c.waiters.oldest; w != nil; w = c.waiters.oldest {
		b, ok := open.take(w.missing)
		if !ok {
			if len(c.queue) == 0 {
				break
			}
			open = newOpenBlock(c.queue[0])
			c.queue = slices.Delete(c.queue, 0, 1)
			c.opened += open.size
			continue
		}
		repeats := b.overlaps(w.blocks)
		w.blocks = append(w.blocks, b)
		w.missing -= b.Len()
		if repeats {
			if rest, ok := open.take(open.size); ok {
				c.putBack(rest)
			}
			c.takeBack(w)
			c.settle(w, fault.BatchRepeats(c.name, w.size))
		} else if w.missing == 0 {
			c.settle(w, nil)
		}
	}
	c.open.Store(open)
}

// reject ends w with err, and offers what it held to the other waiters.
func (c *Cache) reject(w *waiter, err error) {
	c.takeBack(w)
	c.settle(w, err)
	c.serve()
}

func (c *Cache) takeBack(w *waiter) {
	c.putBack(w.blocks...)
	w.blocks, w.missing = nil, w.size
}

func (c *Cache) settle(w *waiter, err error) {
	c.waiters.remove(w)
	w.settled, w.err = true, err
	if w.done != nil {
		c.waking++
		c.waits++
		c.waitTime += time.Since(w.since)
		close(w.done)
	}
}
