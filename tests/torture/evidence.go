// Package torture draws numbers and stores records in several processes while
// faults strike, and checks what the processes wrote down. `make torture` runs
// it; without the build tag torture, only the checker and its tests are built.
package torture

import "time"

// A Draw is what a worker got from one call, or from one burst of calls.
type Draw struct {
	Worker int
	// Work names the kind of call.
	Work string
	// Numbers are the cached numbers that it got from Sequence, used or not.
	Sequence string
	Numbers  []Span `json:",omitempty"`
	// Records are what memory held after each commit that succeeded.
	Records    []Record `json:",omitempty"`
	Start, End time.Time
	// Slowest is the longest that a call took to get cached numbers.
	Slowest time.Duration
	// Err is the error that ended the draw, if any.
	Err string `json:",omitempty"`
	// Unwarranted marks an error that no fault of the run can excuse.
	Unwarranted bool `json:",omitempty"`
}

// Add writes down one number.
func (d *Draw) Add(n int64) {
	if last := len(d.Numbers) - 1; last >= 0 && d.Numbers[last].Last+1 == n {
		d.Numbers[last].Last = n
		return
	}
	d.Numbers = append(d.Numbers, Span{n, n})
}

// A Span is the numbers First to Last, both included.
type Span struct{ First, Last int64 }

// A Record is one of the app's records, as memory or its table holds it.
type Record struct {
	Table string
	// Ref is the app's own name for the record, which no retry changes.
	Ref string
	ID  int64
	// Number is its gapless number, or 0, and Counter the row that counts for it.
	Counter string `json:",omitempty"`
	Number  int64  `json:",omitempty"`
}

// A Row bounds a sequence: nothing below Min or above Value was ever claimed.
type Row struct{ Min, Value int64 }

// A Ceiling is a max that a sequence had for a while. The row's value only
// rises, so it bounds every number that was handed out before Until.
type Ceiling struct {
	Sequence string
	Max      int64
	Until    time.Time
}

// A Wait is a statement that waits on the server for a lock on a row.
type Wait struct {
	// ID tells it from the other waits of its session.
	ID        string
	Statement string
}

// Leftovers are what only the run itself can see.
type Leftovers struct {
	// Stuck describes each worker that did not recover from a fault by itself.
	Stuck []string
	// Transactions is how many the server had open after all calls had returned.
	Transactions int64
	// Goroutines holds the stacks that were left in workers after Close.
	Goroutines []string
	// Connections is how many links live workers kept open after Close.
	Connections int
}
