package bench

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// liveBytes returns the size of the heap as of the last collection.
func liveBytes() float64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}

func footprint() (bytes, goroutines float64) {
	runtime.GC()
	return liveBytes(), float64(runtime.NumGoroutine())
}

// measure returns how long the job took, and the most megabytes that it added to the live heap.
func measure(job func()) (took time.Duration, megabytes float64) {
	before, _ := footprint()
	peak, done := before, make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		for ticks := time.Tick(5 * time.Millisecond); ; {
			select {
			case <-ticks:
				peak = max(peak, liveBytes())
			case <-done:
				return
			}
		}
	})
	took = each(job).time(1)
	close(done)
	wg.Wait()
	return took, (peak - before) / 1e6
}

// withSequences returns a plugin that holds a block of each of n sequences, and their names.
func withSequences(b *testing.B, n int) (*seqplugin.Plugin, []string) {
	server := testdb.New(b)
	db, seq := open(b, server.DSN())
	rows, names := make([]seqplugin.Sequence, n), make([]string, n)
	for i := range n {
		names[i] = fmt.Sprintf("tenant_%06d", i)
		rows[i] = seqplugin.Sequence{Name: names[i], Max: 1<<53 - 1, Step: 1e9} // so that no claim is timed
	}
	require.NoError(b, db.CreateInBatches(rows, 5000).Error)
	var taken atomic.Int64
	work(func(int) {
		for i := taken.Add(1); i <= int64(n); i = taken.Add(1) {
			next(seq, names[i-1])(1)
		}
	}).on(16)(0)
	return seq, names
}

func inTurn(seq *seqplugin.Plugin, names []string) work {
	return func(n int) {
		for i := range n {
			_, err := seq.Next(ctx, names[i%len(names)])
			check(err)
		}
	}
}

// mapOfAtomics shows what the CPU's cache misses alone cost at a size.
func mapOfAtomics(names []string) work {
	counts := map[string]*atomic.Int64{}
	for _, name := range names {
		counts[name] = new(atomic.Int64)
	}
	return func(n int) {
		for i := range n {
			counts[names[i%len(names)]].Add(1)
		}
	}
}

func BenchmarkSequences(b *testing.B) {
	const hot = 100
	few, fewNames := withSequences(b, hot)
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			bytesBefore, goroutinesBefore := footprint()
			seq, names := withSequences(b, n)
			bytes, goroutines := footprint()
			b.Run("100-in-use", func(b *testing.B) {
				compare(b, 100_000, inTurn(seq, names[:hot]), peer{"only-100", inTurn(few, fewNames)})
				b.ReportMetric((bytes-bytesBefore)/float64(n), "B/sequence")
				b.ReportMetric(goroutines-goroutinesBefore, "goroutines-in-all")
			})
			b.Run("all-in-use", func(b *testing.B) {
				compare(b, 100_000, inTurn(seq, names), peer{"map-of-atomics", mapOfAtomics(names)})
			})
		})
	}
}
