package allocator

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestStatsCountEachSequence(t *testing.T) {
	a := apptest.OnServer(t, seqplugin.WithoutPrefetch(),
		seqplugin.WithFixedStep()).Define(seqplugin.Sequence{Name: "s", Min: 101, Max: 1000, Step: 10})
	for range 13 {
		a.Next("s")
	}
	require.Error(t, a.NextErr("missing"))
	a.Seq.Counter("unused")

	stats := a.Seq.Stats()
	require.Len(t, stats, 2)
	require.Positive(t, stats[1].WaitTime)
	stats[0].WaitTime, stats[1].WaitTime = 0, 0
	require.Equal(t, []seqplugin.Stats{
		{Name: "missing", Failures: 1, Waits: 1},
		{Name: "s", Cached: 7, Remaining: 880, Range: 900, Claims: 2, Waits: 2},
	}, stats)
}

func TestObserverSeesEachKindOfEventInOrder(t *testing.T) {
	events := make(chan seqplugin.Event, 10)
	a := apptest.OnServer(t, seqplugin.WithoutPrefetch(), seqplugin.WithObserver(func(e seqplugin.Event) { events <- e }))
	a.Define(seqplugin.Sequence{Name: "seq1", Value: 7, Max: 9, Step: 5}).NextN("seq1", 3)
	require.ErrorIs(t, a.Migrate(&models.Order{}).NextErr("seq1"), seqplugin.ErrRegressed)

	for _, want := range []string{"claim seq1 8..9", "wrap seq1 0..0", "claim seq1 1..5", "failure seq1 0..0", "regression seq1 0..0"} {
		e := <-events
		require.Equal(t, want, fmt.Sprintf("%v %s %d..%d", e.Kind, e.Name, e.First, e.Last))
		require.Equal(t, e.Kind == seqplugin.EventClaim || e.Kind == seqplugin.EventFailure, e.Duration > 0)
		require.Equal(t, e.Kind == seqplugin.EventFailure || e.Kind == seqplugin.EventRegression, e.Err != nil)
	}
}

func TestSlowObserverDelaysNoCaller(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	stuck := seqplugin.WithObserver(func(seqplugin.Event) { <-release })
	a := apptest.OnServer(t, stuck, seqplugin.WithTimeout(2*time.Second)).Define(seqplugin.Sequence{Name: "s", Step: 1})
	for want := range int64(1100) { // more events than are kept
		require.Equal(t, want+1, a.Next("s"))
	}
	require.NoError(t, a.Seq.Close())
}

func TestPanickingObserverKeepsGettingEvents(t *testing.T) {
	seen := make(chan int64, 2)
	a := apptest.OnServer(t, seqplugin.WithObserver(func(e seqplugin.Event) {
		seen <- e.First
		panic("in the observer")
	})).Define(seqplugin.Sequence{Name: "s", Step: 1})
	require.Equal(t, []int64{a.Next("s"), a.Next("s")}, []int64{<-seen, <-seen})
}

func TestFailedPrefetchesWarnOnce(t *testing.T) {
	a, link, _ := apptest.Relayed(t, seqplugin.Sequence{Name: "s", Step: 100_000})
	a.NextN("s", 50_000)
	link.Cut()
	apptest.Eventually(t, "several prefetches fail", func() bool {
		return len(a.NextN("s", 20)) > 0 && a.Stats("s").Failures >= 3 && len(a.Warnings.All()) > 0
	})
	require.Len(t, a.Warnings.All(), 1)
	require.Regexp(t, `^seqplugin: sequence "s".*background`, a.Warnings.All()[0])
}

func TestSequenceThatDoesNotWrapWarnsOnceAtNinetyPercent(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "seq1", Max: 100, Step: 1}, seqplugin.Sequence{Name: "wraps", Max: 100, Step: 1},
		seqplugin.Sequence{Name: "last", Value: 99, Max: 100}).Migrate(&models.Order{})
	a.NextN("wraps", 95)
	a.NextN("seq1", 89)
	for range 5 {
		a.Next("seq1")
	}
	// Warnings arrive in order, so this one shows that no other is on its way.
	require.NoError(t, a.Seq.Advance(t.Context(), seqplugin.RowName("last", "x", ""), 99))
	a.Next(seqplugin.RowName("last", "x", ""))
	apptest.Eventually(t, "both warn", func() bool { return len(a.Warnings.All()) >= 2 })
	require.Regexp(t, `"seq1".*90%.* 10 numbers left`, a.Warnings.All()[0])
	require.Contains(t, a.Warnings.All()[1], `"last:s=x"`)
}
