package bench

import (
	"database/sql"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func insertID(pool *sql.DB, query string, args ...any) int64 {
	result, err := pool.Exec(query, args...)
	check(err)
	id, err := result.LastInsertId()
	check(err)
	return id
}

// mutexAllocator is the usual design: a lock, a fixed step, and a claim made by
// the caller who finds the block empty.
type mutexAllocator struct {
	pool *sql.DB
	name string
	step int64

	mu         sync.Mutex
	used, last int64
}

func (a *mutexAllocator) next() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.used == a.last {
		a.last = insertID(a.pool, "UPDATE t_sequence SET value = LAST_INSERT_ID(value + ?) WHERE name = ?", a.step, a.name)
		a.used = a.last - a.step
	}
	a.used++
	return a.used
}

func BenchmarkStep1(b *testing.B) {
	server := testdb.New(b)
	_, seq := open(b, server.DSN(), seqplugin.Sequence{Name: "s", Step: 1}, wide("mutex"))
	each := mutexAllocator{pool: server.Open("interpolateParams=true"), name: "mutex", step: 1}
	var drawn atomic.Int64
	var ours work = func(n int) {
		next(seq, "s")(n)
		drawn.Add(int64(n))
	}
	var theirs work = func(n int) {
		for range n {
			each.next()
		}
	}
	b.Run("64-goroutines/claim-per-call", func(b *testing.B) {
		reportTimes(b, compare(b, 64*16, ours.on(64), theirs.on(64)))
		b.ReportMetric(float64(server.Int("SELECT value FROM t_sequence WHERE name = 's'")-drawn.Load()), "wasted")
	})
}

// atRate calls draw at a steady rate for d, in ticks of a millisecond or more.
func atRate(perSecond int, d time.Duration, draw func()) {
	ticks := time.NewTicker(max(time.Second/time.Duration(perSecond), time.Millisecond))
	defer ticks.Stop()
	for start, drawn := time.Now(), 0; time.Since(start) < d; <-ticks.C {
		for due := int(time.Since(start).Seconds() * float64(perSecond)); drawn <= due; drawn++ {
			draw()
		}
	}
}

func BenchmarkSlowClaims(b *testing.B) {
	server := testdb.New(b)
	link := relay.Start(b, server.Addr)
	_, seq := open(b, server.DSNVia(link.Addr()), wide("s"))
	link.SetDelay(100 * time.Millisecond)
	draw := func() { next(seq, "s")(1) }
	atRate(10_000, 2*time.Second, draw)
	warm := seq.Stats()[0]
	for b.Loop() {
		atRate(10_000, 20*time.Second, draw)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(warm.Waits), "waits-while-cold")
	b.ReportMetric(float64(seq.Stats()[0].Waits-warm.Waits), "waits-once-warm")
}

// BenchmarkRestart samples what a restart would lose: the row's value less
// the last number handed out.
func BenchmarkRestart(b *testing.B) {
	for _, perSecond := range []int{1, 100, 10_000} {
		b.Run(fmt.Sprint(perSecond, "-a-second"), func(b *testing.B) {
			server := testdb.New(b)
			_, seq := open(b, server.DSN(), wide("s"))
			var sum, most, samples int64
			for b.Loop() {
				atRate(perSecond, 25*time.Second, func() {
					n, err := seq.Next(ctx, "s")
					check(err)
					if n%int64(max(perSecond/100, 1)) == 0 {
						lost := server.Int("SELECT value FROM t_sequence") - n
						sum, most, samples = sum+lost, max(most, lost), samples+1
					}
				})
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(sum/samples), "lost-on-average")
			b.ReportMetric(float64(most), "lost-at-most")
		})
	}
}

func footprint() (bytes, goroutines float64) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc), float64(runtime.NumGoroutine())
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
	}).on(8)(0)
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
			b.Run("100-in-use/only-100", func(b *testing.B) {
				reportPercent(b, compare(b, 100_000, inTurn(seq, names[:hot]), inTurn(few, fewNames)))
				b.ReportMetric((bytes-bytesBefore)/float64(n), "B/sequence")
				b.ReportMetric(goroutines-goroutinesBefore, "goroutines-in-all")
			})
			b.Run("all-in-use/map-of-atomics", func(b *testing.B) {
				reportPercent(b, compare(b, 100_000, inTurn(seq, names), mapOfAtomics(names)))
			})
		})
	}
}
