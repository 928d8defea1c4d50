package store

import (
	"math"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// This file decides how far a claim goes, or that it wraps or is refused. It is
// arithmetic on a row, and has no SQL: the session sends what it plans.
//
// To claim is to raise a row's value, and a [Block] is the numbers that a claim passed.
// [Rule.Plan] is the claim rule, which every kind of claim follows. It returns a [Move]:
// the next statement, and the values of the row for which that statement is safe. So a
// move may be planned on an old copy of the row, which a [Cursor] keeps between claims.
// For a row that is locked, [Rule.Exactly] plans all the moves at once.

// maxBlock leaves a counter room to count past the end of any block.
const maxBlock = 1 << 62

// Rule is everything besides the row that decides a claim.
type Rule struct {
	counter.Demand
	Limits  seqrow.Limits
	Wrap    bool
	Exact   bool  // claim Total and no more
	Java    bool  // skip a step first
	Highest int64 // the highest number that this process has claimed

	TimeFloor bool  // lift the row to the tick first
	Tick      int64 // as it was read with the row; 0 for a row that is remembered
}

// Interval is the values, both ends included, for which a statement applies.
type Interval struct{ Lo, Hi int64 }

func below(value int64) Interval { return Interval{math.MinInt64, value - 1} }

// Only returns the interval of one value.
func Only(value int64) Interval { return Interval{value, value} }

// Move is the next statement of a claim. It is safe for any value in From,
// so it does not matter how old the row is that it was planned on.
type Move struct {
	From  Interval
	Start int64 // the value that it was planned on, after the time floor
	N     int64 // numbers to claim; 0 sets the value to the row's floor instead
	Skip  int64 // numbers to leave out before them
	Wrap  bool
}

// Plan is the claim rule. Its arithmetic cannot overflow.
func (r Rule) Plan(row seqrow.Stored) (Move, error) {
	floor, top := row.Floor(), row.Top()
	var skip int64
	if r.Java {
		skip = row.Step
	}
	if r.TimeFloor {
		if err := checkTimeFloor(row); err != nil {
			return Move{}, err
		}
		row.Value = max(row.Value, r.Tick)
	}
	if !r.Wrap && r.Highest > 0 && row.Value < r.Highest {
		return Move{}, fault.Sequence(fault.ErrRegressed, row.Name, "stands at %d, but this process has already claimed up to %d; "+
			"try again, and if other processes may have claimed more, Advance it past every number in use", row.Value, r.Highest)
	}
	if r.Wrap && r.OldestAsked > row.Span() {
		return Move{}, fault.BatchRepeats(row.Name, r.OldestAsked)
	}
	if row.Value < floor && floor < top {
		return Move{From: below(floor)}, nil
	}

	least := int64(1)
	if !r.Wrap {
		least = max(r.Oldest, 1)
	}
	room := max(top-max(row.Value, floor), 0) - skip
	switch {
	case room >= least:
	case top < row.Max:
		return Move{}, fault.Sequence(fault.ErrInvalidSequence, row.Name,
			"has outgrown its value column, which holds at most %d; make the column a bigint", top)
	case r.Wrap && row.Span() > skip && !r.Limits.IsEnd(row):
		return Move{From: Interval{top - skip, math.MaxInt64}, Wrap: true}, nil
	default:
		return Move{}, fault.Sequence(fault.ErrExhausted, row.Name,
			"has %d numbers left below its max of %d, and needs %d; raise its max with Extend", max(room, 0), row.Max, least)
	}

	if r.Total > room {
		r.Total = r.Oldest // a later batch that is bound to fail must not take the rest of the range
	}
	n := min(blockSize(row.Row, r), room, maxBlock)
	if r.TimeFloor {
		n = min(n, max(r.Total, TicksPerSecond)) // numbers that are ahead of the clock are not protected
	}
	lo := floor
	if !r.Wrap {
		lo = max(lo, r.Highest)
	}
	return Move{From: Interval{lo, top - skip - n}, Start: row.Value, N: n, Skip: skip}, nil
}

// PlanPastFloor returns the move that claims, after any that would set the row to its floor.
func (r Rule) PlanPastFloor(row seqrow.Stored) (Move, error) {
	m, err := r.Plan(row)
	if err != nil || m.N > 0 {
		return m, err
	}
	row.Value = row.Floor()
	return r.Plan(row)
}

// blockSize returns a whole number of steps, unless nothing may be cached.
func blockSize(row seqrow.Row, r Rule) int64 {
	need := max(r.Total, 1)
	if r.Exact || row.Step == 1 {
		return need
	}
	steps := func(n int64) int64 { return (n-1)/row.Step + 1 }
	return max(steps(need), min(steps(max(r.Forecast, 1)), row.Span()/seqrow.ClaimsPerPass/row.Step)) * row.Step
}
