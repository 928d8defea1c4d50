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
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
)

const (
	workers  = 4
	veterans = 2 // never killed, so they must outlive every fault
	highMax  = 99_999_999_999_999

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
	lossesFlag  = flag.Int("losses", 0, "the least times to lose claims of floored keys; 0 means 20, or 2 with -short")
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
	firstTick int64          // the floor when the run began
	savedAt   time.Time      // how far the saved copy of the server's data goes
	lost      map[string]int // how often each kind of loss took back floored numbers
}

// A goal is the least that a run must reach.
type goal struct {
	numbers        int64
	faults, losses int
}

func chosenGoal() goal {
	usual := goal{numbers: 10_000_000, faults: 200, losses: 20}
	if testing.Short() {
		usual = goal{numbers: 200_000, faults: len(faults), losses: len(losses)}
	}
	return goal{
		numbers: cmp.Or(*numbersFlag, usual.numbers),
		faults:  cmp.Or(*faultsFlag, usual.faults),
		losses:  cmp.Or(*lossesFlag, usual.losses),
	}
}

func TestTorture(t *testing.T) {
	want := chosenGoal()
	seed := cmp.Or(*seedFlag, rand.Uint64())
	t.Logf("seed %d (the same faults again: ARGS=-seed=%[1]d)", seed)
	// With draws of this size, the numbers are reached at about the same time as the faults.
	r := newRun(t, seed, int(min(max(want.numbers/int64(want.faults)/30, 1000), 1_000_000)))

	r.strike(longFault, opening...)
	start := time.Now()
	goesOn := func() bool {
		outOfTime := *forFlag > 0 && time.Since(start) > *forFlag
		return len(r.left.Stuck) == 0 && !outOfTime
	}
	for goesOn() {
		totals, _ := r.checker.Result()
		needsFaults := count(r.struck, faults) < want.faults || totals.Numbers < want.numbers
		needsLosses := count(r.lost, losses) < want.losses
		if !needsFaults && !needsLosses {
			break
		}
		if needsFaults {
			require.Less(t, count(r.struck, faults), 10*want.faults+want.losses, "only %d numbers were drawn", totals.Numbers)
			r.deal(blows, 0)
			r.deal(faults, spellLengths...)
			r.deal(blows, 0)
			for _, hardship := range hardships {
				r.strike(0, hardship)
			}
		}
		if needsLosses {
			require.Less(t, count(r.struck, losses), 5*want.losses, "the faults lose no claims")
			r.dealLosses()
		}
		r.checker.Settle(r.storedAs)
		r.relay.ForgetRequests()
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
		firstTick: traffic.Tick(time.Now()), lost: map[string]int{},
	}
	r.admin = r.open(db.SQL)

	require.NoError(t, r.admin.AutoMigrate(&seqplugin.Sequence{}, &order{}, &shipment{}, &pallet{}, &invoice{}, &draft{}, &account{}))
	r.execAll(engine.setUp)
	require.NoError(t, r.admin.Create([]seqplugin.Sequence{
		{Name: keys, Code: code, Max: highMax, Step: 100},
		{Name: tickets, Code: code, Min: 5000, Max: highMax, Step: 1000},
		{Name: bulk, Code: code, Max: highMax, Step: bulkDraw},
		{Name: uncached, Code: code, Max: highMax, Step: 1},
		{Name: floored, Code: code, Max: traffic.FlooredMax, Step: 100},
		{Name: pallets, Code: code, Max: traffic.FlooredMax, Step: 1},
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

func (r *run) spawn() *process { return r.spawnVia(r.relay, "") }

// spawnVia starts a worker that does only the named kind of work, or all kinds if that is empty.
func (r *run) spawnVia(link *relay.Relay, only string) *process {
	j := job{ID: len(r.all), DSN: fmt.Sprintf(r.engine.dsn, link.Addr(), r.db.Name), Seed: r.rng.Uint64(), Bulk: r.bulk, Only: only}
	if j.ID%3 == 0 {
		j.DSN, j.Replays = j.DSN+r.engine.textProtocol, r.engine.textReplays
	}
	p := spawn(r.t, j, r.checker)
	r.all = append(r.all, p)
	return p
}

// count adds up the figures of some kinds of fault.
func count(byName map[string]int, kinds []fault) (total int) {
	for _, kind := range kinds {
		total += byName[kind.name]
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
			stuck := fmt.Sprintf("worker %d did not %s within %v; %s", p.id, what, patience, p.stalestWork())
			r.left.Stuck = append(r.left.Stuck, stuck)
		}
	}
}

func succeededSince(since time.Time) func(*workerLog) bool {
	return func(l *workerLog) bool {
		return !slices.ContainsFunc(works, func(each work) bool { return !l.succeeded[each.name].After(since) })
	}
}

// succeededAt is succeededSince for some kinds of work.
func succeededAt(since time.Time, kinds ...string) func(*workerLog) bool {
	return func(l *workerLog) bool {
		return !slices.ContainsFunc(kinds, func(kind string) bool { return !l.succeeded[kind].After(since) })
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
