package engines

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

// requireEveryCallWorks runs each kind of statement that the plugin has on a.
// It makes and reads the tables through direct, whose settings are ordinary.
func requireEveryCallWorks(t *testing.T, direct, a *apptest.App) {
	t.Helper()
	ctx := t.Context()
	require.NoError(t, direct.DB.AutoMigrate(&models.AutoItem{}, &models.Binder{}, &models.Docket{}))
	models.SeedItems(direct, models.Item{ID: 999, No: "N40", Email: apptest.Ptr("a")},
		models.Item{ID: 1000, No: "N41", Email: apptest.Ptr("b")})
	require.NoError(t, a.Seq.Setup(ctx, &models.AutoItem{}, &models.Docket{}))

	batch := []models.AutoItem{{Email: apptest.Ptr("new")}, {Email: apptest.Ptr("a")}, {Email: apptest.Ptr("b")}}
	require.NoError(t, a.DB.Clauses(apptest.UpdateAllByEmail).Create(&batch).Error)
	models.RequireItems(direct, batch, models.Item{ID: 1001, No: "N42", Email: apptest.Ptr("new")},
		models.Item{ID: 999, No: "N40", Email: apptest.Ptr("a")}, models.Item{ID: 1000, No: "N41", Email: apptest.Ptr("b")})

	type Unkeyed struct {
		No string `seq:"unkeyed,format=U{seq}"`
	}
	direct.Exec("CREATE TABLE unkeyeds (no varchar(8))")
	direct.Exec("INSERT INTO unkeyeds VALUES ('U1'), ('U2')")
	require.NoError(t, a.Seq.Setup(ctx, &Unkeyed{}))
	require.EqualValues(t, 2, direct.Row("unkeyed").Value)

	stored := models.DocketsOf(7, 8, 9)
	require.NoError(t, a.DB.Create(&stored).Error)
	require.NoError(t, a.DB.Save(&stored).Error)
	for name, number := range models.DocketPaths {
		require.NoError(t, number(a, a.DB, 7), name)
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return number(a, tx, 7) }), name)
	}
	models.RequireDockets(direct, 7, 1+2*int64(len(models.DocketPaths)))
	requireCallsByNameWork(t, a.Seq)
}

// namedCalls is what a plugin and an allocator share.
type namedCalls interface {
	CreateTable(context.Context) error
	Define(context.Context, ...seqplugin.Sequence) error
	Next(context.Context, string) (int64, error)
	Advance(context.Context, string, int64) error
	Extend(context.Context, string, int64) error
	List(context.Context) ([]seqplugin.Sequence, error)
}

func requireCallsByNameWork(t *testing.T, seq namedCalls) {
	t.Helper()
	const name = `it's "a", \{b}?`
	ctx, derived := t.Context(), seqplugin.RowName(name, "7", "")
	requireNext := func(name string, want int64) {
		t.Helper()
		got, err := seq.Next(ctx, name)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	require.NoError(t, seq.CreateTable(ctx))
	require.NoError(t, seq.Define(ctx, seqplugin.Sequence{Name: name, Code: "c", Max: 3, Step: 1}))
	for _, want := range []int64{1, 2, 3, 1, 2} {
		requireNext(name, want)
	}
	requireNext(derived, 1)
	require.NoError(t, seq.Extend(ctx, name, 100))
	require.NoError(t, seq.Advance(ctx, derived, 50))
	requireNext(derived, 51)
	_, err := seq.Next(ctx, "missing")
	apptest.RequireError(t, err, seqplugin.ErrNotFound)

	rows, err := seq.List(ctx)
	require.NoError(t, err)
	require.Subset(t, rows, []seqplugin.Sequence{
		{Name: name, Code: "c", Value: 2, Max: 100, Step: 1}, {Name: derived, Code: "c", Value: 51, Max: 100, Step: 1},
	})
}
