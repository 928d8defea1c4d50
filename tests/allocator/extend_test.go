package allocator

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestExtendRaisesARowAndTheDerivedRowsThatShareItsMax(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		hashed := seqplugin.RowName("a_b", "A SCOPE SO LONG THAT THE NAME OF ITS ROW IS HASHED", "")
		want := map[string]int64{"a_b": 500, "a_b:s=1": 500, "a_b:p=2026": 500, hashed: 500, "a_b2": 9, "axb:s=1": 9, "a_b:other": 9}
		for name := range want {
			a.Define(seqplugin.Sequence{Name: name, Value: 9, Max: 9})
		}
		a.Define(seqplugin.Sequence{Name: "a_b:s=own", Max: 20})
		want["a_b:s=own"] = 20
		apptest.RequireError(t, a.NextErr("a_b:s=1"), seqplugin.ErrExhausted, "a_b:s=1", "Extend")

		require.NoError(t, a.Seq.Extend(t.Context(), "a_b", 500))
		require.NoError(t, a.Seq.Extend(t.Context(), "a_b", 100), "a lower max changes nothing")
		for name, most := range want {
			require.Equal(t, most, a.Row(name).Max, name)
		}
		require.EqualValues(t, 10, a.Next("a_b:s=1"))

		require.NoError(t, a.Seq.Extend(t.Context(), "a_b:s=own", 30))
		require.EqualValues(t, 30, a.Row("a_b:s=own").Max)
		apptest.RequireError(t, a.Seq.Extend(t.Context(), "typo", 500), seqplugin.ErrNotFound, `"typo"`)
	})
}

func TestExtendThatFailsHalfWayCanBeRepeated(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Max: 9}, seqplugin.Sequence{Name: "s:s=1", Max: 9})
	a.Exec("CREATE TABLE frozen (name varchar(100) PRIMARY KEY)")
	a.Exec("INSERT INTO frozen VALUES ('s:s=1')")
	thaw := a.Trigger("BEFORE", "INSERT INTO frozen VALUES (NEW.name)")
	require.Error(t, a.Seq.Extend(t.Context(), "s", 500))
	thaw()

	require.NoError(t, a.Seq.Extend(t.Context(), "s", 500))
	require.EqualValues(t, 500, a.Row("s:s=1").Max)
}

func TestExtendRefusesAMaxThatAKnownFieldCannotHold(t *testing.T) {
	type Slip struct {
		ID     int64
		Padded string `gorm:"size:16" seq:"padded,format=T-{seq:3},scope=ID"`
		Short  string `gorm:"size:5" seq:"short,format=T-{seq}"`
		Small  int8   `seq:"small"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "padded", Max: 50}, seqplugin.Sequence{Name: "padded:s=1", Max: 50},
			seqplugin.Sequence{Name: "short", Max: 50}, seqplugin.Sequence{Name: "small", Max: 50}).Migrate(&Slip{})
		for _, c := range []struct {
			row, field string
			most       int64
		}{{"padded:s=1", "Slip.Padded", 999}, {"padded", "Slip.Padded", 999}, {"short", "Slip.Short", 999}, {"small", "Slip.Small", 127}} {
			apptest.RequireError(t, a.Seq.Extend(t.Context(), c.row, c.most+1), seqplugin.ErrExhausted, c.field)
			require.EqualValues(t, 50, a.Row(c.row).Max)
			require.NoError(t, a.Seq.Extend(t.Context(), c.row, c.most))
		}
	})
}

type Chit struct {
	ID     int64
	Tenant int64
	No     string `gorm:"size:20"`
}

func TestCounterGrowsWithItsFormat(t *testing.T) {
	for _, options := range []string{"", ",gapless", ",scope=Tenant", ",scope=Tenant,gapless"} {
		for _, unique := range []bool{false, true} {
			t.Run(fmt.Sprint(options, unique), func(t *testing.T) {
				apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
					a.Migrate(&Chit{})
					if unique {
						a.Exec("CREATE UNIQUE INDEX one_no ON chits (tenant, no)")
					}
					a.Create(slices.Repeat([]Chit{{Tenant: 1}}, 9))
					apptest.RequireError(t, a.DB.Create(&Chit{Tenant: 1}).Error, seqplugin.ErrExhausted, "{seq:", "Chit.No", "column")

					wider := a.Restart(t, Chit{}, "chit,format=T-{seq:3}"+options)
					require.Equal(t, "T-010", wider.PeekAt(wider.DB, Chit{Tenant: 1}, "No"))
					chits := append([]Chit{{Tenant: 1}, {Tenant: 1}}, slices.Repeat([]Chit{{Tenant: 2}}, 12)...)
					wider.Create(chits)
					require.Equal(t, []string{"T-010", "T-011"}, []string{chits[0].No, chits[1].No})
					require.Contains(t, []string{"T-012", "T-023"}, chits[13].No, "in its own scope, or after the others")
					apptest.RequireError(t, a.DB.Create(&Chit{Tenant: 1}).Error, seqplugin.ErrExhausted, "Chit.No")
				}, seqplugin.WithTag(Chit{}, "No", "chit,format=T-{seq:1}"+options))
			})
		}
	}
}

func TestProcessesGrowOneCounterAtOnce(t *testing.T) {
	for _, tag := range []string{"chit,format=T-{seq:3}", "chit,format=T-{seq:1+},gapless"} {
		a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "chit", Value: 9, Max: 9}).Migrate(&Chit{})
		var apps [4]*apptest.App
		for i := range apps {
			apps[i] = a.Restart(t, Chit{}, tag)
		}
		apptest.Together(t, len(apps), func(i int) error { return apps[i].DB.Create(&Chit{}).Error })
		var stored []string
		require.NoError(t, a.DB.Model(&Chit{}).Pluck("no", &stored).Error)
		apptest.RequireDistinct(t, stored)
	}
}

func TestScrambledCodeIsTheSameWhetherItsCounterGrewOrWasExtended(t *testing.T) {
	secret := seqplugin.WithSecret([]byte(strings.Repeat("k", 32)))
	var codes []string
	for _, most := range []int64{999_999, 99_999_999} {
		a := apptest.OnSQLite(t, secret, seqplugin.WithTag(Chit{}, "No", "chit,format={seq:8},scramble"))
		var chit Chit
		a.Define(seqplugin.Sequence{Name: "chit", Max: most}).Migrate(&Chit{})
		require.NoError(t, a.Seq.Advance(t.Context(), "chit", 999_999))
		a.Create(&chit)
		codes = append(codes, chit.No)
	}
	require.Equal(t, codes[0], codes[1])
}

func TestCounterKeepsAMaxThatIsChosenOrPrinted(t *testing.T) {
	for tag, most := range map[string]int64{"chit,format=T-{seq:3}": 50, "chit,format=T-{seq}": 99, "chit,string,nocycle": 99} {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			a.Define(seqplugin.Sequence{Name: "chit", Value: most, Max: most}).Migrate(&Chit{})
			apptest.RequireError(t, a.DB.Create(&Chit{}).Error, seqplugin.ErrExhausted, "Extend")
			require.Equal(t, most, a.Row("chit").Max)

			require.NoError(t, a.Seq.Extend(t.Context(), "chit", 999))
			a.Create(&Chit{})
		}, seqplugin.WithTag(Chit{}, "No", tag))
	}
}

func TestWarningAndStatsGoByTheTightestLimit(t *testing.T) {
	type Padded struct {
		No string `seq:"padded,format=T{seq:3}"`
	}
	type Gapless struct {
		No string `seq:"gapless,format=T{seq:3},gapless"`
	}
	type Short struct {
		No string `gorm:"size:4" seq:"short,format=T{seq}"`
	}
	type Small struct {
		N int8 `seq:"small,nocycle"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		for i, c := range []struct {
			record any
			row    string
			most   int64
		}{{&Padded{}, "padded", 999}, {&Gapless{}, "gapless", 999}, {&Short{}, "short", 999}, {&Small{}, "small", 127}} {
			a.Define(seqplugin.Sequence{Name: c.row, Value: c.most - 6, Step: 1})
			require.NoError(t, a.DB.AutoMigrate(c.record))
			a.Create(c.record)

			require.Equal(t, []int64{5, c.most}, []int64{a.Stats(c.row).Remaining, a.Stats(c.row).Range}, c.row)
			apptest.Eventually(t, "it warns", func() bool { return len(a.Warnings.All()) > i })
			require.Regexp(t, c.row+`.*90%.* 5 numbers left`, a.Warnings.All()[i])
		}
	})
}

func TestCreateTableMakesOnlyTheTable(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.Seq.CreateTable(t.Context()))
		require.Zero(t, a.Count(&seqplugin.Sequence{}))
		require.NoError(t, a.Seq.Define(t.Context(), seqplugin.Sequence{Name: "s", Value: 7}))
		require.NoError(t, a.Seq.CreateTable(t.Context()))
		require.EqualValues(t, 8, a.Next("s"))
	})
}

func TestAllocatorCreatesItsTableAndExtends(t *testing.T) {
	a := apptest.OnServer(t)
	opts := []seqplugin.Option{seqplugin.WithoutCycle()}
	if a.OnPostgres() {
		opts = append(opts, seqplugin.WithPostgres())
	}
	allocator, err := seqplugin.NewAllocator(a.Server.Open(), opts...)
	require.NoError(t, err)
	defer allocator.Close()

	apptest.Together(t, 8, func(int) error { return allocator.CreateTable(t.Context()) })
	require.NoError(t, allocator.Define(t.Context(), seqplugin.Sequence{Name: "s", Value: 9, Max: 9}))
	require.NoError(t, allocator.Extend(t.Context(), "s", 99))
	n, err := allocator.Next(t.Context(), "s")
	require.NoError(t, err)
	require.EqualValues(t, 10, n)
}
