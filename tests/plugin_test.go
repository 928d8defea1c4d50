package tests

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/utils/tests"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

var errRollBack = errors.New("roll back")

func TestCreateFillsTaggedFieldsInOrder(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		require.NoError(t, a.db.AutoMigrate(&seqplugin.Sequence{}, &Order{}))
		a.create(&seqplugin.Sequence{Name: "seq1", Code: "886"})

		var order Order
		a.create(&order)
		require.Equal(t, Order{ID: 1, No: "2026122500100000002"}, order)

		batch := []Order{{}, {ID: 900}, {No: "mine"}}
		a.create(&batch)
		require.Equal(t, []Order{{ID: 3, No: "2026122500100000004"}, {ID: 900, No: "2026122500100000005"}, {ID: 6, No: "mine"}}, batch)

		var stored []Order
		require.NoError(t, a.db.Find(&stored).Error)
		require.ElementsMatch(t, append(batch, order), stored)

		text, err := a.seq.NextString(t.Context(), "seq1")
		require.NoError(t, err)
		require.Equal(t, "2026122588600000007", text, "calls and tags share one counter")
	})
}

func TestRolledBackNumbersAreNotReused(t *testing.T) {
	first := serverApp(t).migrate(&Order{})
	var lost, again, elsewhere Order
	require.ErrorIs(t, first.db.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Create(&lost).Error)
		return errRollBack
	}), errRollBack)
	first.create(&again)
	appOn(t, first.server).create(&elsewhere)
	require.Equal(t, []int64{1, 3, 1001}, []int64{lost.ID, again.ID, elsewhere.ID})
}

func TestColdCreateCompletesOnABoundedPool(t *testing.T) {
	for _, conns := range []int{1, 4} {
		t.Run(fmt.Sprint(conns, " connections"), func(t *testing.T) {
			a := serverApp(t).define(seqplugin.Sequence{Name: "seq1", Step: 1}).migrate(&Order{})
			pool, err := a.db.DB()
			require.NoError(t, err)
			pool.SetMaxOpenConns(conns)
			together(t, 16, func(int) error {
				return errors.Join(
					a.db.Create(&Order{}).Error,
					a.db.Transaction(func(tx *gorm.DB) error { return tx.Create(&Order{}).Error }))
			})
			require.EqualValues(t, 32, a.count(&Order{}))
		})
	}
}

func TestPoolBoundedLaterTimesOutAndSaysWhy(t *testing.T) {
	server := testdb.New(t)
	appOn(t, server).migrate(&Order{})
	pool := server.Open()
	opts := []seqplugin.Option{seqplugin.WithTimeout(300 * time.Millisecond)}
	if server.Engine == testdb.Postgres { // where the plugin shares the app's pool only if it is told to
		opts = append(opts, seqplugin.WithClaimPool(pool))
	}
	a := newApp(t, server.Engine.DialectorOn(pool), &gorm.Config{}, opts...)
	pool.SetMaxOpenConns(1)
	requireError(t, a.db.Create(&Order{}).Error, nil, `"seq1"`, "waiting for a connection", "WithClaimPool")
	require.Zero(t, a.count(&Order{}))
}

func TestUnknownSequenceInsertsNothing(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		require.NoError(t, a.db.AutoMigrate(&Order{}))
		requireError(t, a.db.Create(&Order{}).Error, seqplugin.ErrNotFound, `"seq1"`, "Setup")
		a.define()
		requireError(t, a.db.Create(&Order{}).Error, seqplugin.ErrNotFound, `"seq1"`, "Define")
		require.Zero(t, a.count(&Order{}))
		require.Zero(t, a.count(&seqplugin.Sequence{}))

		a.create(&seqplugin.Sequence{Name: "seq1"})
		a.create(&Order{})
	})
}

func TestPluginRefusesCallsUntilItIsUsed(t *testing.T) {
	seq, ctx := seqplugin.New(), t.Context()
	defer seq.Close()
	handle := seq.Counter("early")
	for range 3 {
		_, err := handle.Next(ctx)
		requireError(t, err, nil, `"early"`, "db.Use")
	}
	_, err := seq.NextString(ctx, "early")
	requireError(t, err, nil, "db.Use")
	_, err = seq.List(ctx)
	requireError(t, err, nil, "db.Use")
	requireError(t, seq.Setup(ctx), nil, "db.Use")
	requireError(t, seq.Advance(ctx, "early", 1), nil, "db.Use")
	requireError(t, seq.Define(ctx, seqplugin.Sequence{Name: "early"}), nil, "db.Use")

	require.NoError(t, openGORM(t, sqliteFile(t), &gorm.Config{}).Use(seq))
	require.NoError(t, seq.Setup(ctx))
	require.NoError(t, seq.Define(ctx, seqplugin.Sequence{Name: "early"}))
	n, err := handle.Next(ctx)
	require.NoError(t, err)
	require.EqualValues(t, 1, n)
}

func TestUseReportsBadOptions(t *testing.T) {
	db := openGORM(t, sqliteFile(t), &gorm.Config{})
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
		requireError(t, db.Use(seqplugin.New(option)), nil, word)
		_, err := seqplugin.NewAllocator(nil, option)
		requireError(t, err, nil, word)
	}
	_, err := seqplugin.NewAllocator(nil)
	requireError(t, err, nil, "*sql.DB")
}

func TestUseRefusesOtherDialects(t *testing.T) {
	db, err := gorm.Open(tests.DummyDialector{})
	require.NoError(t, err)
	requireError(t, db.Use(seqplugin.New()), nil, "dummy", "MySQL")
}

func TestCloseEndsEveryCallAndLeavesTheAppsPoolOpen(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Order{}).create(&Order{})
		handle := a.seq.Counter("seq1")
		require.NoError(t, a.seq.Close())
		require.NoError(t, a.seq.Close())

		_, err := handle.Next(t.Context())
		requireError(t, err, seqplugin.ErrClosed, `"seq1"`)
		_, err = a.seq.Next(t.Context(), "other")
		requireError(t, err, seqplugin.ErrClosed, `"other"`)
		requireError(t, a.db.Create(&Order{}).Error, seqplugin.ErrClosed)
		requireError(t, a.seq.Setup(t.Context()), seqplugin.ErrClosed)
		require.EqualValues(t, 1, a.count(&Order{}))
	})
}
