package gapless

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestASecondExtendReachesARowThatWasUncommitted(t *testing.T) {
	a := apptest.OnServer(t)
	if !a.OnPostgres() {
		t.Skip("rows are committed ahead of their first record")
	}
	a.Define(seqplugin.Sequence{Name: "docket", Max: 99}, seqplugin.Sequence{Name: models.DocketRow(2), Max: 50})
	models.WithDockets(a)
	tx := a.DB.Begin()
	defer tx.Rollback()
	require.NoError(t, tx.Create(&models.Docket{TenantID: 1}).Error)
	require.NoError(t, a.Seq.Extend(t.Context(), "docket", 9999))
	require.NoError(t, tx.Commit().Error)

	require.NoError(t, a.Seq.Extend(t.Context(), "docket", 9999))
	require.EqualValues(t, 9999, a.Row(models.DocketRow(1)).Max)
	require.EqualValues(t, 50, a.Row(models.DocketRow(2)).Max, "a range of its own")
}

func TestExtendKeepsTheStartThatATenantHasSet(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		models.WithDockets(a.Define(seqplugin.Sequence{Name: "docket", Max: 99}))
		require.NoError(t, a.Seq.SetNext(a.DB, models.Docket{TenantID: 1}, "No", 99))
		require.NoError(t, a.Seq.Extend(t.Context(), "docket", 9999))
		dockets := models.DocketsOf(1, 1, 2)
		a.Create(dockets)
		require.Equal(t, []int64{99, 100, 1}, []int64{dockets[0].No, dockets[1].No, dockets[2].No})
	})
}
