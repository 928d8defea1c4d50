package bench

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

// The results are stored here, so that the compiler keeps the calls.
var (
	ctx        = context.Background()
	lastNumber int64
	lastText   string
)

// check is require.NoError for hot loops and other goroutines.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

// wide is a row with the default step and the range that Setup gives to a key.
func wide(name string) seqplugin.Sequence { return seqplugin.Sequence{Name: name, Max: 1<<53 - 1} }

// open returns GORM with a plugin that has default options, and these rows defined.
func open(b *testing.B, dsn string, rows ...seqplugin.Sequence) (*gorm.DB, *seqplugin.Plugin) {
	db, seq := openPlain(b, dsn), seqplugin.New()
	require.NoError(b, db.Use(seq))
	b.Cleanup(func() { require.NoError(b, seq.Close()) })
	require.NoError(b, seq.Setup(ctx))
	require.NoError(b, seq.Define(ctx, rows...))
	return db, seq
}

func openPlain(b *testing.B, dsn string) *gorm.DB {
	db, err := gorm.Open(mysql.Open(dsn), &gorm.Config{Logger: logger.Discard})
	require.NoError(b, err)
	pool, err := db.DB()
	require.NoError(b, err)
	pool.SetMaxIdleConns(64)
	b.Cleanup(func() { require.NoError(b, pool.Close()) })
	return db
}

// work does n operations.
type work func(n int)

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

// compare runs subject and peer in turns of n operations, so that a slow spell
// of the machine hits both. It returns the subject's speed relative to the peer's.
func compare(b *testing.B, n int, subject, peer work) float64 {
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; { // lets claims grow
		subject(n)
	}
	peer(n)
	var ours, theirs time.Duration
	for b.Loop() {
		ours += subject.time(n)
		theirs += peer.time(n) + peer.time(n)
		ours += subject.time(n)
	}
	b.ReportMetric(float64(ours)/float64(2*n*b.N), "ns/op")
	b.ReportMetric(float64(theirs)/float64(2*n*b.N), "peer-ns/op")
	return float64(theirs) / float64(ours)
}

func reportPercent(b *testing.B, ratio float64) { b.ReportMetric(100*ratio, "%-of-peer-speed") }
func reportTimes(b *testing.B, ratio float64)   { b.ReportMetric(ratio, "times-peer-speed") }

func reportAllocs(b *testing.B, w work) {
	b.ReportMetric(testing.AllocsPerRun(1000, func() { w(1) }), "allocations")
}

func next(seq *seqplugin.Plugin, name string) work {
	return func(n int) {
		for range n {
			_, err := seq.Next(ctx, name)
			check(err)
		}
	}
}
