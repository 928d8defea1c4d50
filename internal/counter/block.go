package counter

import "slices"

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
