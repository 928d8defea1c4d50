package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

type flooredOrder struct {
	ID       int64 `gorm:"autoIncrement:false" seq:"floored_id,timefloor"`
	Customer string
}

func BenchmarkFlooredCreate(b *testing.B) {
	db, _ := openFor(b, testdb.New(b).DSN(), &taggedOrder{}, &flooredOrder{})
	for _, size := range []int{1, 1000} {
		b.Run(fmt.Sprint(size, "-records"), func(b *testing.B) {
			compare(b, 1, creatingCopies(db, size, flooredOrder{Customer: customer}),
				peer{"tagged", creatingCopies(db, size, taggedOrder{Customer: customer})})
		})
	}
}

// BenchmarkFlooredNext takes numbers for three seconds at each rate, and reports how far the row
// then is ahead of the clock. An outage must be longer than that for the floor to keep its promise.
func BenchmarkFlooredNext(b *testing.B) {
	for _, perSecond := range []int{100_000, 1_000_000, 2_000_000, 10_000_000} {
		b.Run(fmt.Sprint(perSecond, "-a-second"), func(b *testing.B) {
			db, seq := openPlain(b, testdb.New(b).DSN()), seqplugin.New(seqplugin.WithTimeFloor("s"))
			require.NoError(b, db.Use(seq))
			defer seq.Close()
			require.NoError(b, seq.Setup(ctx))
			require.NoError(b, seq.Define(ctx, wide("s")))

			const seconds = 3
			took := next(seq, "s").at(perSecond, seconds)
			var row seqplugin.Sequence
			require.NoError(b, db.Take(&row).Error)
			rowTime := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(row.Value) * time.Microsecond)

			hideTime(b)
			stats := seq.Stats()[0]
			b.ReportMetric(float64(perSecond*seconds)/took.Seconds(), "numbers/s")
			b.ReportMetric(max(time.Until(rowTime), 0).Seconds(), "seconds-ahead") // the server is on this machine
			b.ReportMetric(float64(stats.Claims), "claims")
			b.ReportMetric(float64(stats.Waits), "waits")
		})
	}
}

// at does the work at an even rate, or as fast as it can, and returns how long that took.
func (w work) at(perSecond, seconds int) time.Duration {
	const turnsPerSecond = 100
	start := time.Now()
	for turn := range seconds * turnsPerSecond {
		w(perSecond / turnsPerSecond)
		time.Sleep(time.Until(start.Add(time.Duration(turn+1) * time.Second / turnsPerSecond)))
	}
	return time.Since(start)
}
