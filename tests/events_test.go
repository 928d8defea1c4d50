package tests

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
)

func TestStatsCountEachSequence(t *testing.T) {
	a := serverApp(t, seqplugin.WithoutPrefetch(), seqplugin.WithFixedStep()).define(seqplugin.Sequence{Name: "s", Min: 101, Max: 1000, Step: 10})
	for range 13 {
		a.next("s")
	}
	require.Error(t, a.nextErr("missing"))
	a.seq.Counter("unused")

	stats := a.seq.Stats()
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
	a := serverApp(t, seqplugin.WithoutPrefetch(), seqplugin.WithObserver(func(e seqplugin.Event) { events <- e }))
	a.define(seqplugin.Sequence{Name: "seq1", Value: 7, Max: 9, Step: 5}).nextN("seq1", 3)
	require.ErrorIs(t, a.migrate(&Order{}).nextErr("seq1"), seqplugin.ErrRegressed)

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
	a := serverApp(t, seqplugin.WithObserver(func(seqplugin.Event) { <-release })).define(seqplugin.Sequence{Name: "s", Step: 1})
	for want := range int64(1100) { // more events than are kept
		require.Equal(t, want+1, a.next("s"))
	}
	require.NoError(t, a.seq.Close())
}

func TestPanickingObserverKeepsGettingEvents(t *testing.T) {
	seen := make(chan int64, 2)
	a := serverApp(t, seqplugin.WithObserver(func(e seqplugin.Event) {
		seen <- e.First
		panic("in the observer")
	})).define(seqplugin.Sequence{Name: "s", Step: 1})
	require.Equal(t, []int64{a.next("s"), a.next("s")}, []int64{<-seen, <-seen})
}

func TestFailedPrefetchesWarnOnce(t *testing.T) {
	a, link, _ := relayedApp(t, seqplugin.Sequence{Name: "s", Step: 100_000})
	a.nextN("s", 50_000)
	link.Cut()
	eventually(t, "several prefetches fail", func() bool {
		return len(a.nextN("s", 20)) > 0 && a.stats("s").Failures >= 3 && len(a.warnings.all()) > 0
	})
	require.Len(t, a.warnings.all(), 1)
	require.Regexp(t, `^seqplugin: sequence "s".*background`, a.warnings.all()[0])
}

func TestSequenceThatDoesNotWrapWarnsOnceAtNinetyPercent(t *testing.T) {
	a := serverApp(t).define(seqplugin.Sequence{Name: "seq1", Max: 100, Step: 1}, seqplugin.Sequence{Name: "wraps", Max: 100, Step: 1},
		seqplugin.Sequence{Name: "last", Value: 99, Max: 100}).migrate(&Order{})
	a.nextN("wraps", 95)
	a.nextN("seq1", 89)
	for range 5 {
		a.next("seq1")
	}
	// Warnings arrive in order, so this one shows that no other is on its way.
	require.NoError(t, a.seq.Advance(t.Context(), seqplugin.RowName("last", "x", ""), 99))
	a.next(seqplugin.RowName("last", "x", ""))
	eventually(t, "both warn", func() bool { return len(a.warnings.all()) >= 2 })
	require.Regexp(t, `"seq1".*90%.* 10 numbers left`, a.warnings.all()[0])
	require.Contains(t, a.warnings.all()[1], `"last:s=x"`)
}
