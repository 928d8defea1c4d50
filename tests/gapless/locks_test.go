package gapless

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
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
)

const shortWait = 500 * time.Millisecond

// impatient returns another process of the app, which waits for half a second.
// It has taken a key already, so that a slow start is not what times out.
func impatient(a *apptest.App) *apptest.App {
	other := apptest.On(a.T, a.Server, seqplugin.WithTimeout(shortWait))
	apptest.Eventually(a.T, "a first number", func() bool { return other.DB.Create(&models.Docket{TenantID: 99}).Error == nil })
	return other
}

func TestGaplessWaitThatTimesOutEndsOnTheServer(t *testing.T) {
	onEachDocketPath(t, func(t *testing.T, number models.NumberDocket) {
		first := models.WithDockets(apptest.OnServer(t))
		first.Create(&models.Docket{TenantID: 7})
		a, lock := impatient(first), apptest.LockRow(t, first.Server, models.DocketRow(7))

		apptest.RequireError(t, number(a, a.DB, 7), context.DeadlineExceeded, models.DocketRow(7), "WithTimeout")
		a.RequireNothingWaits()
		require.NoError(t, lock.Rollback())
		require.NoError(t, number(first, first.DB, 7))
		models.RequireDockets(first, 7, 2)
	})
}

func TestGaplessWaitThatIsCancelledFreesItsOtherCounters(t *testing.T) {
	t.Parallel()
	a := models.WithDockets(apptest.OnServer(t, seqplugin.WithTimeout(time.Minute)))
	a.Create(models.DocketsOf(1, 7))
	apptest.LockRow(t, a.Server, models.DocketRow(7))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failed := make(chan error, 1)
	go func() { failed <- a.DB.WithContext(ctx).Create(models.DocketsOf(1, 7)).Error }()
	apptest.Eventually(t, "the wait reaches the server", func() bool { return a.Running() > 0 })
	cancel()

	select {
	case err := <-failed:
		require.ErrorIs(t, err, context.Canceled)
	case <-time.After(10 * time.Second):
		require.Fail(t, "the call goes on waiting for its time-out")
	}
	a.RequireNothingWaits()
	a.Create(&models.Docket{TenantID: 1})
	models.RequireDockets(a, 1, 2)
}

func TestTransactionThatGoesOnAfterATimeoutLeavesNoGap(t *testing.T) {
	t.Parallel()
	first := models.WithDockets(apptest.OnServer(t))
	first.Create(models.DocketsOf(1, 7))
	// The server answers a tenth before the time-out, which a busy machine must be able to meet.
	a := apptest.On(t, first.Server, seqplugin.WithTimeout(2*time.Second))
	apptest.LockRow(t, a.Server, models.DocketRow(7))

	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		require.ErrorIs(t, tx.Create(models.DocketsOf(1, 7)).Error, context.DeadlineExceeded)
		return tx.Create(&models.Docket{TenantID: 1}).Error
	}))
	models.RequireDockets(a, 1, 2)
}

func TestEveryOtherWaitThatTimesOutEndsOnTheServer(t *testing.T) {
	const lockRows, insertRow = "SELECT * FROM t_sequence WHERE name = 's' FOR UPDATE", "INSERT INTO t_sequence (name) VALUES (?)"
	ctx := t.Context()
	for name, c := range map[string]struct {
		lock string
		args []any
		call func(*apptest.App) error
	}{
		"Next":    {lockRows, nil, func(a *apptest.App) error { return a.NextErr("s") }},
		"Advance": {lockRows, nil, func(a *apptest.App) error { return a.Seq.Advance(ctx, "s", 5) }},
		"Extend":  {lockRows, nil, func(a *apptest.App) error { return a.Seq.Extend(ctx, "s", 1<<60) }},
		"Define":  {insertRow, []any{"new"}, func(a *apptest.App) error { return a.Seq.Define(ctx, seqplugin.Sequence{Name: "new"}) }},
		"new row": {insertRow, []any{models.DocketRow(8)}, func(a *apptest.App) error { return a.DB.Create(&models.Docket{TenantID: 8}).Error }},
		"Assign": {"SELECT * FROM dockets FOR UPDATE", nil, func(a *apptest.App) error {
			return a.Seq.Assign(a.DB, &models.DraftDocket{ID: 5000})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first := models.WithDockets(apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s"}))
			first.Create(&models.DraftDocket{ID: 5000, TenantID: 7})
			a := impatient(first)
			a.Hold(c.lock, c.args...)
			apptest.RequireError(t, c.call(a), context.DeadlineExceeded)
			a.RequireNothingWaits()
		})
	}
}

func TestWaitForALockedTableEndsOnTheServer(t *testing.T) {
	t.Parallel()
	first := models.WithDockets(apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s"}))
	a := impatient(first)
	lock := a.Hold(a.Pick(apptest.PerEngine{MySQL: "LOCK TABLES t_sequence WRITE", Postgres: "LOCK TABLE t_sequence"}))
	defer func() { _, _ = lock.Exec("UNLOCK TABLES") }() // which MySQL's ROLLBACK does not do

	apptest.RequireError(t, a.NextErr("s"), context.DeadlineExceeded)
	apptest.RequireError(t, a.DB.Create(&models.Docket{TenantID: 99}).Error, context.DeadlineExceeded)
	a.RequireNothingWaits()
}

func TestLockedCountersInDemandHoldUpNoOther(t *testing.T) {
	const locked = 16
	first := models.WithDockets(apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Step: 1}))
	a := apptest.On(t, first.Server, seqplugin.WithTimeout(time.Minute))
	var waiters sync.WaitGroup
	defer waiters.Wait()
	demand, stop := context.WithCancel(t.Context())
	defer stop()
	for _, tenant := range apptest.Span(1, locked) {
		first.Create(&models.Docket{TenantID: tenant})
		first.Next(seqplugin.RowName("s", fmt.Sprint(tenant), ""))
	}
	for _, tenant := range apptest.Span(1, locked) {
		cached := seqplugin.RowName("s", fmt.Sprint(tenant), "")
		apptest.LockRow(t, a.Server, cached)
		apptest.LockRow(t, a.Server, models.DocketRow(tenant))
		waiters.Go(func() { _, _ = a.Seq.Next(demand, cached) })
		waiters.Go(func() { a.DB.WithContext(demand).Create(&models.Docket{TenantID: tenant}) })
	}
	apptest.Eventually(t, "the waits reach the server", func() bool { return a.Running() >= locked })

	// A call that queues behind the locked counters takes a second or more.
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	for _, tenant := range apptest.Span(101, 130) {
		require.NoError(t, a.DB.WithContext(ctx).Create(&models.Docket{TenantID: tenant}).Error)
		_, err := a.Seq.Next(ctx, "s")
		require.NoError(t, err)
	}
}

func TestBatchLocksOnlyItsOwnCounters(t *testing.T) {
	a := models.WithDockets(apptest.OnServer(t))
	a.Create(models.DocketsOf(apptest.Span(1, 30)...))
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Create(models.DocketsOf(apptest.Span(2, 30)...)).Error)
		return a.DB.Create(models.DocketsOf(1, 31, 100)).Error
	}))
	models.RequireDockets(a, 1, 2)
}

func TestOverlappingBatchesNeverDeadlock(t *testing.T) {
	type Slip struct {
		ID     int64
		Branch string
		No     int64 `seq:"slip,scope=Branch,gapless"`
	}
	first := apptest.OnServer(t).Migrate(&Slip{})
	apps := []*apptest.App{first, apptest.On(t, first.Server)}
	apptest.Repeatedly(t, 6, func(worker, round int) error {
		var slips []Slip
		for i := worker; i < 260; i += 1 + worker { // more than one statement holds
			// Collations and bytes put these characters in different orders.
			slips = append(slips, Slip{Branch: fmt.Sprint(round/3, string("_-9aZ"[i%5]), i)})
		}
		if worker%2 == 1 {
			slices.Reverse(slips)
		}
		return apps[worker%2].DB.Create(&slips).Error
	})
	require.Equal(t, first.Count(&Slip{}), first.Server.Int("SELECT SUM(value) FROM t_sequence"))
	require.Zero(t, first.Server.Int("SELECT COUNT(*) FROM (SELECT 1 AS one FROM slips "+
		"GROUP BY branch HAVING MAX(no) <> COUNT(DISTINCT no)) AS gaps"))
}

func TestWaitersGoOnWhenACountersFirstWriterRollsBack(t *testing.T) {
	a := models.WithDockets(apptest.OnServer(t))
	tx := a.DB.Begin()
	defer tx.Rollback()
	require.NoError(t, tx.Create(&models.Docket{TenantID: 7}).Error)
	apptest.Together(t, 4, func(i int) error {
		if i > 0 {
			return a.DB.Create(&models.Docket{TenantID: 7}).Error
		}
		apptest.Eventually(t, "three writers wait", func() bool { return a.Running() >= 3 })
		return tx.Rollback().Error
	})
	models.RequireDockets(a, 7, 3)
}

func TestGaplessRowThatWasDeletedIsMadeAgain(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		models.WithDockets(a)
		for name, number := range models.DocketPaths {
			require.NoError(t, number(a, a.DB, 7), name)
			models.RequireDockets(a, 7, 1)
			a.Exec("DELETE FROM dockets")
			a.Exec("DELETE FROM t_sequence WHERE name = ?", models.DocketRow(7))

			require.ErrorIs(t, a.DB.Transaction(func(tx *gorm.DB) error {
				require.NoError(t, number(a, tx, 7), name)
				require.NoError(t, number(a, tx, 7), name)
				return apptest.ErrRollBack
			}), apptest.ErrRollBack)
		}
	})
}

func TestTriggerOnTheSequenceTableLeavesGaplessNumbersRight(t *testing.T) {
	a := models.WithDockets(apptest.OnServer(t))
	a.Exec("CREATE TABLE audit (id serial PRIMARY KEY, value bigint)")
	a.Trigger("AFTER", "INSERT INTO audit (value) VALUES (NEW.value)")
	apptest.Repeatedly(t, 5, func(int, int) error { return a.DB.Create(models.DocketsOf(7, 7)).Error })
	models.RequireDockets(a, 7, 40)
}

func TestGaplessWaitEndsOnTheServerThoughItsClientIsCutOff(t *testing.T) {
	t.Parallel()
	direct := models.WithDockets(apptest.OnServer(t))
	link := relay.Start(t, direct.Server.Addr)
	a := apptest.Via(t, direct.Server, direct.Server.DSNVia(link.Addr()), seqplugin.WithTimeout(2*time.Second))
	a.Create(&models.Docket{TenantID: 7})
	apptest.LockRow(t, a.Server, models.DocketRow(7))
	failed := make(chan error, 1)
	go func() { failed <- a.DB.Create(&models.Docket{TenantID: 7}).Error }()
	apptest.Eventually(t, "the wait reaches the server", func() bool { return a.Running() > 0 })

	link.Cut() // which also loses any request to cancel
	require.Error(t, <-failed)
	a.RequireNothingWaits()
}

// onEachDocketPath runs test, in parallel, for each way to take a gapless number.
func onEachDocketPath(t *testing.T, test func(*testing.T, models.NumberDocket)) {
	for name, number := range models.DocketPaths {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, number)
		})
	}
}
