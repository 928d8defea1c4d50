package tests

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// relayedApp returns an app whose connections pass through a relay, and one
// whose connections do not.
func relayedApp(t *testing.T, seq seqplugin.Sequence, opts ...seqplugin.Option) (relayed *app, link *relay.Relay, direct *app) {
	direct = serverApp(t).define(seq)
	link = relay.Start(t, direct.server.Addr)
	return appVia(t, direct.server, direct.server.DSNVia(link.Addr()), opts...), link, direct
}

// lockRow holds a row's lock until the returned transaction ends.
func lockRow(t *testing.T, server *testdb.Database, name string) *sql.Tx {
	tx, err := server.SQL.Begin()
	require.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback() })
	var value int64
	require.NoError(t, tx.QueryRow(server.Engine.Bind("SELECT value FROM t_sequence WHERE name = ? FOR UPDATE"), name).Scan(&value))
	return tx
}

func TestWarmClaimIsOneRoundTrip(t *testing.T) {
	a, link, _ := relayedApp(t, seqplugin.Sequence{Name: "s", Step: 1})
	a.next("s")
	before := roundTrips(link)
	for range 10 {
		a.next("s")
	}
	require.Equal(t, 10, roundTrips(link)-before)
	require.Equal(t, 11, link.Requests(a.claimText()))
}

func TestTriggerThatHidesTheInsertIDGivesCorrectNumbers(t *testing.T) {
	a := serverApp(t).define(seqplugin.Sequence{Name: "s", Max: 9999, Step: 3})
	a.exec("CREATE TABLE audit (id serial PRIMARY KEY, value bigint)")
	a.trigger("AFTER", "INSERT INTO audit (value) VALUES (NEW.value)")
	apps, numbers := []*app{a, appOn(t, a.server), appOn(t, a.server)}, make([][]int64, 6)
	together(t, len(numbers), func(i int) error {
		for range 100 {
			n, err := apps[i%3].seq.Next(t.Context(), "s")
			if err != nil {
				return err
			}
			numbers[i] = append(numbers[i], n)
		}
		return nil
	})
	all := slices.Concat(numbers...)
	requireDistinct(t, all)
	require.Positive(t, slices.Min(all))
	require.LessOrEqual(t, slices.Max(all), a.row("s").Value)
}

func TestOwnPoolCommitsWhateverTheDSNSays(t *testing.T) {
	testdb.Only(t, testdb.MySQL, "no other server can turn autocommit off")
	first := serverApp(t).define(seqplugin.Sequence{Name: "s", Step: 1})
	for i, param := range []string{"autocommit=0", "AUTOCOMMIT=off", "@@session.autocommit=0"} {
		require.EqualValues(t, i+1, appVia(t, first.server, first.server.DSN(param)).next("s"))
		require.EqualValues(t, i+1, first.row("s").Value)
	}
}

func TestBorrowedPoolWithoutAutocommitGivesNoNumber(t *testing.T) {
	testdb.Only(t, testdb.MySQL, "no other server can turn autocommit off")
	server := serverApp(t).define(seqplugin.Sequence{Name: "s", Step: 1}).server
	a := appOn(t, server, seqplugin.WithClaimPool(server.Open("autocommit=0")))
	requireError(t, a.nextErr("s"), nil, `"s"`, "autocommit")
	requireError(t, a.seq.Advance(t.Context(), "s", 5), nil, "autocommit")
	requireError(t, a.seq.Define(t.Context(), seqplugin.Sequence{Name: "new"}), nil, "autocommit")

	pool := server.Open()
	pool.SetMaxOpenConns(1)
	a = appOn(t, server, seqplugin.WithClaimPool(pool))
	require.EqualValues(t, 1, a.next("s"))
	_, err := pool.Exec("SET autocommit = 0")
	require.NoError(t, err)
	requireError(t, a.nextErr("s"), nil, "autocommit")
	require.EqualValues(t, 2, a.next("s"), "on a new connection")
	require.EqualValues(t, 2, a.row("s").Value)
}

func TestNarrowValueColumnNeverClamps(t *testing.T) {
	columns, foundRows := map[string]int64{"int": math.MaxInt32, "smallint": math.MaxInt16, "decimal(6,0)": 999999}, []string{"false"}
	if testdb.SharedEngine(t) == testdb.MySQL {
		columns["int unsigned"], columns["mediumint unsigned"], foundRows = math.MaxUint32, 1<<24-1, []string{"false", "true"}
	}
	for column, most := range columns {
		for _, found := range foundRows {
			t.Run(column+" clientFoundRows="+found, func(t *testing.T) {
				a := laxApp(t, found).define(seqplugin.Sequence{Name: "s", Value: most - 15, Max: 1 << 40, Step: 10})
				a.retypeValue(column)
				require.Equal(t, span(most-14, most), a.nextN("s", 15))
				requireError(t, a.nextErr("s"), seqplugin.ErrInvalidSequence, `"s"`, "bigint")
			})
		}
	}
}

func TestBrokenRowIsRefusedAndLeftAlone(t *testing.T) {
	for name, rows := range map[string]string{
		"step 0": "('s', 5, 0, 99, 0)", "step -1": "('s', 5, 0, 99, -1)", "step NULL": "('s', 5, 0, 99, NULL)",
		"max NULL": "('s', 5, 0, NULL, 1)", "min above max": "('s', 5, 100, 99, 1)", "max 0": "('s', 5, 0, 0, 1)",
		"two rows": "('s', 2, 0, 99, 1), ('s', 3, 0, 99, 1)",
	} {
		t.Run(name, func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, a *app) {
				a.exec("CREATE TABLE t_sequence (name varchar(100), code varchar(5), value bigint, min bigint, max bigint, step int)")
				a.exec("INSERT INTO t_sequence (name, value, min, max, step) VALUES " + rows)
				requireError(t, a.nextErr("s"), seqplugin.ErrInvalidSequence, `"s"`)
				var sum int
				require.NoError(t, a.db.Raw("SELECT SUM(value) FROM t_sequence").Scan(&sum).Error)
				require.Equal(t, 5, sum)
			})
		})
	}
}

func TestRowThatWentBackIsRegressedUntilItIsAdvanced(t *testing.T) {
	a := serverApp(t, seqplugin.WithFixedStep()).define(seqplugin.Sequence{Name: "seq1", Value: 1000}).migrate(&Order{})
	a.nextN("seq1", 400)
	require.EqualValues(t, 2000, a.row("seq1").Value)
	a.exec("UPDATE t_sequence SET value = 0")

	a.nextN("seq1", 101) // starts a prefetch
	eventually(t, "the prefetch fails", func() bool { return a.stats("seq1").Failures > 0 && a.stats("seq1").Cached == 0 })
	requireError(t, a.db.Create(&Order{}).Error, seqplugin.ErrRegressed, `"seq1"`, "2000", "Advance")
	require.Zero(t, a.row("seq1").Value, "the row is not repaired from one process's memory")

	require.NoError(t, a.seq.Advance(t.Context(), "seq1", 1999))
	requireError(t, a.nextErr("seq1"), seqplugin.ErrRegressed)
	require.NoError(t, a.seq.Advance(t.Context(), "seq1", 5000))
	require.EqualValues(t, 5001, a.next("seq1"))
}

func TestNumbersBeyondFloatPrecisionAreExact(t *testing.T) {
	const start = 1<<62 + 1
	own := serverApp(t).define(seqplugin.Sequence{Name: "s", Value: start, Max: start + 4, Step: 1})
	borrowed := appOn(t, own.server, seqplugin.WithClaimPool(own.server.SQL), seqplugin.WithoutCycle())
	require.Equal(t, span(start+1, start+4), []int64{own.next("s"), borrowed.next("s"), own.next("s"), borrowed.next("s")})
	requireError(t, borrowed.nextErr("s"), seqplugin.ErrExhausted)
}

func TestStepChangesUnderTwoLiveProcesses(t *testing.T) {
	first := serverApp(t, seqplugin.WithFixedStep(), seqplugin.WithoutPrefetch()).define(seqplugin.Sequence{Name: "s"})
	second := appOn(t, first.server)
	var numbers []int64
	for _, step := range []int64{1000, 10, 5000} {
		first.exec("UPDATE t_sequence SET step = ?", step)
		numbers = append(numbers, first.next("s"))
		require.Equal(t, step-1, first.stats("s").Cached, "the next claim has the new step")
		numbers = slices.Concat(numbers, second.nextN("s", 1500), first.nextN("s", int(step-1)))
	}
	requireDistinct(t, numbers)
}

func TestClaimWhoseReplyIsLostIsDropped(t *testing.T) {
	a, link, direct := relayedApp(t, seqplugin.Sequence{Name: "s", Step: 10})
	link.LoseReplies(2, a.claimText())
	require.EqualValues(t, 21, a.next("s"))
	require.EqualValues(t, 31, direct.next("s"))
}

func TestHundredFailedClaimsGiveNoNumberAndLeakNothing(t *testing.T) {
	a, link, direct := relayedApp(t, seqplugin.Sequence{Name: "s", Step: 10})
	stopRefusing := direct.trigger("BEFORE", a.pick(perEngine{
		mysql:    "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'refused'",
		postgres: "RAISE 'refused'",
	}))
	conns, goroutines := link.Open(), goleak.IgnoreCurrent()
	for tenant := range 100 { // a counter each, or back-off would answer most calls
		requireError(t, a.nextErr(seqplugin.RowName("s", string(rune('0'+tenant)), "")), nil, "refused")
	}
	require.Equal(t, 100, link.Requests(a.claimText()))
	eventually(t, "the connections are closed", func() bool { return link.Open() == conns })
	goleak.VerifyNone(t, goroutines)

	stopRefusing()
	require.EqualValues(t, 1, a.next(seqplugin.RowName("s", "0", "")))
}

func TestOutageIsBridgedByCachedNumbersAndEndsWithoutRestart(t *testing.T) {
	a, link, _ := relayedApp(t, seqplugin.Sequence{Name: "s", Step: 100})
	a.next("s")
	link.Cut()
	for want := range int64(99) {
		require.Equal(t, want+2, a.next("s"))
	}
	for range 1000 {
		requireError(t, a.nextErr("s"), nil, `"s"`)
	}
	require.Less(t, a.stats("s").Failures, int64(100), "most calls never reach the database")

	link.Restore()
	eventually(t, "claims resume", func() bool { return a.nextErr("s") == nil })
	require.EqualValues(t, 102, a.next("s"))
}

func TestPrefetchResumesAfterAFailure(t *testing.T) {
	a, link, _ := relayedApp(t, seqplugin.Sequence{Name: "s"}, seqplugin.WithFixedStep())
	a.next("s")
	link.Cut()
	a.nextN("s", 500)
	eventually(t, "the prefetch fails", func() bool { return len(a.warnings.all()) > 0 })
	link.Restore()
	eventually(t, "the next block arrives", func() bool { return a.nextErr("s") == nil && a.stats("s").Cached > 1000 })
	require.EqualValues(t, 1, a.stats("s").Waits)
}

func TestSilentServerTimesOut(t *testing.T) {
	a, link, _ := relayedApp(t, seqplugin.Sequence{Name: "s"}, seqplugin.WithTimeout(200*time.Millisecond))
	link.Stall()
	requireError(t, a.nextErr("s"), context.DeadlineExceeded, `"s"`, "WithTimeout")
	_, err := a.seq.List(t.Context())
	requireError(t, err, context.DeadlineExceeded, "t_sequence")
}

func TestLockedRowIsRetriedAndDelaysNoOtherSequence(t *testing.T) {
	a, link, direct := relayedApp(t, seqplugin.Sequence{Name: "locked"}, seqplugin.WithTimeout(time.Minute))
	direct.define(seqplugin.Sequence{Name: "free"})
	lock := lockRow(t, a.server, "locked")
	waiting := make(chan error)
	go func() { waiting <- a.nextErr("locked") }()

	eventually(t, "the lock wait times out and is retried", func() bool { return link.Requests(a.claimText()) >= 2 })
	require.EqualValues(t, 1, a.next("free"))
	require.NoError(t, lock.Rollback())
	require.NoError(t, <-waiting)
	require.Zero(t, a.stats("locked").Failures)
}

func TestCloseEndsAWaitingCall(t *testing.T) {
	a, link, _ := relayedApp(t, seqplugin.Sequence{Name: "s"}, seqplugin.WithTimeout(time.Hour))
	lockRow(t, a.server, "s")
	waiting := make(chan error)
	go func() { waiting <- a.nextErr("s") }()
	eventually(t, "the claim is sent", func() bool { return link.Requests(a.claimText()) > 0 })
	require.NoError(t, a.seq.Close())
	requireError(t, <-waiting, seqplugin.ErrClosed)
}

func TestKilledConnectionIsReplaced(t *testing.T) {
	a, link, _ := relayedApp(t, seqplugin.Sequence{Name: "s", Step: 1})
	a.next("s")
	link.Cut()
	link.Restore()
	require.EqualValues(t, 2, a.next("s"))
}

func TestDeadlockedClaimIsRetried(t *testing.T) {
	a := serverApp(t).define(seqplugin.Sequence{Name: "s"})
	// A MyISAM table and a native sequence keep the count when the statement rolls back.
	a.exec(a.pick(perEngine{mysql: "CREATE TABLE attempts (n int) ENGINE=MyISAM", postgres: "CREATE SEQUENCE attempts"}))
	a.trigger("BEFORE", a.pick(perEngine{
		mysql: `INSERT INTO attempts VALUES (1);
			IF (SELECT COUNT(*) FROM attempts) <= 5 THEN SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213; END IF`,
		postgres: "IF nextval('attempts') <= 5 THEN RAISE deadlock_detected; END IF",
	}))
	require.Positive(t, a.next("s"))
	attempts := a.server.Int(a.pick(perEngine{mysql: "SELECT COUNT(*) FROM attempts", postgres: "SELECT last_value FROM attempts"}))
	require.Greater(t, attempts, int64(5))
}

func TestChainedTransactionsLeaveNoClaimUncommitted(t *testing.T) {
	server := testdb.NewOnly(t, testdb.MySQL, "no other server has completion_type")
	a := appVia(t, server, server.DSN("completion_type=1")).define(seqplugin.Sequence{Name: "s"})
	a.next("s")
	require.EqualValues(t, 1000, a.row("s").Value)

	borrowed := server.Open("completion_type=1")
	tx, err := borrowed.Begin()
	require.NoError(t, err)
	require.NoError(t, tx.Commit())
	requireError(t, appOn(t, server, seqplugin.WithClaimPool(borrowed)).nextErr("s"), nil, `"s"`, "completion_type=0")
}

func TestColumnNarrowedUnderALiveProcessRepeatsNoBlock(t *testing.T) {
	a := laxApp(t, "true", seqplugin.WithoutPrefetch())
	a.define(seqplugin.Sequence{Name: "s", Value: math.MaxInt32 - 2, Max: 1 << 40, Step: 2}).nextN("s", 2)
	a.retypeValue("int")
	requireError(t, a.nextErr("s"), seqplugin.ErrInvalidSequence, "bigint")
}

func TestDefineTimesOutWhenItsCommitIsNotAnswered(t *testing.T) {
	a, link, _ := relayedApp(t, seqplugin.Sequence{Name: "s"}, seqplugin.WithTimeout(time.Second))
	link.StallAt("COMMIT")
	requireError(t, a.seq.Define(t.Context(), seqplugin.Sequence{Name: "new"}), context.DeadlineExceeded, `"new"`)
	require.Equal(t, 1, link.Requests("COMMIT"))
	link.Restore()
}

func TestWarmCallersNeverWaitForClaimsThatTake200ms(t *testing.T) {
	a, link, _ := relayedApp(t, seqplugin.Sequence{Name: "s", Step: 100}, seqplugin.WithFixedStep())
	a.define(seqplugin.Sequence{Name: "other"}).next("other")
	a.next("s")
	link.SetDelay(200 * time.Millisecond)
	for block := range int64(3) {
		for range 100 {
			if a.next("other"); a.next("s")%100 == 0 {
				eventually(t, "the prefetch lands", func() bool { return a.stats("s").Cached > 0 })
			}
		}
		require.Equal(t, block+2, a.stats("s").Claims)
	}
	require.Equal(t, []int64{1, 1}, []int64{a.stats("s").Waits, a.stats("other").Waits}, "only the very first calls")
}

func TestRowThatARivalCreatedIsReadAfterAFailedRollback(t *testing.T) {
	a, link, direct := relayedApp(t, seqplugin.Sequence{Name: "s"})
	direct.skipOnPostgres("one statement creates and claims the row")
	rival := direct.hold("INSERT INTO t_sequence (name, code, value, min, max, step) VALUES ('s:s=1', '', 40, 0, 1000, 10)")
	link.ForgetRequests()
	link.LoseReplies(1, "ROLLBACK")
	claimed := make(chan error, 1)
	go func() { claimed <- a.nextErr("s:s=1") }()
	eventually(t, "the row is inserted again", func() bool { return link.Requests("INSERT") > 0 })
	require.NoError(t, rival.Commit())

	require.NoError(t, <-claimed)
	require.Zero(t, link.RepliesToLose())
	require.EqualValues(t, 42, a.next("s:s=1"))
}
