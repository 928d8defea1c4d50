package store

import (
	"math"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
)

// claimsPerPass bounds growth, so that one process cannot burn the range.
const claimsPerPass = 1000

// maxBlock leaves a counter room to count past the end of any block.
const maxBlock = 1 << 62

// rule is everything besides the row that decides a claim.
type rule struct {
	counter.Demand
	wrap    bool
	exact   bool  // claim Total and no more
	java    bool  // skip a step first
	highest int64 // the highest number that this process has claimed

	timeFloor bool  // lift the row to the tick first
	tick      int64 // as it was read with the row; 0 for a row that is remembered
}

// interval is the values, both ends included, for which a statement applies.
type interval struct{ lo, hi int64 }

func below(value int64) interval { return interval{math.MinInt64, value - 1} }

func only(value int64) interval { return interval{value, value} }

// move is the next statement of a claim. It is safe for any value in from,
// so it does not matter how old the row is that it was planned on.
type move struct {
	from  interval
	start int64 // the value that it was planned on, after the time floor
	n     int64 // numbers to claim; 0 sets the value to the row's floor instead
	skip  int64 // numbers to leave out before them
	wrap  bool
}

// planMove is the claim rule. Its arithmetic cannot overflow.
func planMove(row storedRow, r rule) (move, error) {
	floor, top := row.Floor(), row.top()
	var skip int64
	if r.java {
		skip = row.Step
	}
	if r.timeFloor {
		if err := row.checkTimeFloor(); err != nil {
			return move{}, err
		}
		row.Value = max(row.Value, r.tick)
	}
	if !r.wrap && r.highest > 0 && row.Value < r.highest {
		return move{}, r.errRegressed(row.Row)
	}
	if r.wrap && r.OldestAsked > row.Span() {
		return move{}, fault.BatchRepeats(row.Name, r.OldestAsked)
	}
	if row.Value < floor && floor < top {
		return move{from: below(floor)}, nil
	}

	least := int64(1)
	if !r.wrap {
		least = max(r.Oldest, 1)
	}
	room := max(top-max(row.Value, floor), 0) - skip
	switch {
	case room >= least:
	case top < row.Max:
		return move{}, fault.Sequence(fault.ErrInvalidSequence, row.Name,
			"has outgrown its value column, which holds at most %d; make the column a bigint", top)
	case r.wrap && row.Span() > skip:
		return move{from: interval{top - skip, math.MaxInt64}, wrap: true}, nil
	default:
		return move{}, fault.Sequence(fault.ErrExhausted, row.Name,
			"has %d numbers left below its max of %d, and needs %d; raise its max with Extend", max(room, 0), row.Max, least)
	}

	if r.Total > room {
		r.Total = r.Oldest // a later batch that is bound to fail must not take the rest of the range
	}
	n := min(blockSize(row.Row, r), room, maxBlock)
	if r.timeFloor {
		n = min(n, max(r.Total, ticksPerSecond)) // numbers that are ahead of the clock are not protected
	}
	lo := floor
	if !r.wrap {
		lo = max(lo, r.highest)
	}
	return move{from: interval{lo, top - skip - n}, start: row.Value, n: n, skip: skip}, nil
}

// planPastFloor returns the move that claims, after any that would set the row to its floor.
func planPastFloor(row storedRow, r rule) (move, error) {
	m, err := planMove(row, r)
	if err != nil || m.n > 0 {
		return m, err
	}
	row.Value = row.Floor()
	return planMove(row, r)
}

func (r rule) errRegressed(row Row) error {
	advice := "Advance it past every number in use"
	if r.timeFloor {
		advice = "its time floor has yet to pass them, so check the database's clock, and wait or " + advice
	}
	return fault.Sequence(fault.ErrRegressed, row.Name,
		"stands at %d, but this process has already claimed up to %d; %s", row.Value, r.highest, advice)
}

// blockSize returns a whole number of steps, unless nothing may be cached.
func blockSize(row Row, r rule) int64 {
	need := max(r.Total, 1)
	if r.exact || row.Step == 1 {
		return need
	}
	steps := func(n int64) int64 { return (n-1)/row.Step + 1 }
	return max(steps(need), min(steps(max(r.Forecast, 1)), row.Span()/claimsPerPass/row.Step)) * row.Step
}
