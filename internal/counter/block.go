package counter

import (
	"context"
	"slices"
	"sync/atomic"
)

// Block is a run of numbers, First to Last inclusive, that this process owns.
type Block struct {
	First, Last int64
	*Origin
}

// None is a block with no numbers.
var None = Block{First: 1}

// Len returns how many numbers the block holds.
func (b Block) Len() int64 { return b.Last - b.First + 1 }

// overlaps reports whether b shares a number with any of blocks.
func (b Block) overlaps(blocks []Block) bool {
	return slices.ContainsFunc(blocks, func(o Block) bool { return b.First <= o.Last && o.First <= b.Last })
}

// Origin describes the claim that a number came from. A Cache reads only
// Prefetch and carries the rest for its callers.
type Origin struct {
	Prefetch bool   // the next block may be claimed before it is needed
	Repeat   bool   // this process has claimed the same or higher numbers before
	Code     string // the row's code
	Min      int64  // the row's min
	Max      int64  // the row's max
	Epoch    int32  // rises when a cached row is found to have gone back, been deleted or wrapped
	LastDay  int32  // the last date that may be printed with the number, as yyyyMMdd
}

// openBlock is the block that is being handed out. Whoever moves taken to n owns the nth number, if n <= size. Whoever
// replaces a block also uses it up, and taken never falls, so a caller that still sees the old block repeats no number.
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

// Inlined is Next in a form small enough for the compiler to copy into the
// app's own loop, which saves a fifth of its time. Pass PastMark as slow: a call
// through a parameter counts for less in the inlining budget than a direct one.
func (c *Cache) Inlined(ctx context.Context, slow slowPath) (n int64, err error) {
	open := c.open.Load()
	n = open.taken.Add(1)
	if n > open.mark.Load() {
		n, err = slow(ctx, c, open, n)
		return n, err
	}
	return open.before + n, nil
}

type slowPath func(ctx context.Context, c *Cache, open *openBlock, nth int64) (int64, error)

// PastMark is the slow path of Inlined.
func PastMark(ctx context.Context, c *Cache, open *openBlock, nth int64) (int64, error) {
	n, _, err := c.nextPastMark(ctx, open, nth)
	return n, err
}
