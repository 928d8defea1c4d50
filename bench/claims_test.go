package bench

import (
	"database/sql"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// prepared returns a call that runs a statement in one round trip and returns its number.
func prepared(b *testing.B, server *testdb.Database, query string, run func(*sql.Stmt) int64) func() int64 {
	pool := server.Open()
	pool.SetMaxIdleConns(64)
	statement, err := pool.Prepare(query)
	require.NoError(b, err)
	return func() int64 { return run(statement) }
}

func selected(statement *sql.Stmt) (n int64) {
	check(statement.QueryRow().Scan(&n))
	return n
}

func insertID(statement *sql.Stmt) int64 {
	result, err := statement.Exec()
	check(err)
	id, err := result.LastInsertId()
	check(err)
	return id
}

// claimByHand returns a call that adds step to a row of its own and returns the new value.
func claimByHand(b *testing.B, server *testdb.Database, step int64) func() int64 {
	server.Exec("CREATE TABLE IF NOT EXISTS claims (step bigint PRIMARY KEY, value bigint)")
	server.Exec("INSERT INTO claims VALUES (?, 0)", step)
	if server.Engine == testdb.Postgres {
		return prepared(b, server, fmt.Sprint("UPDATE claims SET value = value + step WHERE step = ", step, " RETURNING value"), selected)
	}
	return prepared(b, server, fmt.Sprint("UPDATE claims SET value = LAST_INSERT_ID(value + step) WHERE step = ", step), insertID)
}

// behindMutex is the usual design: a lock, a fixed step, and a claim made by
// the caller who finds the block empty.
func behindMutex(claim func() int64, step int64) work {
	var mu sync.Mutex
	var used, last int64
	return func(n int) {
		for range n {
			mu.Lock()
			if used == last {
				last = claim()
				used = last - step
			}
			used++
			mu.Unlock()
		}
	}
}

// native is the server's own fastest way to one number.
func native(b *testing.B, server *testdb.Database) peer {
	var name string
	var draw func() int64
	switch {
	case server.Engine == testdb.Postgres:
		server.Exec("CREATE SEQUENCE native CACHE 1000")
		name, draw = "nextval", prepared(b, server, "SELECT nextval('native')", selected)
	case server.MariaDB:
		server.Exec("CREATE SEQUENCE native CACHE 1000")
		name, draw = "NEXTVAL", prepared(b, server, "SELECT NEXTVAL(native)", selected)
	default:
		server.Exec("CREATE TABLE tickets (id bigint AUTO_INCREMENT PRIMARY KEY)")
		name, draw = "AUTO_INCREMENT", prepared(b, server, "INSERT INTO tickets VALUES ()", insertID)
	}
	return peer{name, each(func() { lastNumber = draw() })}
}

func BenchmarkNative(b *testing.B) {
	server := testdb.New(b)
	_, seq := open(b, server.DSN(), wide("order_id"))
	compare(b, 1<<9, next(seq, "order_id"), native(b, server))
}

func BenchmarkMutex(b *testing.B) {
	server := testdb.New(b)
	_, seq := open(b, server.DSN(), wide("order_id"))
	compare(b, 50_000, next(seq, "order_id"),
		peer{"step-1000", behindMutex(claimByHand(b, server, 1000), 1000)},
		peer{"step-1000000", behindMutex(claimByHand(b, server, 1e6), 1e6)})
}

func BenchmarkStep1(b *testing.B) {
	server := testdb.New(b)
	_, seq := open(b, server.DSN(), seqplugin.Sequence{Name: "s", Step: 1})
	claim := claimByHand(b, server, 1)
	var drawn atomic.Int64
	// The callers share one budget, so that none falls idle before the turn ends.
	callers := func(goroutines int, draw work) work {
		return func(n int) {
			var calls atomic.Int64
			work(func(int) {
				for calls.Add(1) <= int64(n) {
					draw(1)
				}
			}).on(goroutines)(0)
		}
	}
	ours := func(n int) {
		next(seq, "s")(n)
		drawn.Add(int64(n))
	}

	b.Run("1-goroutine", func(b *testing.B) {
		compare(b, 16, ours, peer{"claim-per-call", each(func() { claim() })})
	})
	b.Run("64-goroutines", func(b *testing.B) {
		compare(b, 640, callers(64, ours),
			peer{"one-at-a-time", callers(64, behindMutex(claim, 1))},
			peer{"64-connections", callers(64, each(func() { claim() }))})
		const numbers = 10_000
		before := seq.Stats()[0].Claims
		callers(64, ours)(numbers)
		b.ReportMetric(numbers/float64(seq.Stats()[0].Claims-before), "numbers/claim")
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
		atRate(10_000, 10*time.Second, draw)
	}
	hideTime(b)
	b.ReportMetric(float64(warm.Waits), "waits-while-cold")
	b.ReportMetric(float64(seq.Stats()[0].Waits-warm.Waits), "waits-once-warm")
}

// BenchmarkRestart samples what a restart would lose: the row's value less
// the last number handed out. The rates run side by side, each on its own row.
func BenchmarkRestart(b *testing.B) {
	server := testdb.New(b)
	rates := []int{1, 100, 10_000}
	_, seq := open(b, server.DSN())
	losses := make([][]int64, len(rates))
	for b.Loop() {
		var wg sync.WaitGroup
		for i, perSecond := range rates {
			name := fmt.Sprint("at_", perSecond)
			require.NoError(b, seq.Define(ctx, wide(name)))
			wg.Go(func() {
				atRate(perSecond, 20*time.Second, func() {
					n, err := seq.Next(ctx, name)
					check(err)
					if n%int64(max(perSecond/100, 1)) == 0 {
						losses[i] = append(losses[i], server.Int("SELECT value FROM t_sequence WHERE name = ?", name)-n)
					}
				})
			})
		}
		wg.Wait()
	}
	hideTime(b)
	for i, lost := range losses {
		slices.Sort(lost)
		b.ReportMetric(float64(lost[len(lost)/2]), fmt.Sprint("lost-typically:", rates[i], "-a-second"))
		b.ReportMetric(float64(lost[len(lost)-1]), fmt.Sprint("lost-at-most:", rates[i], "-a-second"))
	}
}
