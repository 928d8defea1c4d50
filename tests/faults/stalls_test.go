package faults

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

// parcel has a cached number for each depot.
type parcel struct {
	ID    int64
	Depot int
	No    int64 `seq:"parcel,scope=Depot,step=1"`
}

func parcelsFor(depots int) []parcel {
	parcels := make([]parcel, depots)
	for i := range parcels {
		parcels[i].Depot = i + 1
	}
	return parcels
}

func parcelRow(depot int) string { return seqplugin.RowName("parcel", fmt.Sprint(depot), "") }

// keepCalling repeats each call on a goroutine of its own until the test ends.
func keepCalling(t *testing.T, calls ...func(context.Context)) {
	var callers sync.WaitGroup
	t.Cleanup(callers.Wait)
	for _, call := range calls {
		callers.Go(func() {
			for t.Context().Err() == nil {
				call(t.Context())
				time.Sleep(time.Millisecond) // a call that is refused returns at once
			}
		})
	}
}

func TestHostThatFallsSilentInAClaimHoldsUpNoOther(t *testing.T) {
	for name, call := range map[string]func(context.Context, *apptest.App){
		"a batch": func(ctx context.Context, a *apptest.App) { a.DB.WithContext(ctx).Create(parcelsFor(6)) },
		"Advance": func(ctx context.Context, a *apptest.App) { _ = a.Seq.Advance(ctx, parcelRow(1), 50) },
	} {
		t.Run(name, func(t *testing.T) {
			a := apptest.OnServer(t).Migrate(&parcel{})
			a.Create(parcelsFor(6))
			doomed, link := a.ViaRelay()
			link.SilenceAfter("UPDATE")
			defer link.Cut() // a driver waits for ever for the answer to a ROLLBACK
			keepCalling(t, func(ctx context.Context) { call(ctx, doomed) })
			apptest.Eventually(t, "the host falls silent", link.Stalled)

			a.Create(parcelsFor(6))
		})
	}
}

func TestServerEndsTheTransactionOfAHostThatFellSilent(t *testing.T) {
	t.Parallel()
	a := apptest.OnServer(t, seqplugin.WithTimeout(time.Minute)).Migrate(&parcel{})
	doomed, link := a.ViaRelay()
	link.SilenceAfter("INSERT") // of the new rows
	defer link.Cut()            // a driver waits for ever for the answer to a ROLLBACK
	keepCalling(t, func(ctx context.Context) { _, _ = doomed.Seq.Next(ctx, parcelRow(1)) })
	apptest.Eventually(t, "the host falls silent", link.Stalled)

	require.EqualValues(t, 1, a.Next(parcelRow(1)))
}

func TestClaimsResumeOnALinkThatStaysSlowAfterAHiccup(t *testing.T) {
	t.Parallel()
	const timeout = 500 * time.Millisecond
	a, link, _ := apptest.Relayed(t, seqplugin.Sequence{Name: "s", Step: 1}, seqplugin.WithTimeout(timeout))
	works := func() bool { return a.NextErr("s") == nil }
	apptest.Eventually(t, "a first number", works)
	link.SetDelay(2 * timeout)
	require.ErrorIs(t, a.NextErr("s"), context.DeadlineExceeded)

	link.SetDelay(timeout * 2 / 5) // a login, a read and an update do not fit into one time-out
	apptest.Eventually(t, "claims resume", works)
}

func TestSilentFailoverCostsOneTimeout(t *testing.T) {
	t.Parallel()
	a, link, _ := apptest.Relayed(t, seqplugin.Sequence{Name: "s", Step: 1}, seqplugin.WithTimeout(2*time.Second))
	a.Next("s")
	link.SilenceOpenLinks()
	require.ErrorIs(t, a.NextErr("s"), context.DeadlineExceeded)
	require.EqualValues(t, 2, a.Next("s"))
}

func TestLockedRowFailsNoTransactionOnAnotherSequence(t *testing.T) {
	type Receipt struct {
		ID int64 `seq:"receipt,step=1"`
	}
	a, link, direct := apptest.Relayed(t, seqplugin.Sequence{Name: "s"}, seqplugin.WithTimeout(900*time.Millisecond))
	direct.Migrate(&parcel{}, &Receipt{}).Create(parcelsFor(1))
	create := func(ctx context.Context, record any) error {
		return a.DB.WithContext(ctx).Transaction(func(tx *gorm.DB) error { return tx.Create(record).Error })
	}
	apptest.Eventually(t, "a first number", func() bool { return create(t.Context(), &Receipt{}) == nil })
	apptest.LockRow(t, a.Server, parcelRow(1))
	link.SetDelay(15 * time.Millisecond) // so that a transaction has to wait for its claim
	keepCalling(t, func(ctx context.Context) { _ = create(ctx, parcelsFor(1)) })

	for a.Stats(parcelRow(1)).Failures < 2 {
		require.NoError(t, create(t.Context(), &Receipt{}))
	}
}

func TestHundredLockedScopesHoldUpNoOtherSequence(t *testing.T) {
	const depots = 100
	direct := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Step: 1}).Migrate(&parcel{})
	direct.Create(parcelsFor(depots))
	a := direct.AnotherProcess()
	lock := direct.DB.Begin()
	defer lock.Rollback()
	var callers []func(context.Context)
	for depot := range depots {
		require.NoError(t, lock.Exec("UPDATE t_sequence SET value = value + 1 WHERE name = ?", parcelRow(depot+1)).Error)
		callers = append(callers, func(ctx context.Context) { _, _ = a.Seq.Next(ctx, parcelRow(depot+1)) })
	}
	keepCalling(t, callers...)
	apptest.Eventually(t, "the waits reach the server", func() bool { return a.Running() >= 5 })

	// Calls that queued behind the locked rows would take a second each.
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	for range 30 {
		require.NoError(t, apptest.ErrorOf(a.Seq.Next(ctx, "s")))
	}
}

func TestGaplessWritersWaitTheirTurnForLongerThanAClaim(t *testing.T) {
	t.Parallel()
	const writers, hold = 20, 300 * time.Millisecond // six seconds in all
	a := models.WithDockets(apptest.OnServer(t))
	apptest.Together(t, writers, func(int) error {
		return a.DB.Transaction(func(tx *gorm.DB) error {
			defer time.Sleep(hold)
			return tx.Create(&models.Docket{TenantID: 7}).Error
		})
	})
	models.RequireDockets(a, 7, writers)
}
