package allocator

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestRowThatCannotBearTheFloorIsRefused(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "s", Max: 9999}, seqplugin.Sequence{Name: "order_id", Max: 9999})
		require.NoError(t, a.DB.AutoMigrate(&flooredOrder{}))
		for _, err := range []error{a.NextErr("s"), a.DB.Create(&flooredOrder{}).Error, a.Seq.Setup(t.Context(), &flooredOrder{})} {
			apptest.RequireError(t, err, seqplugin.ErrInvalidSequence, "time floor", "9007199254740991 with Extend")
		}
		require.Equal(t, map[string]int64{"s": 0, "order_id": 0}, a.Counters())
		require.NoError(t, a.Seq.Extend(t.Context(), "s", floorMax))
		requireFromClock(a, func() int64 { return a.Next("s") })
	}, floorOnS)
}

func TestNarrowValueColumnCannotBearTheFloor(t *testing.T) {
	a := apptest.OnServer(t, floorOnS).Define(flooredRow)
	a.RetypeValue("int")
	apptest.RequireError(t, a.AnotherProcess(floorOnS).NextErr("s"), seqplugin.ErrInvalidSequence, "time floor", "bigint")
	require.NoError(t, a.DB.AutoMigrate(&flooredOrder{}))
	apptest.RequireError(t, a.Seq.Setup(t.Context(), &flooredOrder{}), seqplugin.ErrInvalidSequence, "time floor", "bigint")
}

func TestNarrowKeyColumnCannotBearTheFloor(t *testing.T) {
	a := apptest.OnServer(t)
	a.Exec("CREATE TABLE floored_orders (id int PRIMARY KEY, name text)")
	apptest.RequireError(t, a.Seq.Setup(t.Context(), &flooredOrder{}), seqplugin.ErrInvalidTag, "flooredOrder.ID", "2147483647", "bigint")
	require.Empty(t, a.Counters())
	a.Define(seqplugin.Sequence{Name: "order_id", Max: floorMax})
	apptest.RequireError(t, a.Seq.Setup(t.Context(), &flooredOrder{}), seqplugin.ErrInvalidTag, "flooredOrder.ID", "bigint")
}

func TestUseThatCannotBearTheFloorIsRefused(t *testing.T) {
	type (
		Narrow struct {
			ID int32 `seq:"n,timefloor"`
		}
		Short struct {
			No string `gorm:"size:12" seq:"n,format={seq},timefloor"`
		}
		Sharing struct {
			ID int32 `seq:"s"`
		}
		Gapless struct {
			No int64 `seq:"s,gapless"`
		}
	)
	a := apptest.OnSQLite(t, floorOnS)
	for model, words := range map[any]string{
		&Narrow{}: "Narrow.ID holds", &Short{}: "Short.No holds", &Sharing{}: "Sharing.ID holds", &Gapless{}: "gapless",
	} {
		apptest.RequireError(t, a.Seq.Setup(t.Context(), model), seqplugin.ErrInvalidTag, "time floor", words)
	}
	java := apptest.OnSQLite(t, seqplugin.WithJavaInterop())
	apptest.RequireError(t, java.Seq.Setup(t.Context(), &flooredOrder{}), seqplugin.ErrInvalidTag, "WithJavaInterop")
}

func TestBadTimeFloorOptionIsRefused(t *testing.T) {
	for words, opts := range map[string][]seqplugin.Option{
		"got no name":     {seqplugin.WithTimeFloor()},
		`got ""`:          {seqplugin.WithTimeFloor(" ")},
		"derived rows":    {seqplugin.WithTimeFloor(seqplugin.RowName("s", "1", ""))},
		"WithJavaInterop": {floorOnS, seqplugin.WithJavaInterop()},
	} {
		db := apptest.OpenGORM(t, apptest.SQLiteFile(t), &gorm.Config{})
		apptest.RequireError(t, db.Use(seqplugin.New(opts...)), nil, "WithTimeFloor", words)
	}
}
