//go:build torture

package torture

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/mysqld"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

const (
	workers    = 4
	veterans   = 2         // never killed, so they must outlive every fault
	workerUser = "torture" // not root, whom read_only does not bind
	highMax    = 999_999_999_999

	// callLimit allows for workers, server and race detector sharing two cores.
	callLimit = claimTimeout + 500*time.Millisecond
	// longFault outlasts callLimit, so that a call which waits it out is caught.
	longFault = 2 * callLimit
	patience  = 30 * time.Second
)

var seedFlag = flag.Uint64("seed", 0, "seed of the faults and the load; 0 picks one")

// A run is one server, the workers that reach it through a relay, and what they showed.
type run struct {
	t         *testing.T
	rng       *rand.Rand
	server    *mysqld.Server
	db        *testdb.Database
	relay     *relay.Relay
	workerDSN string
	live, all []*process
	struck    map[string]int
	evidence  Evidence
}

func TestTorture(t *testing.T) {
	wantNumbers, wantFaults := int64(10_000_000), 200
	if testing.Short() {
		wantNumbers, wantFaults = 200_000, 2*len(faults)
	}
	seed := *seedFlag
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("seed %d (the same faults again: make torture ARGS=-seed=%[1]d)", seed)
	r := newRun(t, seed)

	for struck := 0; (struck < wantFaults || r.numbers() < wantNumbers) && len(r.evidence.Stuck) == 0; struck += len(faults) {
		require.Less(t, struck, 10*wantFaults, "only %d numbers were drawn", r.numbers())
		r.strikeEachFault()
	}
	r.finish()
	r.report()

	found := Check(r.evidence)
	for _, violation := range found[:min(len(found), 20)] {
		t.Errorf("%s: %s", violation.Kind, violation.Detail)
	}
	t.Logf("violations: %d", len(found))
}

func newRun(t *testing.T, seed uint64) *run {
	require.NoError(t, mysqldriver.SetLogger(&mysqldriver.NopLogger{}))
	server, err := mysqld.Start(mysqld.Options{Durable: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	r := &run{
		t: t, rng: rand.New(rand.NewPCG(seed, 0)),
		server: server, db: testdb.NewOn(t, server.DSN("")), relay: relay.Start(t, server.Addr),
		struck: map[string]int{}, evidence: Evidence{CallLimit: callLimit, Rows: map[string]Row{}},
	}
	r.db.SQL.SetMaxIdleConns(0) // they would not survive a restart
	r.db.Exec("CREATE USER " + workerUser + "@localhost")
	r.db.Exec("GRANT SELECT, INSERT, UPDATE ON " + r.db.Name + ".* TO " + workerUser + "@localhost")
	r.workerDSN = fmt.Sprintf("%s@tcp(%s)/%s", workerUser, r.relay.Addr(), r.db.Name)

	db, err := gorm.Open(mysql.New(mysql.Config{Conn: r.db.SQL}))
	require.NoError(t, err)
	require.NoError(t, db.AutoMigrate(&seqplugin.Sequence{}, &order{}))
	require.NoError(t, db.Create([]seqplugin.Sequence{
		{Name: orders, Code: code, Max: highMax, Step: 100},
		{Name: tickets, Code: code, Min: 5000, Max: highMax, Step: 1000},
		{Name: uncached, Code: code, Max: highMax, Step: 1},
	}).Error)

	for range workers {
		r.live = append(r.live, r.spawn())
	}
	r.awaitEach("start", drewSince(time.Now()))
	return r
}

func (r *run) spawn() *process {
	p := spawn(r.t, job{ID: len(r.all), DSN: r.workerDSN, Seed: r.rng.Uint64()})
	r.all = append(r.all, p)
	return p
}

func (r *run) numbers() (total int64) {
	for _, p := range r.all {
		total += p.numbers()
	}
	return total
}

// strikeEachFault deals out all kinds of fault in random order, up to three at once.
func (r *run) strikeEachFault() {
	for deck := r.rng.Perm(len(faults)); len(deck) > 0 && len(r.evidence.Stuck) == 0; {
		n := min(pick(r, 1, 1, 2, 3), len(deck))
		r.strike(slices.Sorted(slices.Values(deck[:n])))
		deck = deck[n:]
	}
}

func (r *run) strike(kinds []int) {
	var names []string
	var heals []func()
	for _, kind := range kinds {
		f := faults[kind]
		names, heals = append(names, f.name), append(heals, f.strike(r))
		r.struck[f.name]++
	}
	time.Sleep(pick(r, longFault/20, longFault/8, longFault/3, longFault))
	for _, heal := range slices.Backward(heals) {
		heal()
	}
	r.awaitEach(fmt.Sprintf("draw again after %q", names), drewSince(time.Now()))
}

// awaitEach notes each live worker that does not come to meet the condition.
func (r *run) awaitEach(what string, condition func(*workerLog) bool) {
	for _, p := range r.live {
		if !p.reports(condition) {
			r.evidence.Stuck = append(r.evidence.Stuck, fmt.Sprintf("worker %d did not %s within %v", p.id, what, patience))
		}
	}
}

func drewSince(since time.Time) func(*workerLog) bool {
	return func(l *workerLog) bool { return allAfter(l.succeeded, since) }
}

func allAfter(latest map[string]time.Time, since time.Time) bool {
	return !slices.ContainsFunc(sequences, func(name string) bool { return !latest[name].After(since) })
}

// finish stops the workers and gathers the evidence.
func (r *run) finish() {
	// A cache could hide a sequence that has stopped claiming.
	healed := time.Now()
	r.awaitEach("claim from every sequence at the end", func(l *workerLog) bool { return allAfter(l.claimed, healed) })

	for _, p := range r.live {
		_, err := p.input.Write([]byte{0})
		require.NoError(r.t, err, "worker %d died", p.id)
	}
	r.awaitEach("close", func(l *workerLog) bool { return l.closed != nil })
	if !eventually(func() bool { return r.relay.Open() == 0 }) {
		r.evidence.Connections = r.relay.Open()
	}

	for _, p := range r.all {
		p.kill()
		require.False(r.t, p.cmd.ProcessState.Exited(), "worker %d ended by itself: %v", p.id, p.cmd.ProcessState)
		r.evidence.Draws = append(r.evidence.Draws, p.log.draws...)
		if closed := p.log.closed; closed != nil && closed.Goroutines != "" {
			r.evidence.Goroutines = append(r.evidence.Goroutines, closed.Goroutines)
		}
	}
	for _, name := range sequences {
		r.evidence.Rows[name] = Row{
			Min:   r.db.Int("SELECT min FROM t_sequence WHERE name = ?", name),
			Value: r.db.Int("SELECT value FROM t_sequence WHERE name = ?", name),
		}
	}
}

func (r *run) report() {
	var version string
	require.NoError(r.t, r.db.SQL.QueryRow("SELECT VERSION()").Scan(&version))
	var claims, failed, struck int
	var slowest time.Duration
	for _, p := range r.all {
		claims += p.log.claims
	}
	for _, draw := range r.evidence.Draws {
		slowest = max(slowest, draw.Slowest)
		if draw.Err != "" {
			failed++
		}
	}
	for _, f := range faults {
		r.t.Logf("%4d %s", r.struck[f.name], f.name)
		struck += r.struck[f.name]
	}
	r.t.Logf("%d faults on server %s", struck, version)
	r.t.Logf("%d numbers from %d claims in %d processes; %d rows stored", r.numbers(), claims, len(r.all), r.db.Int("SELECT COUNT(*) FROM orders"))
	r.t.Logf("%d of %d draws failed; slowest call %v (time-out %v, limit %v)", failed, len(r.evidence.Draws), slowest.Round(time.Millisecond), claimTimeout, callLimit)
	require.Positive(r.t, failed, "the faults did not reach the workers")
}
