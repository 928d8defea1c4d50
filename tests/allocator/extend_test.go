package allocator

import (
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

func TestExhaustedNamesTheWholeFixAndTheFixWorks(t *testing.T) {
	type Slip struct {
		ID int64
		No string `gorm:"size:8" seq:"slip,format=T-{seq:2}"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]Slip{{No: "T-99"}}).Migrate(&Slip{})
		apptest.RequireError(t, a.DB.Create(&Slip{}).Error, seqplugin.ErrExhausted, `"slip"`, "Extend", "{seq:", "Slip.No", "column")

		wider := a.AnotherProcess(seqplugin.WithTag(Slip{}, "No", "slip,format=T-{seq:4}")).Migrate(&Slip{})
		require.NoError(t, wider.Seq.Extend(t.Context(), "slip", 9999))
		var slip Slip
		wider.Create(&slip)
		require.Equal(t, "T-0100", slip.No)
	})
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
