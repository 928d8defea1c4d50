package counter

import (
	"slices"
	"sync/atomic"
)

// segment is the block that is being handed out. Whoever moves taken to n owns
// the nth number, if n <= size. Nothing ever moves taken back below size, so a
// caller that still sees a replaced segment gets nothing from it.
type segment struct {
	taken atomic.Int64
	_     [56]byte // keeps the contended word off the cache line that is only read

	mark   atomic.Int64 // at most size; callers beyond it leave the fast path
	before int64        // the number before the first
	size   int64
	origin *Origin
	_      [32]byte
}

var emptySegment = &segment{origin: &Origin{}}

func newSegment(b Block) *segment {
	s := &segment{before: b.First - 1, size: b.Len(), origin: b.Origin}
	s.mark.Store(s.size / 2)
	return s
}

func (s *segment) left() int64 { return max(s.size-s.taken.Load(), 0) }

// take takes up to n numbers with one add.
func (s *segment) take(n int64) (Block, bool) {
	if n = min(n, s.left()); n == 0 {
		return Block{}, false
	}
	end := s.taken.Add(n)
	if end-n >= s.size {
		return Block{}, false
	}
	return Block{First: s.before + (end - n) + 1, Last: s.before + min(end, s.size), Origin: s.origin}, true
}

// seal moves what is left of the open segment back to the front of the queue.
func (c *Counter) seal() {
	s := c.open.Swap(emptySegment)
	if rest, ok := s.take(s.size); ok {
		c.putBack(rest)
	}
}

func (c *Counter) putBack(blocks ...Block) {
	c.queue = slices.Insert(c.queue, 0, blocks...)
	for _, b := range blocks {
		c.opened -= b.Len()
	}
}
