package store

import "time"

// Block is a run of numbers that a claim won, both ends included.
type Block struct {
	First, Last int64
	Row         Row   // the settings that it was claimed under
	Top         int64 // the highest number that the row can give
	Wrapped     bool  // this claim started the row again
	Repeat      bool  // the cursor has wrapped, or claimed the same or higher numbers before
	// Lead is how far ahead of the clock a claim under the time floor ended, if it was found to be over a second.
	Lead time.Duration
}

// Cursor is what a process remembers of one row between claims. It serves one
// claim at a time.
type Cursor struct {
	ID
	row     storedRow // as last seen; the guard makes a stale copy harmless
	known   bool
	highest int64
	wrapped bool

	leadReported time.Time // when a block last had a Lead
}

// won notes that the n numbers up to last were claimed, and returns them.
func (c *Cursor) won(last, n int64) Block {
	c.row.Value = last
	b := Block{First: last - n + 1, Last: last, Row: c.row.Row, Top: c.row.top()}
	if c.wrapped {
		c.highest = max(c.highest, c.row.top())
	}
	b.Wrapped = c.wrapped
	b.Repeat = b.First <= c.highest
	c.highest = max(c.highest, last)
	c.wrapped = false
	return b
}
