//go:build torture

package torture

import (
	"cmp"
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

const (
	workers  = 4
	veterans = 2 // never killed, so they must outlive every fault
	highMax  = 999_999_999_999

	// callLimit allows for workers, server and race detector sharing two cores.
	callLimit = claimTimeout + 500*time.Millisecond
	// waitLimit allows for the server, which ends a wait after a second or two.
	waitLimit = 2500 * time.Millisecond
	// longFault outlasts both limits, so that whatever waits it out is caught.
	longFault = waitLimit + time.Second
	patience  = 30 * time.Second
	brief     = claimTimeout / 5
)

// Most spells end within a call's time-out, and some outlast it or the limits.
var spellLengths = []time.Duration{
	brief, brief, brief, 2 * brief, 2 * brief, 3 * brief, claimTimeout + brief, claimTimeout + brief, callLimit + 2*brief, longFault,
}

var (
	seedFlag    = flag.Uint64("seed", 0, "seed of the faults and the load; 0 picks one")
	numbersFlag = flag.Int64("numbers", 0, "the least numbers to draw; 0 means 10 million, or 200,000 with -short")
	faultsFlag  = flag.Int("faults", 0, "the least faults to strike; 0 means 200, or one of each kind with -short")
	forFlag     = flag.Duration("for", 0, "if set, stop striking after this long, whatever was reached")
	errorsFlag  = flag.Int("errors", 0, "how many of the workers' commonest errors to print")
)

// A run is one server, the workers that reach it through a relay, and what they showed.
type run struct {
	t         *testing.T
	rng       *rand.Rand
	engine    engine
	server    server
	db        *testdb.Database
	admin     *gorm.DB // on db.SQL, without the plugin
	relay     *relay.Relay
	bulk      int
	live, all []*process
	struck    map[string]int
	checker   *Checker
	left      Leftovers
}

func TestTorture(t *testing.T) {
	wantNumbers, wantFaults := int64(10_000_000), 200
	if testing.Short() {
		wantNumbers, wantFaults = 200_000, len(faults)
	}
	wantNumbers, wantFaults = cmp.Or(*numbersFlag, wantNumbers), cmp.Or(*faultsFlag, wantFaults)
	seed := cmp.Or(*seedFlag, rand.Uint64())
	t.Logf("seed %d (the same faults again: ARGS=-seed=%[1]d)", seed)
	// With draws of this size, the numbers are reached at about the same time as the faults.
	r := newRun(t, seed, int(min(max(wantNumbers/int64(wantFaults)/30, 1000), 1_000_000)))

	r.strike(longFault, opening...)
	for start := time.Now(); len(r.left.Stuck) == 0; {
		r.deal(blows, 0)
		r.deal(faults, spellLengths...)
		r.deal(blows, 0)
		r.checker.Settle(r.storedAs)
		r.relay.ForgetRequests()
		totals, _ := r.checker.Result()
		if r.faults() >= wantFaults && totals.Numbers >= wantNumbers || *forFlag > 0 && time.Since(start) > *forFlag {
			break
		}
		require.Less(t, r.faults(), 10*wantFaults, "only %d numbers were drawn", totals.Numbers)
	}
	r.finish()
	r.report()
}

func newRun(t *testing.T, seed uint64, bulkDraw int) *run {
	require.NoError(t, mysqldriver.SetLogger(&mysqldriver.NopLogger{}))
	engine := chosenEngine()
	server, err := engine.start()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	db := testdb.NewOn(t, server.DSN(""))
	db.SQL.SetMaxIdleConns(0) // they would not survive a restart
	r := &run{
		t: t, rng: rand.New(rand.NewPCG(seed, 0)), engine: engine, server: server, db: db, relay: relay.Start(t, db.Addr),
		bulk: bulkDraw, struck: map[string]int{}, checker: NewChecker(Limits{Call: callLimit, Wait: waitLimit, Loss: engine.loss}),
	}
	r.admin = r.open(db.SQL)

	require.NoError(t, r.admin.AutoMigrate(&seqplugin.Sequence{}, &order{}, &invoice{}, &draft{}, &account{}))
	r.execAll(engine.setUp)
	require.NoError(t, r.admin.Create([]seqplugin.Sequence{
		{Name: keys, Code: code, Max: highMax, Step: 100},
		{Name: tickets, Code: code, Min: 5000, Max: highMax, Step: 1000},
		{Name: bulk, Code: code, Max: highMax, Step: bulkDraw},
		{Name: uncached, Code: code, Max: highMax, Step: 1},
		{Name: invoices, Code: code, Max: highMax, Step: 1},
		{Name: drafts, Code: code, Max: highMax, Step: 1},
		{Name: accounts, Code: code, Max: highMax, Step: 1},
	}).Error)

	var watching sync.WaitGroup
	watcher := r.open(db.Open())
	watching.Go(func() { r.watchWaits(t.Context(), watcher) })
	t.Cleanup(watching.Wait)

	for range workers {
		r.live = append(r.live, r.spawn())
	}
	r.awaitEach("start", succeededSince(time.Now()))
	return r
}

func (r *run) open(pool *sql.DB) *gorm.DB {
	db, err := gorm.Open(r.db.Engine.DialectorOn(pool), &gorm.Config{Logger: logger.Discard})
	require.NoError(r.t, err)
	return db
}

func (r *run) execAll(statements []string) {
	for _, statement := range statements {
		r.db.Exec(statement)
	}
}

func (r *run) spawn() *process {
	j := job{ID: len(r.all), DSN: fmt.Sprintf(r.engine.dsn, r.relay.Addr(), r.db.Name), Seed: r.rng.Uint64(), Bulk: r.bulk}
	if j.ID%3 == 0 {
		j.DSN, j.Replays = j.DSN+r.engine.textProtocol, r.engine.textReplays
	}
	p := spawn(r.t, j, r.checker)
	r.all = append(r.all, p)
	return p
}

func (r *run) faults() (total int) {
	for _, n := range r.struck {
		total += n
	}
	return total
}

// deal strikes with each of the kinds in random order, up to five at once.
func (r *run) deal(kinds []fault, lengths ...time.Duration) {
	for deck := r.rng.Perm(len(kinds)); len(deck) > 0 && len(r.left.Stuck) == 0; {
		n := min(pick(r.rng, 1, 3, 4, 4, 5, 5), len(deck))
		var hand []fault
		for _, i := range slices.Sorted(slices.Values(deck[:n])) {
			hand = append(hand, kinds[i])
		}
		r.strike(pick(r.rng, lengths...), hand...)
		deck = deck[n:]
	}
}

func (r *run) strike(lasting time.Duration, hand ...fault) {
	var names []string
	var heals []func()
	for _, f := range hand {
		names, heals = append(names, f.name), append(heals, f.strike(r))
		r.struck[f.name]++
	}
	time.Sleep(lasting)
	for _, heal := range slices.Backward(heals) {
		heal()
	}
	r.awaitEach(fmt.Sprintf("succeed in each kind of work after %q", names), succeededSince(time.Now()))
}

// awaitEach notes each live worker that does not come to meet the condition.
func (r *run) awaitEach(what string, condition func(*workerLog) bool) {
	for _, p := range r.live {
		if !p.reports(condition) {
			r.left.Stuck = append(r.left.Stuck, fmt.Sprintf("worker %d did not %s within %v", p.id, what, patience))
		}
	}
}

func succeededSince(since time.Time) func(*workerLog) bool {
	return func(l *workerLog) bool {
		return !slices.ContainsFunc(works, func(each work) bool { return !l.succeeded[each.name].After(since) })
	}
}

// finish stops the workers step by step, and shows the checker what is left.
func (r *run) finish() {
	// A cache could hide a sequence that has stopped claiming.
	healed := time.Now()
	for _, name := range sequences {
		what := fmt.Sprintf("claim from %s, with a step of %d, at the end", name, r.db.Int("SELECT step FROM t_sequence WHERE name = ?", name))
		r.awaitEach(what, func(l *workerLog) bool { return l.claimed[name].After(healed) })
	}

	r.nudgeEach()
	r.awaitEach("end its calls", func(l *workerLog) bool { return l.idle })
	r.left.Transactions = r.openTransactions()

	r.nudgeEach()
	r.awaitEach("close", func(l *workerLog) bool { return l.closed != nil })
	if !eventually(func() bool { return r.relay.Open() == 0 }) {
		r.left.Connections = r.relay.Open()
	}

	for _, p := range r.all {
		p.kill()
		require.False(r.t, p.cmd.ProcessState.Exited(), "worker %d ended by itself: %v", p.id, p.cmd.ProcessState)
		if closed := p.log.closed; closed != nil && closed.Goroutines != "" {
			r.left.Goroutines = append(r.left.Goroutines, closed.Goroutines)
		}
	}
	r.checker.Leftovers(r.left)
	r.checkTables()
}

func (r *run) nudgeEach() {
	for _, p := range r.live {
		_, err := p.input.Write([]byte{0})
		require.NoError(r.t, err, "worker %d died", p.id)
	}
}
