// Package torture draws numbers in several processes while faults strike, and
// checks what the processes wrote down. `make torture` runs it; without the
// build tag torture, only the checker and its tests are built.
package torture

import "time"

// Evidence is all that a run observed.
type Evidence struct {
	Draws    []Draw
	Rows     map[string]Row // each sequence at the end of the run
	Ceilings []Ceiling
	// CallLimit is the longest that one call may take.
	CallLimit time.Duration
	// Stuck describes each worker that did not recover from a fault by itself.
	Stuck []string
	// Goroutines holds the stacks that were left in workers after Close.
	Goroutines []string
	// Connections is how many links live workers kept open after Close.
	Connections int
}

// A Draw is what a worker got from one call, or from one burst of calls.
type Draw struct {
	Worker     int
	Sequence   string
	Numbers    []Span
	Start, End time.Time
	// Slowest is the time that the slowest call spent in the library.
	Slowest time.Duration
	// Err is the error that ended the draw, if any.
	Err string
	// Unwarranted marks an error that no fault of the run can excuse.
	Unwarranted bool
}

// A Span is the numbers First to Last, both included.
type Span struct{ First, Last int64 }

// A Row bounds a sequence: nothing below Min or above Value was ever claimed.
type Row struct{ Min, Value int64 }

// A Ceiling is a max that a sequence had for a while. The row's value only
// rises, so it bounds every number that was handed out before Until.
type Ceiling struct {
	Sequence string
	Max      int64
	Until    time.Time
}

// Add writes down one number.
func (d *Draw) Add(n int64) {
	if last := len(d.Numbers) - 1; last >= 0 && d.Numbers[last].Last+1 == n {
		d.Numbers[last].Last = n
		return
	}
	d.Numbers = append(d.Numbers, Span{n, n})
}

// Count returns how many numbers the draw holds.
func (d *Draw) Count() int64 {
	var count int64
	for _, span := range d.Numbers {
		count += span.Last - span.First + 1
	}
	return count
}
