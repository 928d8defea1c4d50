package reconcile

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// This file finds the gaps and the repeats among many numbers, in little memory.

// numberSet holds positive numbers. Its size follows the gaps between them and not
// their count. Numbers that come in no order, as under a UUID key, cost a bit each
// until their gaps have closed. The zero value is empty.
type numberSet struct {
	words    map[int64]uint64 // n is bit n%64 of word n/64; a full word becomes a run
	runs     [][2]int64       // both ends included
	merged   int              // the runs up to here are in order and do not touch
	repeated []int64
}

// Add notes one more occurrence of n.
func (s *numberSet) Add(n int64) {
	if s.words == nil {
		s.words = map[int64]uint64{}
	}
	word := s.words[n/64]
	bit := uint64(1) << (n % 64)
	switch {
	case word&bit != 0:
		s.repeated = append(s.repeated, n)
	case word|bit == math.MaxUint64:
		delete(s.words, n/64)
		s.addRun(n&^63, n|63)
	default:
		s.words[n/64] = word | bit
	}
}

func (s *numberSet) addRun(first, last int64) {
	if end := len(s.runs) - 1; end >= 0 && s.runs[end][1] == first-1 {
		s.runs[end][1] = last
		return
	}
	s.runs = append(s.runs, [2]int64{first, last})
	if len(s.runs) > 2*s.merged+16 {
		s.merge()
	}
}

// settle turns all that was added into merged runs.
func (s *numberSet) settle() {
	for index, word := range s.words {
		for ; word != 0; word &= word - 1 {
			n := index*64 + int64(bits.TrailingZeros64(word))
			s.addRun(n, n)
		}
	}
	s.words = nil
	s.merge()
}

func (s *numberSet) merge() {
	slices.SortFunc(s.runs, func(a, b [2]int64) int { return cmp.Compare(a[0], b[0]) })
	kept := s.runs[:0]
	for _, run := range s.runs {
		if len(kept) == 0 || run[0]-1 > kept[len(kept)-1][1] {
			kept = append(kept, run)
			continue
		}
		last := &kept[len(kept)-1]
		for i := range min(run[1], last[1]) - run[0] + 1 {
			s.repeated = append(s.repeated, run[0]+i)
		}
		last[1] = max(last[1], run[1])
	}
	s.runs, s.merged = kept, len(kept)
}

// Repeats returns the numbers that were added more than once, in no order.
func (s *numberSet) Repeats() []int64 {
	s.settle()
	return s.repeated
}

// Missing returns the runs from first to last that were never added.
func (s *numberSet) Missing(first, last int64) (gaps [][2]int64) {
	s.settle()
	covered := first - 1
	for _, run := range s.runs {
		if end := min(run[0]-1, last); end > covered {
			gaps = append(gaps, [2]int64{covered + 1, end})
		}
		covered = max(covered, run[1])
	}
	if covered < last {
		gaps = append(gaps, [2]int64{covered + 1, last})
	}
	return gaps
}
