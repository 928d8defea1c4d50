package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
)

func TestExtendRaisesARowAndTheDerivedRowsThatShareItsMax(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		hashed := seqplugin.RowName("a_b", "A SCOPE SO LONG THAT THE NAME OF ITS ROW IS HASHED", "")
		want := map[string]int64{"a_b": 500, "a_b:s=1": 500, "a_b:p=2026": 500, hashed: 500, "a_b2": 9, "axb:s=1": 9, "a_b:other": 9}
		for name := range want {
			a.define(seqplugin.Sequence{Name: name, Value: 9, Max: 9})
		}
		a.define(seqplugin.Sequence{Name: "a_b:s=own", Max: 20})
		want["a_b:s=own"] = 20
		requireError(t, a.nextErr("a_b:s=1"), seqplugin.ErrExhausted, "a_b:s=1", "Extend")

		require.NoError(t, a.seq.Extend(t.Context(), "a_b", 500))
		require.NoError(t, a.seq.Extend(t.Context(), "a_b", 100), "a lower max changes nothing")
		for name, most := range want {
			require.Equal(t, most, a.row(name).Max, name)
		}
		require.EqualValues(t, 10, a.next("a_b:s=1"))

		require.NoError(t, a.seq.Extend(t.Context(), "a_b:s=own", 30))
		require.EqualValues(t, 30, a.row("a_b:s=own").Max)
		requireError(t, a.seq.Extend(t.Context(), "typo", 500), seqplugin.ErrNotFound, `"typo"`)
	})
}

func TestExtendThatFailsHalfWayCanBeRepeated(t *testing.T) {
	a := serverApp(t).define(seqplugin.Sequence{Name: "s", Max: 9}, seqplugin.Sequence{Name: "s:s=1", Max: 9})
	a.exec("CREATE TABLE frozen (name varchar(100) PRIMARY KEY)")
	a.exec("INSERT INTO frozen VALUES ('s:s=1')")
	thaw := a.trigger("BEFORE", "INSERT INTO frozen VALUES (NEW.name)")
	require.Error(t, a.seq.Extend(t.Context(), "s", 500))
	thaw()

	require.NoError(t, a.seq.Extend(t.Context(), "s", 500))
	require.EqualValues(t, 500, a.row("s:s=1").Max)
}

func TestExtendRefusesAMaxThatAKnownFieldCannotHold(t *testing.T) {
	type Slip struct {
		ID     int64
		Padded string `gorm:"size:16" seq:"padded,format=T-{seq:3},scope=ID"`
		Short  string `gorm:"size:5" seq:"short,format=T-{seq}"`
		Small  int8   `seq:"small"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.define(seqplugin.Sequence{Name: "padded", Max: 50}, seqplugin.Sequence{Name: "padded:s=1", Max: 50},
			seqplugin.Sequence{Name: "short", Max: 50}, seqplugin.Sequence{Name: "small", Max: 50}).migrate(&Slip{})
		for _, c := range []struct {
			row, field string
			most       int64
		}{{"padded:s=1", "Slip.Padded", 999}, {"padded", "Slip.Padded", 999}, {"short", "Slip.Short", 999}, {"small", "Slip.Small", 127}} {
			requireError(t, a.seq.Extend(t.Context(), c.row, c.most+1), seqplugin.ErrExhausted, c.field)
			require.EqualValues(t, 50, a.row(c.row).Max)
			require.NoError(t, a.seq.Extend(t.Context(), c.row, c.most))
		}
	})
}

func TestExhaustedNamesTheWholeFixAndTheFixWorks(t *testing.T) {
	type Slip struct {
		ID int64
		No string `gorm:"size:8" seq:"slip,format=T-{seq:2}"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding([]Slip{{No: "T-99"}}).migrate(&Slip{})
		requireError(t, a.db.Create(&Slip{}).Error, seqplugin.ErrExhausted, `"slip"`, "Extend", "{seq:", "Slip.No", "column")

		wider := a.anotherProcess(seqplugin.WithTag(Slip{}, "No", "slip,format=T-{seq:4}")).migrate(&Slip{})
		require.Len(t, wider.warnings.all(), 1)
		require.Regexp(t, `"slip".*Extend`, wider.warnings.all()[0])

		require.NoError(t, wider.seq.Extend(t.Context(), "slip", 9999))
		require.Len(t, wider.migrate(&Slip{}).warnings.all(), 1, "no second warning")
		var slip Slip
		wider.create(&slip)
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
	onEachEngine(t, func(t *testing.T, a *app) {
		for i, c := range []struct {
			record any
			row    string
			most   int64
		}{{&Padded{}, "padded", 999}, {&Gapless{}, "gapless", 999}, {&Short{}, "short", 999}, {&Small{}, "small", 127}} {
			a.define(seqplugin.Sequence{Name: c.row, Value: c.most - 6, Step: 1})
			require.NoError(t, a.db.AutoMigrate(c.record))
			a.create(c.record)

			require.Equal(t, []int64{5, c.most}, []int64{a.stats(c.row).Remaining, a.stats(c.row).Range}, c.row)
			eventually(t, "it warns", func() bool { return len(a.warnings.all()) > i })
			require.Regexp(t, c.row+`.*90%.* 5 numbers left`, a.warnings.all()[i])
		}
	})
}

func TestCreateTableMakesOnlyTheTable(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		require.NoError(t, a.seq.CreateTable(t.Context()))
		require.Zero(t, a.count(&seqplugin.Sequence{}))
		require.NoError(t, a.seq.Define(t.Context(), seqplugin.Sequence{Name: "s", Value: 7}))
		require.NoError(t, a.seq.CreateTable(t.Context()))
		require.EqualValues(t, 8, a.next("s"))
	})
}

func TestAllocatorCreatesItsTableAndExtends(t *testing.T) {
	a := serverApp(t)
	opts := []seqplugin.Option{seqplugin.WithoutCycle()}
	if a.onPostgres() {
		opts = append(opts, seqplugin.WithPostgres())
	}
	allocator, err := seqplugin.NewAllocator(a.server.Open(), opts...)
	require.NoError(t, err)
	defer allocator.Close()

	together(t, 8, func(int) error { return allocator.CreateTable(t.Context()) })
	require.NoError(t, allocator.Define(t.Context(), seqplugin.Sequence{Name: "s", Value: 9, Max: 9}))
	require.NoError(t, allocator.Extend(t.Context(), "s", 99))
	n, err := allocator.Next(t.Context(), "s")
	require.NoError(t, err)
	require.EqualValues(t, 10, n)
}
