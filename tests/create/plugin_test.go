package create

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/utils/tests"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestCreateFillsTaggedFieldsInOrder(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&seqplugin.Sequence{}, &models.Order{}))
		a.Create(&seqplugin.Sequence{Name: "seq1", Code: "886"})

		var order models.Order
		a.Create(&order)
		require.Equal(t, models.Order{ID: 1, No: "2026122500100000002"}, order)

		batch := []models.Order{{}, {ID: 900}, {No: "mine"}}
		a.Create(&batch)
		require.Equal(t, []models.Order{{ID: 3, No: "2026122500100000004"}, {ID: 900, No: "2026122500100000005"}, {ID: 6, No: "mine"}}, batch)

		var stored []models.Order
		require.NoError(t, a.DB.Find(&stored).Error)
		require.ElementsMatch(t, append(batch, order), stored)

		text, err := a.Seq.NextString(t.Context(), "seq1")
		require.NoError(t, err)
		require.Equal(t, "2026122588600000007", text, "calls and tags share one counter")
	})
}

func TestRolledBackNumbersAreNotReused(t *testing.T) {
	first := apptest.OnServer(t).Migrate(&models.Order{})
	var lost, again, elsewhere models.Order
	require.ErrorIs(t, first.DB.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Create(&lost).Error)
		return apptest.ErrRollBack
	}), apptest.ErrRollBack)
	first.Create(&again)
	apptest.On(t, first.Server).Create(&elsewhere)
	require.Equal(t, []int64{1, 3, 1001}, []int64{lost.ID, again.ID, elsewhere.ID})
}

func TestColdCreateCompletesOnABoundedPool(t *testing.T) {
	for _, conns := range []int{1, 4} {
		t.Run(fmt.Sprint(conns, " connections"), func(t *testing.T) {
			a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "seq1", Step: 1}).Migrate(&models.Order{})
			pool, err := a.DB.DB()
			require.NoError(t, err)
			pool.SetMaxOpenConns(conns)
			apptest.Together(t, 16, func(int) error {
				return errors.Join(
					a.DB.Create(&models.Order{}).Error,
					a.DB.Transaction(func(tx *gorm.DB) error { return tx.Create(&models.Order{}).Error }))
			})
			require.EqualValues(t, 32, a.Count(&models.Order{}))
		})
	}
}

func TestPoolBoundedLaterTimesOutAndSaysWhy(t *testing.T) {
	server := testdb.New(t)
	apptest.On(t, server).Migrate(&models.Order{})
	pool := server.Open()
	opts := []seqplugin.Option{seqplugin.WithTimeout(time.Second)}
	if server.Engine == testdb.Postgres { // where the plugin shares the app's pool only if it is told to
		opts = append(opts, seqplugin.WithClaimPool(pool))
	}
	a := apptest.Open(t, server.Engine.DialectorOn(pool), &gorm.Config{}, opts...)
	pool.SetMaxOpenConns(1)
	err := a.DB.Transaction(func(tx *gorm.DB) error { return tx.Create(&models.Order{}).Error })
	apptest.RequireError(t, err, nil, `"seq1"`, "waiting for a connection", "WithClaimPool")
	require.Zero(t, a.Count(&models.Order{}))
}

func TestUnknownSequenceInsertsNothing(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&models.Order{}))
		apptest.RequireError(t, a.DB.Create(&models.Order{}).Error, seqplugin.ErrNotFound, `"seq1"`, "Setup")
		a.Define()
		apptest.RequireError(t, a.DB.Create(&models.Order{}).Error, seqplugin.ErrNotFound, `"seq1"`, "Define")
		require.Zero(t, a.Count(&models.Order{}))
		require.Zero(t, a.Count(&seqplugin.Sequence{}))

		a.Create(&seqplugin.Sequence{Name: "seq1"})
		a.Create(&models.Order{})
	})
}

func TestPluginRefusesCallsUntilItIsUsed(t *testing.T) {
	seq, ctx := seqplugin.New(), t.Context()
	defer seq.Close()
	handle := seq.Counter("early")
	for range 3 {
		_, err := handle.Next(ctx)
		apptest.RequireError(t, err, nil, `"early"`, "db.Use")
	}
	_, err := seq.NextString(ctx, "early")
	apptest.RequireError(t, err, nil, "db.Use")
	_, err = seq.List(ctx)
	apptest.RequireError(t, err, nil, "db.Use")
	apptest.RequireError(t, seq.Setup(ctx), nil, "db.Use")
	apptest.RequireError(t, seq.Advance(ctx, "early", 1), nil, "db.Use")
	apptest.RequireError(t, seq.Define(ctx, seqplugin.Sequence{Name: "early"}), nil, "db.Use")

	require.NoError(t, apptest.OpenGORM(t, apptest.SQLiteFile(t), &gorm.Config{}).Use(seq))
	require.NoError(t, seq.Setup(ctx))
	require.NoError(t, seq.Define(ctx, seqplugin.Sequence{Name: "early"}))
	n, err := handle.Next(ctx)
	require.NoError(t, err)
	require.EqualValues(t, 1, n)
}

func TestUseReportsBadOptions(t *testing.T) {
	db := apptest.OpenGORM(t, apptest.SQLiteFile(t), &gorm.Config{})
	for word, option := range map[string]seqplugin.Option{
		`WithTable got " "`:     seqplugin.WithTable(" "),
		`WithTable got "a.b.c"`: seqplugin.WithTable("a.b.c"),
		"only Code and Min":     seqplugin.WithColumns(seqplugin.Columns{Max: seqplugin.NoColumn}),
		`"value" twice`:         seqplugin.WithColumns(seqplugin.Columns{Max: "Value"}),
		"WithClaimPool":         seqplugin.WithClaimPool(nil),
		"WithTimeout":           seqplugin.WithTimeout(0),
		"WithObserver":          seqplugin.WithObserver(nil),
		"WithLocation":          seqplugin.WithLocation(nil),
		"WithClock":             seqplugin.WithClock(nil),
		"option is nil":         nil,
	} {
		apptest.RequireError(t, db.Use(seqplugin.New(option)), nil, word)
		_, err := seqplugin.NewAllocator(nil, option)
		apptest.RequireError(t, err, nil, word)
	}
	_, err := seqplugin.NewAllocator(nil)
	apptest.RequireError(t, err, nil, "*sql.DB")
}

func TestUseRefusesOtherDialects(t *testing.T) {
	db, err := gorm.Open(tests.DummyDialector{})
	require.NoError(t, err)
	apptest.RequireError(t, db.Use(seqplugin.New()), nil, "dummy", "MySQL")
}

func TestCloseEndsEveryCallAndLeavesTheAppsPoolOpen(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&models.Order{}).Create(&models.Order{})
		handle := a.Seq.Counter("seq1")
		require.NoError(t, a.Seq.Close())
		require.NoError(t, a.Seq.Close())

		_, err := handle.Next(t.Context())
		apptest.RequireError(t, err, seqplugin.ErrClosed, `"seq1"`)
		_, err = a.Seq.Next(t.Context(), "other")
		apptest.RequireError(t, err, seqplugin.ErrClosed, `"other"`)
		apptest.RequireError(t, a.DB.Create(&models.Order{}).Error, seqplugin.ErrClosed)
		apptest.RequireError(t, a.Seq.Setup(t.Context()), seqplugin.ErrClosed)
		require.EqualValues(t, 1, a.Count(&models.Order{}))
	})
}
