package allocator

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestNumberingContinuesFromTheRow(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "fresh"}, seqplugin.Sequence{Name: "used", Value: 100},
			seqplugin.Sequence{Name: "high", Min: 500}, seqplugin.Sequence{Name: "negative", Min: -9, Value: -5})
		require.Equal(t, apptest.Span(1, 3), a.NextN("fresh", 3))
		require.EqualValues(t, 101, a.Next("used"))
		require.EqualValues(t, 500, a.Next("high"))
		require.EqualValues(t, 1, a.Next("negative"), "zero is never issued")

		n, err := a.Seq.Counter("fresh").Next(t.Context())
		require.NoError(t, err)
		require.EqualValues(t, 4, n)
	})
}

func TestAllocatorWorksWithoutGORM(t *testing.T) {
	server := apptest.OnServer(t).Define().Server
	seq, err := seqplugin.NewAllocator(server.SQL, apptest.AllocatorOptions(server)...)
	require.NoError(t, err)
	require.NoError(t, seq.Define(t.Context(), seqplugin.Sequence{Name: "s", Value: 41}))
	n, err := seq.Next(t.Context(), "s")
	require.NoError(t, err)
	require.EqualValues(t, 42, n)

	require.NoError(t, seq.Close())
	require.NoError(t, server.SQL.Ping(), "the pool is the caller's")
}

func TestThousandGoroutinesOnAStepOfTen(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Step: 10})
	numbers := make([]int64, 1000)
	apptest.Together(t, len(numbers), func(i int) (err error) {
		numbers[i], err = a.Seq.Next(t.Context(), "s")
		return err
	})
	slices.Sort(numbers)
	require.Equal(t, apptest.Span(1, 1000), numbers)
}

func TestNextNBounds(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "s"}, seqplugin.Sequence{Name: "tiny", Max: 10, Step: 4})
		require.Empty(t, a.NextN("s", 0))
		for _, n := range []int{-1, 1_000_001} {
			_, err := a.Seq.NextN(t.Context(), "s", n)
			apptest.RequireError(t, err, nil, `"s"`, "0 to 1000000")
		}
		require.True(t, slices.Equal(apptest.Span(1, 1_000_000), a.NextN("s", 1_000_000)))

		_, err := a.Seq.NextN(t.Context(), "tiny", 11)
		apptest.RequireError(t, err, seqplugin.ErrExhausted, `"tiny"`, "repeating")
	})
}

func TestStandardStringFollowsTheRowAndTheZone(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "s", Code: "888", Max: 999999, Step: 1})
		a.Clock.Set(time.Date(2019, 12, 30, 16, 0, 0, 0, time.UTC))
		require.Equal(t, "20191231888000001", a.NextString("s"))

		text, err := a.Seq.NextStringWithCode(t.Context(), "s", "X")
		require.NoError(t, err)
		require.Equal(t, "20191231X000002", text)

		a.Exec("UPDATE t_sequence SET code = 'new', max = 1000")
		require.Equal(t, "20191231new0003", a.NextString("s"))
	}, seqplugin.WithLocation(time.FixedZone("UTC+8", 8*3600)))
}

func TestCachedCallsAllocateOnlyTheirResult(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Step: 100_000})
	ctx, name := t.Context(), string([]byte{'s'})
	require.Zero(t, testing.AllocsPerRun(1000, func() { _, _ = a.Seq.Next(ctx, name) }))
	handle := a.Seq.Counter(name)
	require.Zero(t, testing.AllocsPerRun(1000, func() { _, _ = handle.Next(ctx) }))
	require.EqualValues(t, 1, testing.AllocsPerRun(1000, func() { _, _ = a.Seq.NextString(ctx, name) }))
	require.EqualValues(t, 1, testing.AllocsPerRun(1000, func() { _, _ = a.Seq.NextStringWithCode(ctx, name, name) }))
}

func TestUnknownNameIsNotFoundAfterAnotherSequenceWasServed(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "known", Step: 1}).Next("known")
		for _, name := range []string{"unknown", "", "KNOWN", "known ", "x' OR '1'='1", seqplugin.RowName("unknown", "7", "")} {
			apptest.RequireError(t, a.NextErr(name), seqplugin.ErrNotFound)
		}
		require.EqualValues(t, 1, a.Count(&seqplugin.Sequence{}))
		require.EqualValues(t, 2, a.Next("known"))
	})
}

func TestNamesAreJustText(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		for _, name := range []string{`it's "a" \ ? %_`, "订单😀"} {
			a.Define(seqplugin.Sequence{Name: name, Code: `'\?`, Max: 99})
			require.Equal(t, `20261225'\?01`, a.NextString(name))
		}
	})
}

func TestDeletedRowIsNotFound(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Step: 1})
	a.Next("s")
	a.Exec("DELETE FROM t_sequence")
	apptest.RequireError(t, a.NextErr("s"), seqplugin.ErrNotFound, `"s"`)
}

func TestAdvanceOnlyMovesForward(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "s", Max: 9999, Step: 100}).Next("s")
		for _, step := range [][2]int64{{50, 51}, {10, 52}, {math.MinInt64, 53}, {5000, 5001}} {
			require.NoError(t, a.Seq.Advance(t.Context(), "s", step[0]))
			require.Equal(t, step[1], a.Next("s"))
		}
		apptest.RequireError(t, a.Seq.Advance(t.Context(), "s", 10_000), seqplugin.ErrExhausted, `"s"`, "9999")
		apptest.RequireError(t, a.Seq.Advance(t.Context(), "typo", 1), seqplugin.ErrNotFound, `"typo"`)
		require.EqualValues(t, 5002, a.Next("s"))
	})
}

func TestAdvanceWinsOverPrefetches(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Max: math.MaxInt64, Step: 4})
	for range 200 {
		floor := a.NextN("s", 3)[2] + 6
		require.NoError(t, a.Seq.Advance(t.Context(), "s", floor))
		require.Greater(t, a.Next("s"), floor)
	}
}

func TestCounterHandleSharesItsNumbersWithNext(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Max: 9999, Step: 10})
	handle, numbers := a.Seq.Counter("s"), make([]int64, 8*100)
	apptest.Together(t, 8, func(worker int) (err error) {
		for i := worker * 100; i < (worker+1)*100 && err == nil; i++ {
			if i%4 == 0 {
				numbers[i], err = a.Seq.Next(t.Context(), "s")
			} else {
				numbers[i], err = handle.Next(t.Context())
			}
		}
		return err
	})
	require.ElementsMatch(t, apptest.Span(1, 800), numbers)
}
