package allocator

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestSequenceWrapsFromMaxToMin(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "s", Min: 3, Max: 7, Step: 2})
		var numbers []int64
		for range 12 {
			numbers = append(numbers, a.Next("s"))
		}
		require.Equal(t, []int64{3, 4, 5, 6, 7, 3, 4, 5, 6, 7, 3, 4}, numbers)
	})
}

func TestWithoutCycleEndsWithAShortBlockUntilMaxIsRaised(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "s", Max: 7, Step: 5}, seqplugin.Sequence{Name: "limit", Value: math.MaxInt64 - 2, Max: math.MaxInt64})
		_, err := a.Seq.NextN(t.Context(), "s", 8)
		apptest.RequireError(t, err, seqplugin.ErrExhausted, `"s"`, "raise its max")
		require.Zero(t, a.Row("s").Value, "a batch that cannot be served claims nothing")

		require.Equal(t, apptest.Span(1, 7), a.NextN("s", 7))
		apptest.RequireError(t, a.NextErr("s"), seqplugin.ErrExhausted)
		a.Exec("UPDATE t_sequence SET max = 9 WHERE name = 's'")
		require.EqualValues(t, 8, a.Next("s"))

		require.Equal(t, []int64{math.MaxInt64 - 1, math.MaxInt64}, a.NextN("limit", 2))
		apptest.RequireError(t, a.NextErr("limit"), seqplugin.ErrExhausted)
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
	type Backdated struct {
		At time.Time `gorm:"-"`
		No string    `seq:"s,string,date=At"`
	}
	type BackdatedFormat struct {
		At time.Time `gorm:"-"`
		No string    `seq:"s,format={yy}{MM}{dd}-{seq},date=At"`
	}
	type CyclingBackdated struct {
		At time.Time `gorm:"-"`
		No string    `seq:"s,string,date=At,cycle"`
	}
	for name, c := range map[string]struct {
		model any
		wraps bool
	}{
		"plain": {&Plain{}, true}, "nocycle": {&NoCycle{}, false},
		"integer key": {&Key{}, false}, "key with cycle": {&CyclingKey{}, true}, "dated string key": {&StringKey{}, true},
		"undated format": {&Undated{}, false}, "format with cycle": {&CyclingUndated{}, true}, "dated format": {&Dated{}, true},
		"date from the record": {&Backdated{}, false}, "format with such a date": {&BackdatedFormat{}, false},
		"such a date with cycle": {&CyclingBackdated{}, true},
	} {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				err := a.Define(seqplugin.Sequence{Name: "s", Value: 9, Max: 9}).Migrate(c.model).DB.Model(c.model).Create(map[string]any{}).Error
				if c.wraps {
					require.NoError(t, err)
					return
				}
				apptest.RequireError(t, err, seqplugin.ErrExhausted, `"s"`)
				apptest.RequireError(t, a.NextErr("s"), seqplugin.ErrExhausted)
				require.Zero(t, a.Count(c.model))
			})
		})
	}
}

func TestRowWithNeitherMaxNorCodeEndsWhereJavaScriptDoes(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "id", Value: 99_999_999}, seqplugin.Sequence{Name: "last", Value: 1<<53 - 2},
			seqplugin.Sequence{Name: "coded", Code: "A", Value: 99_999_999})
		require.Equal(t, []int64{100_000_000, 1<<53 - 1, 1}, []int64{a.Next("id"), a.Next("last"), a.Next("coded")})
		apptest.RequireError(t, a.NextErr("last"), seqplugin.ErrExhausted, `"last"`)
	})
}

func TestRowWithNoMaxEndsWhereANarrowTableDoes(t *testing.T) {
	a := apptest.OnServer(t).Define()
	a.RetypeValue("integer")
	a = a.AnotherProcess().Define(seqplugin.Sequence{Name: "id", Value: math.MaxInt32 - 1})
	require.EqualValues(t, math.MaxInt32, a.Next("id"))
	apptest.RequireError(t, a.NextErr("id"), seqplugin.ErrExhausted)
}

func TestIntegerWrapsAtTheEndOfItsTypeOnlyWithCycle(t *testing.T) {
	type Small struct{ No int8 }
	type Widened struct{ No int64 }
	for _, tag := range []string{"s", "s,gapless", "s,cycle", "s,gapless,cycle"} {
		t.Run(tag, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				a.Migrate(&Small{}).Create(make([]Small, 127))
				var next Small
				err := a.DB.Create(&next).Error
				if strings.HasSuffix(tag, "cycle") {
					require.NoError(t, err)
					require.EqualValues(t, 1, next.No)
					return
				}
				apptest.RequireError(t, err, seqplugin.ErrExhausted, "Small.No")
				err = a.Restart(t, Widened{}, tag).Migrate(&Widened{}).DB.Create(&Widened{}).Error
				apptest.RequireError(t, err, seqplugin.ErrExhausted, "Extend")
			}, seqplugin.WithTag(Small{}, "No", tag))
		})
	}
}

func TestIntegerDoesNotWrapAtTheEndOfADecimalColumn(t *testing.T) {
	type Slot struct {
		No int64 `seq:"slot"`
	}
	a := apptest.OnServer(t)
	a.Exec("CREATE TABLE slots (no decimal(2))")
	require.NoError(t, a.Seq.Setup(t.Context(), &Slot{}))
	a.Create(make([]Slot, 99))
	apptest.RequireError(t, a.DB.Create(&Slot{}).Error, seqplugin.ErrExhausted, "Slot.No", "widen")
}

func TestKeyGetsNoNumberFromAWrapBeforeItsModelWasSeen(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "seq1", Max: 20, Step: 10})
	require.NoError(t, a.DB.AutoMigrate(&models.Order{}))
	a.NextN("seq1", 20)
	require.EqualValues(t, 1, a.Next("seq1"))
	apptest.RequireError(t, a.DB.Create(&models.Order{}).Error, seqplugin.ErrRegressed)
}

func TestDatedStringOfAWrappingSequenceComesFromTodaysBlock(t *testing.T) {
	type Ticket struct {
		No string `seq:"s,string"`
	}
	for name, draw := range map[string]func(*apptest.App) string{
		"NextString": func(a *apptest.App) string { return a.NextString("s") },
		"Create": func(a *apptest.App) string {
			var ticket Ticket
			a.Create(&ticket)
			return ticket.No
		},
	} {
		t.Run(name, func(t *testing.T) {
			idle := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Code: "-", Max: 30, Step: 10}).Migrate(&Ticket{})
			busy := apptest.On(t, idle.Server, seqplugin.WithoutPrefetch())
			require.Equal(t, "20261225-01", draw(idle))
			busy.NextN("s", 20)

			idle.Clock.Set(apptest.Christmas.Add(24 * time.Hour))
			busy.Clock.Set(apptest.Christmas.Add(24 * time.Hour))
			require.Equal(t, []string{"20261226-01", "20261226-02"}, []string{draw(busy), draw(busy)})
			require.Equal(t, "20261226-11", draw(idle))
		})
	}
}

func TestSequenceThatDoesNotWrapKeepsItsBlockOverMidnight(t *testing.T) {
	a := apptest.OnServer(t, seqplugin.WithoutCycle()).Define(seqplugin.Sequence{Name: "s", Code: "-", Max: 30, Step: 10})
	a.Next("s")
	a.Clock.Set(apptest.Christmas.Add(24 * time.Hour))
	require.Equal(t, "20261226-02", a.NextString("s"))
}

func TestKeyGetsNoNumberFromAProcessWhoseFirstClaimWrapped(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "seq1", Value: 20, Max: 20, Step: 10})
	require.NoError(t, a.DB.AutoMigrate(&models.Order{}))
	require.EqualValues(t, 1, a.Next("seq1"))
	apptest.RequireError(t, a.DB.Create(&models.Order{}).Error, seqplugin.ErrRegressed)
}

func TestLastBlockOfAPassPrefetchesNothing(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Value: 90, Max: 100, Step: 10})
	for range 8 {
		a.Next("s")
	}
	// After a wrap this would move the row to 95, and 96 would come again.
	require.NoError(t, a.Seq.Advance(t.Context(), "s", 95))
	require.EqualValues(t, 100, a.Row("s").Value)
	require.Equal(t, []int64{99, 100, 1}, a.NextN("s", 3))
}

func TestBatchLargerThanTheRangeClaimsNothing(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		_, err := a.Define(seqplugin.Sequence{Name: "s", Max: 999, Step: 10}).Seq.NextN(t.Context(), "s", 1000)
		apptest.RequireError(t, err, seqplugin.ErrExhausted, `"s"`, "ask for fewer")
		require.Zero(t, a.Row("s").Value)
		require.Equal(t, apptest.Span(1, 999), a.NextN("s", 999))
	})
}
