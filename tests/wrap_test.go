package tests

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
)

func TestSequenceWrapsFromMaxToMin(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.define(seqplugin.Sequence{Name: "s", Min: 3, Max: 7, Step: 2})
		var numbers []int64
		for range 12 {
			numbers = append(numbers, a.next("s"))
		}
		require.Equal(t, []int64{3, 4, 5, 6, 7, 3, 4, 5, 6, 7, 3, 4}, numbers)
	})
}

func TestWithoutCycleEndsWithAShortBlockUntilMaxIsRaised(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.define(seqplugin.Sequence{Name: "s", Max: 7, Step: 5}, seqplugin.Sequence{Name: "limit", Value: math.MaxInt64 - 2, Max: math.MaxInt64})
		_, err := a.seq.NextN(t.Context(), "s", 8)
		requireError(t, err, seqplugin.ErrExhausted, `"s"`, "raise its max")
		require.Zero(t, a.row("s").Value, "a batch that cannot be served claims nothing")

		require.Equal(t, span(1, 7), a.nextN("s", 7))
		requireError(t, a.nextErr("s"), seqplugin.ErrExhausted)
		a.exec("UPDATE t_sequence SET max = 9 WHERE name = 's'")
		require.EqualValues(t, 8, a.next("s"))

		require.Equal(t, []int64{math.MaxInt64 - 1, math.MaxInt64}, a.nextN("limit", 2))
		requireError(t, a.nextErr("limit"), seqplugin.ErrExhausted)
	}, seqplugin.WithoutCycle())
}

func TestTagsDecideWhetherASequenceWraps(t *testing.T) {
	type Plain struct {
		N int `seq:"s"`
	}
	type NoCycle struct {
		N int `seq:"s,nocycle"`
	}
	type Key struct {
		ID int `seq:"s"`
	}
	type CyclingKey struct {
		ID int `seq:"s,cycle"`
	}
	type StringKey struct {
		ID string `seq:"s,string"`
	}
	type Undated struct {
		No string `seq:"s,format={yyyy}{MM}-{seq}"`
	}
	type CyclingUndated struct {
		No string `seq:"s,format=T{seq},cycle"`
	}
	type Dated struct {
		No string `seq:"s,format={yy}{MM}{dd}-{seq}"`
	}
	for name, c := range map[string]struct {
		model any
		wraps bool
	}{
		"plain": {&Plain{}, true}, "nocycle": {&NoCycle{}, false},
		"integer key": {&Key{}, false}, "key with cycle": {&CyclingKey{}, true}, "dated string key": {&StringKey{}, true},
		"undated format": {&Undated{}, false}, "format with cycle": {&CyclingUndated{}, true}, "dated format": {&Dated{}, true},
	} {
		t.Run(name, func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, a *app) {
				err := a.define(seqplugin.Sequence{Name: "s", Value: 9, Max: 9}).migrate(c.model).db.Model(c.model).Create(map[string]any{}).Error
				if c.wraps {
					require.NoError(t, err)
					return
				}
				requireError(t, err, seqplugin.ErrExhausted, `"s"`)
				requireError(t, a.nextErr("s"), seqplugin.ErrExhausted)
				require.Zero(t, a.count(c.model))
			})
		})
	}
}

func TestKeyGetsNoNumberFromAWrapBeforeItsModelWasSeen(t *testing.T) {
	a := serverApp(t).define(seqplugin.Sequence{Name: "seq1", Max: 20, Step: 10})
	require.NoError(t, a.db.AutoMigrate(&Order{}))
	a.nextN("seq1", 20)
	require.EqualValues(t, 1, a.next("seq1"))
	requireError(t, a.db.Create(&Order{}).Error, seqplugin.ErrRegressed)
}

func TestDatedStringOfAWrappingSequenceComesFromTodaysBlock(t *testing.T) {
	type Ticket struct {
		No string `seq:"s,string"`
	}
	for name, draw := range map[string]func(*app) string{
		"NextString": func(a *app) string { return a.nextString("s") },
		"Create": func(a *app) string {
			var ticket Ticket
			a.create(&ticket)
			return ticket.No
		},
	} {
		t.Run(name, func(t *testing.T) {
			idle := serverApp(t).define(seqplugin.Sequence{Name: "s", Code: "-", Max: 30, Step: 10}).migrate(&Ticket{})
			busy := appOn(t, idle.server, seqplugin.WithoutPrefetch())
			require.Equal(t, "20261225-01", draw(idle))
			busy.nextN("s", 20)

			idle.clock.Set(christmas.Add(24 * time.Hour))
			busy.clock.Set(christmas.Add(24 * time.Hour))
			require.Equal(t, []string{"20261226-01", "20261226-02"}, []string{draw(busy), draw(busy)})
			require.Equal(t, "20261226-11", draw(idle))
		})
	}
}

func TestSequenceThatDoesNotWrapKeepsItsBlockOverMidnight(t *testing.T) {
	a := serverApp(t, seqplugin.WithoutCycle()).define(seqplugin.Sequence{Name: "s", Code: "-", Max: 30, Step: 10})
	a.next("s")
	a.clock.Set(christmas.Add(24 * time.Hour))
	require.Equal(t, "20261226-02", a.nextString("s"))
}

func TestKeyGetsNoNumberFromAProcessWhoseFirstClaimWrapped(t *testing.T) {
	a := serverApp(t).define(seqplugin.Sequence{Name: "seq1", Value: 20, Max: 20, Step: 10})
	require.NoError(t, a.db.AutoMigrate(&Order{}))
	require.EqualValues(t, 1, a.next("seq1"))
	requireError(t, a.db.Create(&Order{}).Error, seqplugin.ErrRegressed)
}

func TestLastBlockOfAPassPrefetchesNothing(t *testing.T) {
	a := serverApp(t).define(seqplugin.Sequence{Name: "s", Value: 90, Max: 100, Step: 10})
	for range 8 {
		a.next("s")
	}
	// After a wrap this would move the row to 95, and 96 would come again.
	require.NoError(t, a.seq.Advance(t.Context(), "s", 95))
	require.EqualValues(t, 100, a.row("s").Value)
	require.Equal(t, []int64{99, 100, 1}, a.nextN("s", 3))
}

func TestBatchLargerThanTheRangeClaimsNothing(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		_, err := a.define(seqplugin.Sequence{Name: "s", Max: 999, Step: 10}).seq.NextN(t.Context(), "s", 1000)
		requireError(t, err, seqplugin.ErrExhausted, `"s"`, "ask for fewer")
		require.Zero(t, a.row("s").Value)
		require.Equal(t, span(1, 999), a.nextN("s", 999))
	})
}
