package gormfill

import (
	"cmp"
	"slices"
)

// numberSet holds positive numbers as runs, so its size follows the gaps between
// them and not their count.
type numberSet struct {
	runs     [][2]int64 // both ends included
	merged   int        // the runs up to here are in order and do not touch
	repeated []int64
}

func (s *numberSet) add(n int64) {
	if last := len(s.runs) - 1; last >= 0 && s.runs[last][1] == n-1 {
		s.runs[last][1] = n
		return
	}
	if s.runs = append(s.runs, [2]int64{n, n}); len(s.runs) > 2*s.merged+16 {
		s.merge()
	}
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

// repeats returns the numbers that were added more than once, in no order.
func (s *numberSet) repeats() []int64 {
	s.merge()
	return s.repeated
}

// missing returns the runs from first to last that were never added.
func (s *numberSet) missing(first, last int64) (gaps [][2]int64) {
	s.merge()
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
