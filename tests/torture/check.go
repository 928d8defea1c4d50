package torture

import (
	"cmp"
	"fmt"
	"slices"
)

// A Kind is one way to break the library's promise.
type Kind string

// The kinds of violation that Check finds.
const (
	Duplicate        Kind = "duplicate"
	OutOfRange       Kind = "out of range"
	SlowCall         Kind = "call beyond its time-out"
	UnwarrantedError Kind = "unwarranted error"
	NoRecovery       Kind = "no recovery"
	LeakedGoroutine  Kind = "leaked goroutine"
	LeakedConnection Kind = "leaked connection"
)

// A Violation is one broken promise.
type Violation struct {
	Kind   Kind
	Detail string
}

type violations []Violation

func (v *violations) add(kind Kind, format string, args ...any) {
	*v = append(*v, Violation{kind, fmt.Sprintf(format, args...)})
}

// Check returns every violation that the evidence shows.
func Check(e Evidence) []Violation {
	var found violations
	found.checkUnique(e.Draws)
	for _, draw := range e.Draws {
		found.checkRange(draw, e.Rows[draw.Sequence], e.Ceilings)
		if draw.Slowest > e.CallLimit {
			found.add(SlowCall, "worker %d waited %v for %s at %v", draw.Worker, draw.Slowest, draw.Sequence, draw.End)
		}
		if draw.Unwarranted {
			found.add(UnwarrantedError, "worker %d: %s", draw.Worker, draw.Err)
		}
	}
	for _, stuck := range e.Stuck {
		found.add(NoRecovery, "%s", stuck)
	}
	for _, stacks := range e.Goroutines {
		found.add(LeakedGoroutine, "%s", stacks)
	}
	if e.Connections > 0 {
		found.add(LeakedConnection, "%d still open after Close", e.Connections)
	}
	return found
}

func (v *violations) checkUnique(draws []Draw) {
	type holding struct {
		Span
		worker int
	}
	bySequence := map[string][]holding{}
	for _, draw := range draws {
		for _, span := range draw.Numbers {
			bySequence[draw.Sequence] = append(bySequence[draw.Sequence], holding{span, draw.Worker})
		}
	}
	for sequence, held := range bySequence {
		slices.SortFunc(held, func(a, b holding) int { return cmp.Compare(a.First, b.First) })
		highest := held[0]
		for _, next := range held[1:] {
			if next.First <= highest.Last {
				v.add(Duplicate, "%s %d went to workers %d and %d", sequence, next.First, highest.worker, next.worker)
			}
			if next.Last > highest.Last {
				highest = next
			}
		}
	}
}

func (v *violations) checkRange(draw Draw, row Row, ceilings []Ceiling) {
	low, high := max(row.Min, 1), row.Value
	for _, ceiling := range ceilings {
		if ceiling.Sequence == draw.Sequence && draw.End.Before(ceiling.Until) {
			high = min(high, ceiling.Max)
		}
	}
	for _, span := range draw.Numbers {
		if span.First < low || span.Last > high {
			v.add(OutOfRange, "worker %d got %s %d..%d, outside %d..%d", draw.Worker, draw.Sequence, span.First, span.Last, low, high)
		}
	}
}
