package tests

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
)

const shortWait = 500 * time.Millisecond

// impatient returns another process of the app, which waits for half a second.
// It has taken a key already, so that a slow start is not what times out.
func (a *app) impatient() *app {
	other := appOn(a.t, a.server, seqplugin.WithTimeout(shortWait))
	eventually(a.t, "a first number", func() bool { return other.db.Create(&Docket{TenantID: 99}).Error == nil })
	return other
}

func TestGaplessWaitThatTimesOutEndsOnTheServer(t *testing.T) {
	onEachDocketPath(t, func(t *testing.T, number numberDocket) {
		first := serverApp(t).withDockets()
		first.create(&Docket{TenantID: 7})
		a, lock := first.impatient(), lockRow(t, first.server, docketRow(7))

		requireError(t, number(a, a.db, 7), context.DeadlineExceeded, docketRow(7), "WithTimeout")
		a.requireNothingWaits()
		require.NoError(t, lock.Rollback())
		require.NoError(t, number(first, first.db, 7))
		first.requireDockets(7, 2)
	})
}

func TestGaplessWaitThatIsCancelledFreesItsOtherCounters(t *testing.T) {
	t.Parallel()
	a := serverApp(t, seqplugin.WithTimeout(time.Minute)).withDockets()
	a.create(docketsOf(1, 7))
	lockRow(t, a.server, docketRow(7))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failed := make(chan error, 1)
	go func() { failed <- a.db.WithContext(ctx).Create(docketsOf(1, 7)).Error }()
	eventually(t, "the wait reaches the server", func() bool { return a.running() > 0 })
	cancel()

	require.ErrorIs(t, <-failed, context.Canceled)
	a.requireNothingWaits()
	a.create(&Docket{TenantID: 1})
	a.requireDockets(1, 2)
}

func TestTransactionThatGoesOnAfterATimeoutLeavesNoGap(t *testing.T) {
	t.Parallel()
	first := serverApp(t).withDockets()
	first.create(docketsOf(1, 7))
	// The server answers a tenth before the time-out, which a busy machine must be able to meet.
	a := appOn(t, first.server, seqplugin.WithTimeout(2*time.Second))
	lockRow(t, a.server, docketRow(7))

	require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
		require.ErrorIs(t, tx.Create(docketsOf(1, 7)).Error, context.DeadlineExceeded)
		return tx.Create(&Docket{TenantID: 1}).Error
	}))
	a.requireDockets(1, 2)
}

func TestEveryOtherWaitThatTimesOutEndsOnTheServer(t *testing.T) {
	const lockRows, insertRow = "SELECT * FROM t_sequence WHERE name = 's' FOR UPDATE", "INSERT INTO t_sequence (name) VALUES (?)"
	ctx := t.Context()
	for name, c := range map[string]struct {
		lock string
		args []any
		call func(*app) error
	}{
		"Next":    {lockRows, nil, func(a *app) error { return a.nextErr("s") }},
		"Advance": {lockRows, nil, func(a *app) error { return a.seq.Advance(ctx, "s", 5) }},
		"Extend":  {lockRows, nil, func(a *app) error { return a.seq.Extend(ctx, "s", 1<<40) }},
		"Define":  {insertRow, []any{"new"}, func(a *app) error { return a.seq.Define(ctx, seqplugin.Sequence{Name: "new"}) }},
		"new row": {insertRow, []any{docketRow(8)}, func(a *app) error { return a.db.Create(&Docket{TenantID: 8}).Error }},
		"Assign":  {"SELECT * FROM dockets FOR UPDATE", nil, func(a *app) error { return a.seq.Assign(a.db, &draftDocket{ID: 5000}) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first := serverApp(t).define(seqplugin.Sequence{Name: "s"}).withDockets()
			first.create(&draftDocket{ID: 5000, TenantID: 7})
			a := first.impatient()
			a.hold(c.lock, c.args...)
			requireError(t, c.call(a), context.DeadlineExceeded)
			a.requireNothingWaits()
		})
	}
}

func TestWaitForALockedTableEndsOnTheServer(t *testing.T) {
	t.Parallel()
	first := serverApp(t).define(seqplugin.Sequence{Name: "s"}).withDockets()
	a := first.impatient()
	lock := a.hold(a.pick(perEngine{mysql: "LOCK TABLES t_sequence WRITE", postgres: "LOCK TABLE t_sequence"}))
	defer func() { _, _ = lock.Exec("UNLOCK TABLES") }() // which MySQL's ROLLBACK does not do

	requireError(t, a.nextErr("s"), context.DeadlineExceeded)
	requireError(t, a.db.Create(&Docket{TenantID: 99}).Error, context.DeadlineExceeded)
	a.requireNothingWaits()
}

func TestLockedCountersInDemandHoldUpNoOther(t *testing.T) {
	const locked = 16
	first := serverApp(t).define(seqplugin.Sequence{Name: "s", Step: 1}).withDockets()
	a := appOn(t, first.server, seqplugin.WithTimeout(time.Minute))
	var waiters sync.WaitGroup
	defer waiters.Wait()
	demand, stop := context.WithCancel(t.Context())
	defer stop()
	for _, tenant := range span(1, locked) {
		first.create(&Docket{TenantID: tenant})
		first.next(seqplugin.RowName("s", fmt.Sprint(tenant), ""))
	}
	for _, tenant := range span(1, locked) {
		cached := seqplugin.RowName("s", fmt.Sprint(tenant), "")
		lockRow(t, a.server, cached)
		lockRow(t, a.server, docketRow(tenant))
		waiters.Go(func() { _, _ = a.seq.Next(demand, cached) })
		waiters.Go(func() { a.db.WithContext(demand).Create(&Docket{TenantID: tenant}) })
	}
	eventually(t, "the waits reach the server", func() bool { return a.running() >= locked })

	// A call that queues behind the locked counters takes a second or more.
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	for _, tenant := range span(101, 130) {
		require.NoError(t, a.db.WithContext(ctx).Create(&Docket{TenantID: tenant}).Error)
		_, err := a.seq.Next(ctx, "s")
		require.NoError(t, err)
	}
}

func TestBatchLocksOnlyItsOwnCounters(t *testing.T) {
	a := serverApp(t).withDockets()
	a.create(docketsOf(span(1, 30)...))
	require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Create(docketsOf(span(2, 30)...)).Error)
		return a.db.Create(docketsOf(1, 31, 100)).Error
	}))
	a.requireDockets(1, 2)
}

func TestOverlappingBatchesNeverDeadlock(t *testing.T) {
	type Slip struct {
		ID     int64
		Branch string
		No     int64 `seq:"slip,scope=Branch,gapless"`
	}
	first := serverApp(t).migrate(&Slip{})
	apps := []*app{first, appOn(t, first.server)}
	repeatedly(t, 6, func(worker, round int) error {
		var slips []Slip
		for i := worker; i < 260; i += 1 + worker { // more than one statement holds
			// Collations and bytes put these characters in different orders.
			slips = append(slips, Slip{Branch: fmt.Sprint(round/3, string("_-9aZ"[i%5]), i)})
		}
		if worker%2 == 1 {
			slices.Reverse(slips)
		}
		return apps[worker%2].db.Create(&slips).Error
	})
	require.Equal(t, first.count(&Slip{}), first.server.Int("SELECT SUM(value) FROM t_sequence"))
	require.Zero(t, first.server.Int("SELECT COUNT(*) FROM (SELECT 1 AS one FROM slips GROUP BY branch HAVING MAX(no) <> COUNT(DISTINCT no)) AS gaps"))
}

func TestWaitersGoOnWhenACountersFirstWriterRollsBack(t *testing.T) {
	a := serverApp(t).withDockets()
	tx := a.db.Begin()
	defer tx.Rollback()
	require.NoError(t, tx.Create(&Docket{TenantID: 7}).Error)
	together(t, 4, func(i int) error {
		if i > 0 {
			return a.db.Create(&Docket{TenantID: 7}).Error
		}
		eventually(t, "three writers wait", func() bool { return a.running() >= 3 })
		return tx.Rollback().Error
	})
	a.requireDockets(7, 3)
}

func TestGaplessRowThatWasDeletedIsMadeAgain(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.withDockets()
		for name, number := range docketPaths {
			require.NoError(t, number(a, a.db, 7), name)
			a.requireDockets(7, 1)
			a.exec("DELETE FROM dockets")
			a.exec("DELETE FROM t_sequence WHERE name = ?", docketRow(7))

			require.ErrorIs(t, a.db.Transaction(func(tx *gorm.DB) error {
				require.NoError(t, number(a, tx, 7), name)
				require.NoError(t, number(a, tx, 7), name)
				return errRollBack
			}), errRollBack)
		}
	})
}

func TestTriggerOnTheSequenceTableLeavesGaplessNumbersRight(t *testing.T) {
	a := serverApp(t).withDockets()
	a.exec("CREATE TABLE audit (id serial PRIMARY KEY, value bigint)")
	a.trigger("AFTER", "INSERT INTO audit (value) VALUES (NEW.value)")
	repeatedly(t, 5, func(int, int) error { return a.db.Create(docketsOf(7, 7)).Error })
	a.requireDockets(7, 40)
}

func TestGaplessWaitEndsOnTheServerThoughItsClientIsCutOff(t *testing.T) {
	t.Parallel()
	direct := serverApp(t).withDockets()
	link := relay.Start(t, direct.server.Addr)
	a := appVia(t, direct.server, direct.server.DSNVia(link.Addr()), seqplugin.WithTimeout(2*time.Second))
	a.create(&Docket{TenantID: 7})
	lockRow(t, a.server, docketRow(7))
	failed := make(chan error, 1)
	go func() { failed <- a.db.Create(&Docket{TenantID: 7}).Error }()
	eventually(t, "the wait reaches the server", func() bool { return a.running() > 0 })

	link.Cut() // which also loses any request to cancel
	require.Error(t, <-failed)
	a.requireNothingWaits()
}
