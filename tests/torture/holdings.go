package torture

import (
	"cmp"
	"slices"
)

// holdings says who holds each number of one counter. It is sorted, and joins a
// worker's neighbouring spans, so its size follows the blocks and not the numbers.
type holdings []holding

type holding struct {
	Span
	worker int
}

// add notes a holding, unless it overlaps another, which it then returns.
func (h *holdings) add(next holding) (rival holding, overlaps bool) {
	held := *h
	from, _ := slices.BinarySearchFunc(held, next.First, func(e holding, n int64) int { return cmp.Compare(e.Last, n) })
	to := from
	if to < len(held) && held[to].First <= next.Last {
		return held[to], true
	}
	if from > 0 && held[from-1].leadsTo(next) {
		from--
		next.First = held[from].First
	}
	if to < len(held) && next.leadsTo(held[to]) {
		next.Last = held[to].Last
		to++
	}
	*h = slices.Replace(held, from, to, next)
	return holding{}, false
}

func (h holding) leadsTo(next holding) bool { return h.worker == next.worker && h.Last+1 == next.First }

// bounds returns the lowest and the highest number, or zeros if there is none.
func (h holdings) bounds() Span {
	if len(h) == 0 {
		return Span{}
	}
	return Span{h[0].First, h[len(h)-1].Last}
}
