package store

import (
	"math"
	"time"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// This file decides how far a claim goes, or that it wraps or is refused. It is arithmetic on a row, with no SQL.
//
// A claim under the time floor starts from the row's value or from the tick, whichever is
// higher. The tick is the clock, in microseconds since 2026. If a failover or a restore moves
// the row back, the tick lifts it past the numbers that were lost, unless they were ahead of the clock.

const (
	// TimeFloorMax is the least max of a row under the time floor. The tick reaches it in 2311.
	TimeFloorMax = seqrow.MaxSafe

	ticksPerSecond = int64(time.Second / time.Microsecond)
	maxBlock       = 1 << 62 // leaves a counter room to count past the end of any block
)

// Terms say how a row is claimed.
type Terms struct {
	Limits    seqrow.Limits
	Wrap      bool // start again after the max
	TimeFloor bool // lift the row to the clock first; never together with Wrap
	InTx      bool // transactions of the app may wait for the claim; see [Table.Overdue]
}

// Request asks for numbers from one row.
type Request struct {
	seqrow.ID
	counter.Demand
	Terms
	Cursor *Cursor // only for a claim on the claim pool
}

// Block is a run of numbers that a claim won.
type Block struct {
	counter.Block
	Row     seqrow.Stored // the settings that it was claimed under
	Wrapped bool          // this claim started the row again
	Lead    time.Duration // under the time floor, how far ahead of the clock the claim ended, if over a second
}

// Cursor is what a process remembers of one row between claims. Its zero value
// is ready for use, and it serves one claim at a time.
type Cursor struct {
	row     seqrow.Stored // as last seen; the statement's guard makes a stale copy harmless
	known   bool          // a claim may be planned on row without reading it again
	wrapped bool          // the row was started again since the latest block
	highest int64         // the highest number in any block
	last    int64         // the last number of the latest block
	epoch   int32         // see counter.Origin

	leadReported time.Time // when a block last had a Lead
}

// wentBack notes that the row is missing, or is below the cursor's claims.
func (c *Cursor) wentBack() {
	if c.last > 0 {
		c.epoch++
	}
}

// wentToFloor notes that m, which claims no number, was applied.
func (c *Cursor) wentToFloor(m move) {
	c.row.Value = c.row.Floor()
	c.wrapped = c.wrapped || m.wrap
}

// won notes that the n numbers up to last were claimed, and returns them.
func (c *Cursor) won(last, n int64) Block {
	first := last - n + 1
	c.row.Value = last
	if c.wrapped {
		c.highest = max(c.highest, c.row.Top())
	}
	if first <= c.last {
		c.epoch++
	}
	origin := &counter.Origin{Code: c.row.Code, Min: c.row.Min, Max: c.row.Max, Repeat: first <= c.highest, Epoch: c.epoch}
	b := Block{Block: counter.Block{First: first, Last: last, Origin: origin}, Row: c.row, Wrapped: c.wrapped}
	c.last, c.highest, c.wrapped = last, max(c.highest, last), false
	return b
}

// rule is everything besides the row that decides a claim.
type rule struct {
	Request
	exact   bool  // claim Total and no more
	java    bool  // skip a step first, for WithJavaInterop
	highest int64 // the highest number that this process has claimed
	tick    int64 // as it was read with the row; 0 for a row that is remembered
}

// ruleFor returns the rule of a claim on the claim pool.
func (s *state) ruleFor(request Request) rule {
	java := s.config.JavaInterop && s.caches && request.Base == "" // The Java library never sees a derived row.
	return rule{Request: request, exact: !s.caches, java: java, highest: request.Cursor.highest}
}

// interval is a range of values, both ends included.
type interval struct{ lo, hi int64 }

// move is the next statement of a claim. It is safe while the row's value lies in from,
// so it does not matter how old the copy of the row is that it was planned on.
type move struct {
	from  interval
	start int64 // the value that it was planned on, after the time floor
	n     int64 // numbers to claim; 0 sets the value to the row's floor instead
	skip  int64 // numbers to leave out before them
	wrap  bool
}

// plan returns the next move on row, or refuses the claim. Every kind of claim uses it. Its arithmetic cannot overflow.
func (r rule) plan(row seqrow.Stored) (move, error) {
	floor, top := row.Floor(), row.Top()
	var skip int64
	if r.java {
		skip = row.Step
	}
	if r.TimeFloor {
		if err := checkTimeFloor(row); err != nil {
			return move{}, err
		}
		row.Value = max(row.Value, r.tick)
	}
	if !r.Wrap && r.highest > 0 && row.Value < r.highest {
		return move{}, fault.Sequence(fault.ErrRegressed, row.Name, "stands at %d, but this process has already claimed up to %d; "+
			"try again, and if other processes may have claimed more, Advance it past every number in use", row.Value, r.highest)
	}
	if r.Wrap && r.OldestAsked > row.Span() {
		return move{}, fault.BatchRepeats(row.Name, r.OldestAsked)
	}
	if row.Value < floor && floor < top {
		return move{from: interval{math.MinInt64, floor - 1}}, nil
	}

	least := int64(1)
	if !r.Wrap {
		least = max(r.Oldest, 1)
	}
	room := max(top-max(row.Value, floor), 0) - skip
	switch {
	case room >= least:
	case top < row.Max:
		return move{}, fault.Sequence(fault.ErrInvalidSequence, row.Name,
			"has outgrown its value column, which holds at most %d; make the column a bigint", top)
	case r.Wrap && row.Span() > skip && !r.Limits.IsEnd(row):
		return move{from: interval{top - skip, math.MaxInt64}, wrap: true}, nil
	default:
		return move{}, fault.Sequence(fault.ErrExhausted, row.Name,
			"has %d numbers left below its max of %d, and needs %d; raise its max with Extend", max(room, 0), row.Max, least)
	}

	if r.Total > room {
		r.Total = r.Oldest // A later batch that is bound to fail must not take the rest of the range.
	}
	n := min(blockSize(row.Row, r), room, maxBlock)
	if r.TimeFloor {
		n = min(n, max(r.Total, ticksPerSecond)) // The floor does not protect numbers that are ahead of the clock.
	}
	lo := floor
	if !r.Wrap {
		lo = max(lo, r.highest)
	}
	return move{from: interval{lo, top - skip - n}, start: row.Value, n: n, skip: skip}, nil
}

// checkTimeFloor refuses a row that the clock would outgrow.
func checkTimeFloor(r seqrow.Stored) error {
	switch {
	case r.Capacity < TimeFloorMax:
		return fault.Sequence(fault.ErrInvalidSequence, r.Name,
			"has a time floor, but its value column holds at most %d; make the value and max columns bigints", r.Capacity)
	case r.Max < TimeFloorMax:
		return fault.Sequence(fault.ErrInvalidSequence, r.Name,
			"has a time floor, but ends at %d; raise its max to %d with Extend", r.Max, TimeFloorMax)
	}
	return nil
}

// planPastFloor is plan for a move that claims numbers. If the row must first go to its floor, it plans from there.
func (r rule) planPastFloor(row seqrow.Stored) (move, error) {
	m, err := r.plan(row)
	if err != nil || m.n > 0 {
		return m, err
	}
	row.Value = row.Floor()
	return r.plan(row)
}

// blockSize returns a whole number of steps, unless nothing may be cached.
func blockSize(row seqrow.Row, r rule) int64 {
	need := max(r.Total, 1)
	if r.exact || row.Step == 1 {
		return need
	}
	steps := func(n int64) int64 { return (n-1)/row.Step + 1 }
	return max(steps(need), min(steps(max(r.Forecast, 1)), row.Span()/seqrow.ClaimsPerPass/row.Step)) * row.Step
}

// planLocked plans all the moves on a locked row that give exactly Total numbers.
// They come in several blocks if the row wraps.
func (r rule) planLocked(row seqrow.Stored) (blocks []Block, err error) {
	c := Cursor{row: row}
	for r.Total > 0 {
		m, err := r.plan(c.row)
		switch {
		case err != nil:
			return nil, err
		case m.n == 0:
			c.wentToFloor(m)
		default:
			block := c.won(m.start+m.n, m.n)
			block.Lead = r.leadOf(m)
			blocks = append(blocks, block)
			r.Total -= m.n
			r.Oldest = r.Total
		}
	}
	return blocks, nil
}

// leadOf returns how far ahead of the tick m ends, if that is more than a second, and otherwise 0.
// It must agree with the guard in updateFor, or that statement would fail for ever.
func (r rule) leadOf(m move) time.Duration {
	const longest = 100 * 365 * 24 * 3600 * ticksPerSecond // keeps the Duration from overflowing
	lead := m.start + m.n - r.tick
	if !r.TimeFloor || lead <= ticksPerSecond {
		return 0
	}
	return time.Duration(min(lead, longest)) * time.Microsecond
}
