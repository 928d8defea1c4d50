package counter

import (
	"slices"
	"sync/atomic"
)

// openBlock is the block that is being handed out. Whoever moves taken to n owns
// the nth number, if n <= size. Nothing ever moves taken back below size, so a
// caller that still sees a replaced one gets nothing from it.
type openBlock struct {
	taken atomic.Int64
	_     [56]byte // keeps the contended word off the cache line that is only read

	mark   atomic.Int64 // at most size; callers beyond it leave the fast path
	before int64        // the number before the first
	size   int64
	origin *Origin
	_      [32]byte
}

var nothingOpen = &openBlock{origin: &Origin{}}

func newOpenBlock(b Block) *openBlock {
	open := &openBlock{before: b.First - 1, size: b.Len(), origin: b.Origin}
	open.mark.Store(open.size / 2)
	return open
}

func (open *openBlock) left() int64 { return max(open.size-open.taken.Load(), 0) }

// take takes up to n numbers with one add.
func (open *openBlock) take(n int64) (Block, bool) {
	n = min(n, open.left())
	if n == 0 {
		return Block{}, false
	}
	end := open.taken.Add(n)
	if end-n >= open.size {
		return Block{}, false
	}
	return Block{First: open.before + (end - n) + 1, Last: open.before + min(end, open.size), Origin: open.origin}, true
}

// seal moves what is left of the open block back to the front of the queue.
func (c *Cache) seal() {
	open := c.open.Swap(nothingOpen)
	if rest, ok := open.take(open.size); ok {
		c.putBack(rest)
	}
}

func (c *Cache) putBack(blocks ...Block) {
	c.queue = slices.Insert(c.queue, 0, blocks...)
	for _, b := range blocks {
		c.opened -= b.Len()
	}
}
