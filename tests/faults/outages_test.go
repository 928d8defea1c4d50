package faults

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestClaimWhoseReplyIsLostIsDropped(t *testing.T) {
	a, link, direct := apptest.Relayed(t, seqplugin.Sequence{Name: "s", Step: 10})
	link.LoseReplies(2, a.ClaimText())
	require.EqualValues(t, 21, a.Next("s"))
	require.EqualValues(t, 31, direct.Next("s"))
}

func TestHundredFailedClaimsGiveNoNumberAndLeakNothing(t *testing.T) {
	a, link, direct := apptest.Relayed(t, seqplugin.Sequence{Name: "s", Step: 10})
	stopRefusing := direct.Trigger("BEFORE", a.Pick(apptest.PerEngine{
		MySQL:    "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'refused'",
		Postgres: "RAISE 'refused'",
	}))
	conns, goroutines := link.Open(), goleak.IgnoreCurrent()
	for tenant := range 100 { // a counter each, or back-off would answer most calls
		apptest.RequireError(t, a.NextErr(seqplugin.RowName("s", string(rune('0'+tenant)), "")), nil, "refused")
	}
	require.Equal(t, 100, link.Requests(a.ClaimText()))
	apptest.Eventually(t, "the connections are closed", func() bool { return link.Open() == conns })
	goleak.VerifyNone(t, goroutines)

	stopRefusing()
	require.EqualValues(t, 1, a.Next(seqplugin.RowName("s", "0", "")))
}

func TestOutageIsBridgedByCachedNumbersAndEndsWithoutRestart(t *testing.T) {
	a, link, _ := apptest.Relayed(t, seqplugin.Sequence{Name: "s", Step: 100})
	a.Next("s")
	link.Cut()
	for want := range int64(99) {
		require.Equal(t, want+2, a.Next("s"))
	}
	for range 1000 {
		apptest.RequireError(t, a.NextErr("s"), nil, `"s"`)
	}
	require.Less(t, a.Stats("s").Failures, int64(100), "most calls never reach the database")

	link.Restore()
	apptest.Eventually(t, "claims resume", func() bool { return a.NextErr("s") == nil })
	require.EqualValues(t, 102, a.Next("s"))
}

func TestPrefetchResumesAfterAFailure(t *testing.T) {
	a, link, _ := apptest.Relayed(t, seqplugin.Sequence{Name: "s"}, seqplugin.WithFixedStep())
	a.Next("s")
	link.Cut()
	a.NextN("s", 500)
	apptest.Eventually(t, "the prefetch fails", func() bool { return len(a.Warnings.All()) > 0 })
	link.Restore()
	apptest.Eventually(t, "the next block arrives", func() bool { return a.NextErr("s") == nil && a.Stats("s").Cached > 1000 })
	require.EqualValues(t, 1, a.Stats("s").Waits)
}

func TestSilentServerTimesOut(t *testing.T) {
	a, link, _ := apptest.Relayed(t, seqplugin.Sequence{Name: "s"}, seqplugin.WithTimeout(200*time.Millisecond))
	link.Stall()
	apptest.RequireError(t, a.NextErr("s"), context.DeadlineExceeded, `"s"`, "WithTimeout")
	_, err := a.Seq.List(t.Context())
	apptest.RequireError(t, err, context.DeadlineExceeded, "t_sequence")
}

func TestCloseEndsAWaitingCall(t *testing.T) {
	a, link, _ := apptest.Relayed(t, seqplugin.Sequence{Name: "s"}, seqplugin.WithTimeout(time.Hour))
	apptest.LockRow(t, a.Server, "s")
	waiting := make(chan error)
	go func() { waiting <- a.NextErr("s") }()
	apptest.Eventually(t, "the claim is sent", func() bool { return link.Requests(a.ClaimText()) > 0 })
	require.NoError(t, a.Seq.Close())
	apptest.RequireError(t, <-waiting, seqplugin.ErrClosed)
}

func TestKilledConnectionIsReplaced(t *testing.T) {
	a, link, _ := apptest.Relayed(t, seqplugin.Sequence{Name: "s", Step: 1})
	a.Next("s")
	link.Cut()
	link.Restore()
	require.EqualValues(t, 2, a.Next("s"))
}

func TestDefineTimesOutWhenItsCommitIsNotAnswered(t *testing.T) {
	a, link, _ := apptest.Relayed(t, seqplugin.Sequence{Name: "s"}, seqplugin.WithTimeout(time.Second))
	link.StallAt("COMMIT")
	apptest.RequireError(t, a.Seq.Define(t.Context(), seqplugin.Sequence{Name: "new"}), context.DeadlineExceeded, `"new"`)
	require.Equal(t, 1, link.Requests("COMMIT"))
	link.Restore()
}

func TestWarmCallersNeverWaitForClaimsThatTake200ms(t *testing.T) {
	a, link, _ := apptest.Relayed(t, seqplugin.Sequence{Name: "s", Step: 100}, seqplugin.WithFixedStep())
	a.Define(seqplugin.Sequence{Name: "other"}).Next("other")
	a.Next("s")
	link.SetDelay(200 * time.Millisecond)
	for block := range int64(3) {
		for range 100 {
			if a.Next("other"); a.Next("s")%100 == 0 {
				apptest.Eventually(t, "the prefetch lands", func() bool { return a.Stats("s").Cached > 0 })
			}
		}
		require.Equal(t, block+2, a.Stats("s").Claims)
	}
	require.Equal(t, []int64{1, 1}, []int64{a.Stats("s").Waits, a.Stats("other").Waits}, "only the very first calls")
}

func TestRowThatARivalCreatedIsReadAfterAFailedRollback(t *testing.T) {
	a, link, direct := apptest.Relayed(t, seqplugin.Sequence{Name: "s"})
	direct.SkipOnPostgres("one statement creates and claims the row")
	rival := direct.Hold("INSERT INTO t_sequence (name, code, value, min, max, step) VALUES ('s:s=1', '', 40, 0, 1000, 10)")
	link.ForgetRequests()
	link.LoseReplies(1, "ROLLBACK")
	claimed := make(chan error, 1)
	go func() { claimed <- a.NextErr("s:s=1") }()
	apptest.Eventually(t, "the row is inserted again", func() bool { return link.Requests("INSERT") > 0 })
	require.NoError(t, rival.Commit())

	require.NoError(t, <-claimed)
	require.Zero(t, link.RepliesToLose())
	require.EqualValues(t, 42, a.Next("s:s=1"))
}
