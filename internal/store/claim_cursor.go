package store

import (
	"time"

	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Block is a run of numbers that a claim won, both ends included.
type Block struct {
	First, Last int64
	Row         seqrow.Row // the settings that it was claimed under
	Top         int64      // the highest number that the row can give
	Wrapped     bool       // this claim started the row again
	Repeat      bool       // the cursor has wrapped, or claimed the same or higher numbers before
	Epoch       int32      // rises whenever the cursor finds that the row went back, was deleted or wrapped
	// Lead is how far ahead of the clock a claim under the time floor ended, if it was found to be over a second.
	Lead time.Duration
}

// Cursor is what a process remembers of one row between claims. It serves one
// claim at a time.
type Cursor struct {
	seqrow.ID
	row     seqrow.Stored // as last seen; the guard makes a stale copy harmless
	known   bool
	highest int64
	wrapped bool
	last    int64 // of the latest block
	epoch   int32

	leadReported time.Time // when a block last had a Lead
}

// leadReportEvery is how long a row that is ahead of the clock is claimed without a look at its lead.
const leadReportEvery = time.Minute

// Row returns the row as it was last seen.
func (c *Cursor) Row() seqrow.Stored { return c.row }

// Known reports whether a claim may be planned on Row without reading it again.
func (c *Cursor) Known() bool { return c.known }

// Highest returns the highest number that the cursor has won, or 0.
func (c *Cursor) Highest() int64 { return c.highest }

// Saw notes the row as it was just read.
func (c *Cursor) Saw(row seqrow.Stored) { c.row, c.known = row, true }

// Forget makes the next claim read the row again.
func (c *Cursor) Forget() { c.known = false }

// WentBack notes that the row is missing, or is below the cursor's claims.
func (c *Cursor) WentBack() {
	if c.last > 0 {
		c.epoch++
	}
}

// NoteLead notes that a block's Lead is being reported.
func (c *Cursor) NoteLead() { c.leadReported = time.Now() }

// LeadIsDue reports whether it is time to find out again if the row is ahead of the clock.
func (c *Cursor) LeadIsDue() bool { return time.Since(c.leadReported) >= leadReportEvery }

// WentToFloor notes that m, which claims no number, was applied.
func (c *Cursor) WentToFloor(m Move) {
	c.row.Value = c.row.Floor()
	c.wrapped = c.wrapped || m.Wrap
}

// Won notes that the n numbers up to last were claimed, and returns them.
func (c *Cursor) Won(last, n int64) Block {
	c.row.Value = last
	b := Block{First: last - n + 1, Last: last, Row: c.row.Row, Top: c.row.Top()}
	if c.wrapped {
		c.highest = max(c.highest, c.row.Top())
	}
	if b.First <= c.last {
		c.epoch++
	}
	b.Wrapped, b.Epoch = c.wrapped, c.epoch
	b.Repeat = b.First <= c.highest
	c.last, c.highest = last, max(c.highest, last)
	c.wrapped = false
	return b
}
