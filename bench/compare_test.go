package bench

import (
	"slices"
	"sync"
	"testing"
	"time"
)

// work does n operations.
type work func(n int)

// each makes work of one operation. It adds a call, so it is not for the fastest ones.
func each(operation func()) work {
	return func(n int) {
		for range n {
			operation()
		}
	}
}

// on spreads the operations over goroutines.
func (w work) on(goroutines int) work {
	return func(n int) {
		var wg sync.WaitGroup
		for range goroutines {
			wg.Go(func() { w(n / goroutines) })
		}
		wg.Wait()
	}
}

func (w work) time(n int) time.Duration {
	start := time.Now()
	w(n)
	return time.Since(start)
}

// A peer is another way to do the subject's job.
type peer struct {
	name string
	work work
}

// compare runs the subject and its peers in turns of n operations, forwards and
// then backwards, so that a slow spell of the machine hits them all.
func compare(b *testing.B, n int, subject work, peers ...peer) {
	for start := time.Now(); time.Since(start) < 200*time.Millisecond; { // lets claims grow
		subject(n)
	}
	for _, p := range peers {
		p.work(n)
	}
	ours, theirs := time.Duration(0), make([]time.Duration, len(peers))
	for b.Loop() {
		ours += subject.time(n)
		for i, p := range peers {
			theirs[i] += p.work.time(n)
		}
		for i, p := range slices.Backward(peers) {
			theirs[i] += p.work.time(n)
		}
		ours += subject.time(n)
	}
	operations := 2 * n * b.N
	b.ReportMetric(float64(ours)/float64(operations), "ns/op")
	for i, p := range peers {
		reportPeer(b, p.name, operations, ours, theirs[i])
	}
}

// reportPeer reports the peer's time, and the subject's speed relative to it.
func reportPeer(b *testing.B, name string, operations int, ours, theirs time.Duration) {
	b.ReportMetric(float64(theirs)/float64(operations), "ns/op:"+name)
	b.ReportMetric(float64(theirs)/float64(ours), "speed:"+name)
}

func reportAllocs(b *testing.B, unit string, w work) {
	b.ReportMetric(testing.AllocsPerRun(10, func() { w(1) }), unit)
}

// hideTime is for a benchmark whose figures are all counts.
func hideTime(b *testing.B) { b.ReportMetric(0, "ns/op") }
