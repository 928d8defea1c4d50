package allocator

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

const (
	floorMax = 1<<53 - 1
	second   = 1_000_000 // in ticks
)

var (
	floorOnS   = seqplugin.WithTimeFloor("s")
	flooredRow = seqplugin.Sequence{Name: "s", Max: floorMax}
)

type flooredOrder struct {
	ID   int64 `gorm:"primaryKey;autoIncrement:false" seq:"order_id,timefloor"`
	Name string
}

func tickAt(moment time.Time) int64 {
	return moment.Sub(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)).Microseconds()
}

// tick reads the clock that the app's floor goes by, with other SQL than the library's.
func tick(a *apptest.App) int64 {
	if a.Server == nil {
		return tickAt(a.Clock.Now())
	}
	unixMicro := a.Server.Int(a.Pick(apptest.PerEngine{
		MySQL:    "SELECT CAST(UNIX_TIMESTAMP(NOW(6)) * 1000000 AS SIGNED)",
		Postgres: "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint",
	}))
	return tickAt(time.UnixMicro(unixMicro))
}

// letClockPass returns once the clock is beyond every number that the rows reserve.
func letClockPass(a *apptest.App) {
	a.Clock.Set(a.Clock.Now().Add(time.Second))
	for _, value := range a.Counters() {
		apptest.Eventually(a.T, "the clock passes the row", func() bool { return tick(a) > value })
	}
}

// requireFromClock checks that take returns a number between the ticks before and after it.
func requireFromClock(a *apptest.App, take func() int64) {
	a.T.Helper()
	before := tick(a)
	n := take()
	require.Greater(a.T, n, before)
	require.LessOrEqual(a.T, n, tick(a)+1)
}

func createFloored(a *apptest.App) int64 {
	var order flooredOrder
	a.Create(&order)
	return order.ID
}

func TestFlooredNumbersStartAtTheClock(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(flooredRow, seqplugin.Sequence{Name: "plain"}).Migrate(&flooredOrder{})
		require.EqualValues(t, floorMax, a.Row("order_id").Max)
		requireFromClock(a, func() int64 { return createFloored(a) })
		requireFromClock(a, func() int64 { return a.Next("s") })
		requireFromClock(a, func() int64 { return a.Next(seqplugin.RowName("s", "tenant", "2026")) })
		require.EqualValues(t, 1, a.Next("plain"))
		require.Empty(t, a.Warnings.All())
	}, floorOnS)
}

func TestFlooredKeysOnSQLiteAreTheSameEachTime(t *testing.T) {
	a := apptest.OnSQLite(t).Migrate(&flooredOrder{})
	orders := make([]flooredOrder, 2)
	a.Create(orders)
	require.Equal(t, []flooredOrder{{ID: 30974400000001}, {ID: 30974400000002}}, orders)
	a.Clock.Set(apptest.Christmas.Add(time.Second))
	require.EqualValues(t, 30974401000001, createFloored(a))
	a.Clock.Set(apptest.Christmas.AddDate(-5, 0, 0))
	require.EqualValues(t, 30974401000002, createFloored(a), "a clock that steps back moves nothing")
}

func TestAllocatorWithoutGORMHasTheFloor(t *testing.T) {
	a := apptest.OnServer(t).Define(flooredRow)
	allocator, err := seqplugin.NewAllocator(a.Server.Open(), append(apptest.AllocatorOptions(a.Server), floorOnS)...)
	require.NoError(t, err)
	defer allocator.Close()
	requireFromClock(a, func() int64 {
		n, err := allocator.Counter("s").Next(t.Context())
		require.NoError(t, err)
		return n
	})
}

func TestFloorCanBeTurnedOnForARowInUse(t *testing.T) {
	old := apptest.OnServer(t).Define(flooredRow)
	require.EqualValues(t, 1, old.Next("s"))
	a := old.AnotherProcess(floorOnS)
	requireFromClock(a, func() int64 { return a.Next("s") })
	require.EqualValues(t, 2, old.Next("s"))
	apptest.RequireDistinct(t, slices.Concat(old.NextN("s", 3000), a.NextN("s", 3000)))
}

func TestFlooredClaimIsOneStatement(t *testing.T) {
	a, link, direct := apptest.Relayed(t, seqplugin.Sequence{Name: "s", Max: floorMax, Step: 1}, floorOnS)
	a.Next("s")
	link.ForgetRequests()
	for range 20 {
		requireFromClock(direct, func() int64 { return a.Next("s") })
	}
	require.Equal(t, 20, apptest.RoundTrips(link))
}

func TestFloorLiftsARowThatWentBack(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(flooredRow)
		var all []int64
		for range 3 {
			newcomer := a.AnotherProcess(floorOnS, seqplugin.WithClock(a.Clock.Now))
			all = slices.Concat(all, a.NextN("s", 1500), newcomer.NextN("s", 10))
			letClockPass(a)
			a.Exec("UPDATE t_sequence SET value = ?", all[0]-1) // as a restore leaves it
		}
		apptest.RequireDistinct(t, all)
		require.Zero(t, a.Stats("s").Failures)
	}, floorOnS, seqplugin.WithoutPrefetch())
}

func TestRowThatWentBackFurtherThanTheFloorLiftsItIsRegressed(t *testing.T) {
	a := apptest.OnServer(t, floorOnS).Define(seqplugin.Sequence{Name: "s", Max: floorMax, Step: 1})
	ahead := tick(a) + 3600*second
	require.NoError(t, a.Seq.Advance(t.Context(), "s", ahead))
	require.Equal(t, ahead+1, a.Next("s"))
	a.Exec("UPDATE t_sequence SET value = 0")
	apptest.RequireError(t, a.NextErr("s"), seqplugin.ErrRegressed, "Advance")
	require.Equal(t, ahead+2, a.Next("s"))
}

func TestRowAheadOfTheClockIsWarnedOfAndStillTakesOneStatement(t *testing.T) {
	a, link, direct := apptest.Relayed(t, seqplugin.Sequence{Name: "s", Max: floorMax, Step: 1}, floorOnS)
	a.Next("s")
	require.NoError(t, direct.Seq.Advance(t.Context(), "s", tick(direct)+3600*second))
	a.Next("s")
	apptest.Eventually(t, "the warning comes", func() bool { return len(a.Warnings.All()) > 0 })
	require.Regexp(t, `"s" is 59m\S+ ahead of the database's clock`, a.Warnings.All()[0])

	a.Next("s") // prepares the statement without the guard on the lead
	link.ForgetRequests()
	for range 10 {
		a.Next("s")
	}
	require.Equal(t, 10, apptest.RoundTrips(link))
	require.Len(t, a.Warnings.All(), 1)
}

func TestServerClockBeforeTheEpochIsWarnedOf(t *testing.T) {
	server := testdb.NewOnly(t, testdb.MySQL, "no other server lets a connection set its clock")
	a := apptest.Via(t, server, server.DSN("timestamp=1700000000"), floorOnS).Define(flooredRow)
	require.EqualValues(t, 1, a.Next("s"))
	apptest.Eventually(t, "the warning comes", func() bool { return len(a.Warnings.All()) > 0 })
	require.Contains(t, a.Warnings.All()[0], "check that clock")
}

func TestFlooredBlockIsAtMostASecondOfTheClock(t *testing.T) {
	var largest int64
	observer := seqplugin.WithObserver(func(e seqplugin.Event) { largest = max(largest, e.Last-e.First+1) })
	a := apptest.OnServer(t, floorOnS, observer).Define(seqplugin.Sequence{Name: "s", Max: floorMax, Step: 50 * second})
	counter := a.Seq.Counter("s")
	for range 3 * second {
		if _, err := counter.Next(t.Context()); err != nil {
			require.NoError(t, err)
		}
	}
	require.NoError(t, a.Seq.Close())
	require.EqualValues(t, second, largest)
}

func TestFloorHoldsWhereATriggerHidesTheReply(t *testing.T) {
	a := apptest.On(t, testdb.NewOnly(t, testdb.MySQL, "no trigger hides RETURNING"), floorOnS)
	a.Define(seqplugin.Sequence{Name: "s", Max: floorMax, Step: 1})
	a.Exec("CREATE TABLE audit (id serial PRIMARY KEY, value bigint)")
	a.Trigger("AFTER", "INSERT INTO audit (value) VALUES (NEW.value)")
	a.Next("s")
	letClockPass(a)
	a.Exec("UPDATE t_sequence SET value = 0")

	before := tick(a)
	n := a.Next("s")
	require.Greater(t, n, before)
	require.Equal(t, n, a.Row("s").Value)
}

func TestPinnedMoveThatWaitedIsPlannedAgain(t *testing.T) {
	testdb.Only(t, testdb.MySQL, "no trigger hides RETURNING")
	a, link, direct := apptest.Relayed(t, seqplugin.Sequence{Name: "s", Max: floorMax, Step: 1}, floorOnS)
	direct.Exec("CREATE TABLE audit (id serial PRIMARY KEY, value bigint, at bigint)")
	direct.Trigger("AFTER", "INSERT INTO audit (value, at) VALUES (NEW.value, TIMESTAMPDIFF(MICROSECOND, '2026-01-01', UTC_TIMESTAMP(6)))")
	a.Next("s")
	link.SetDelay(120 * time.Millisecond)
	n := a.Next("s")
	if link.Requests("BETWEEN") == 1 {
		t.Skip("this server reports the value in spite of the trigger")
	}
	require.Greater(t, n, direct.Server.Int("SELECT at FROM audit WHERE value = ?", n), "the clock had not passed it when it was claimed")
}

func TestFloorCountsInAnUnsignedColumn(t *testing.T) {
	a := apptest.On(t, testdb.NewOnly(t, testdb.MySQL, "PostgreSQL has no unsigned types"), floorOnS)
	a.Define(seqplugin.Sequence{Name: "s", Max: floorMax, Step: 1}).RetypeValue("bigint unsigned")
	for range 2 {
		requireFromClock(a, func() int64 { return a.Next("s") })
	}
}

func TestFloorWorksBehindPgBouncer(t *testing.T) {
	server := testdb.NewOnly(t, testdb.Postgres, "PgBouncer")
	a := apptest.Via(t, server, server.DSNViaBouncer(3)).Migrate(&flooredOrder{})
	requireFromClock(a, func() int64 { return createFloored(a) })
	letClockPass(a)
	a.Exec("UPDATE t_sequence SET value = 0")
	a.Create(make([]flooredOrder, 3000))
	require.EqualValues(t, 3001, a.Count(&flooredOrder{}))
}

func TestPeekForeseesTheFloor(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		peek := func(record any) int64 {
			n, err := strconv.ParseInt(a.PeekAt(a.DB, record, "ID"), 10, 64)
			require.NoError(t, err)
			return n
		}
		require.NoError(t, a.DB.AutoMigrate(&flooredMember{}))
		require.Greater(t, peek(&flooredMember{}), tickAt(apptest.Christmas), "with no sequence table yet")
		a.Migrate(&flooredOrder{})
		requireFromClock(a, func() int64 { return peek(&flooredOrder{}) })
		require.Zero(t, a.Row("order_id").Value)
		createFloored(a)
		require.Equal(t, peek(&flooredOrder{}), createFloored(a))
	})
}

type flooredMember struct {
	ID   int64 `gorm:"primaryKey;autoIncrement:false" seq:"id,pertable,timefloor"`
	Name string
}

func TestFlooredPerTableRowThatWasLostIsMadeAgain(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&flooredMember{}))
		var keys []int64
		for range 3 {
			members := make([]flooredMember, 1500)
			a.Create(members)
			for _, m := range members {
				keys = append(keys, m.ID)
			}
			letClockPass(a)
			a.Exec("DELETE FROM t_sequence")
			a.Exec("DELETE FROM floored_members")
		}
		apptest.RequireDistinct(t, keys)
		require.Greater(t, slices.Min(keys), tickAt(apptest.Christmas))
	}, seqplugin.WithoutPrefetch())
}

func TestFloorLiftsEachScopeOfABatch(t *testing.T) {
	type Ticket struct {
		ID     int64
		Tenant int
		No     int64  `seq:"no,scope=Tenant,timefloor"`
		Ref    string `gorm:"size:20" seq:"ref,format=T-{seq},timefloor"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Ticket{})
		tickets := make([]Ticket, 20)
		for i := range tickets {
			tickets[i].Tenant = i + 1
		}
		before := tick(a)
		a.Create(tickets)
		for _, ticket := range tickets {
			require.Greater(t, ticket.No, before)
			require.LessOrEqual(t, ticket.No, a.Row(seqplugin.RowName("no", fmt.Sprint(ticket.Tenant), "")).Value)
			require.Regexp(t, `^T-\d{14,15}$`, ticket.Ref)
		}
		apptest.RequireAllOK(t, a.Audit(a.DB, &Ticket{}))
	})
}
