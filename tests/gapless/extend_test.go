package gapless

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestCounterThatExtendMissedGrowsWithItsFormat(t *testing.T) {
	type Slip struct {
		ID     int64
		Tenant int64
		No     string `seq:"slip,format=S{seq:3},scope=Tenant,gapless"`
	}
	a := apptest.OnServer(t)
	if !a.OnPostgres() {
		t.Skip("rows are committed ahead of their first record")
	}
	tx := a.Define(seqplugin.Sequence{Name: "slip", Max: 9}).Migrate(&Slip{}).DB.Begin()
	defer tx.Rollback()
	require.NoError(t, tx.Create(slices.Repeat([]Slip{{Tenant: 1}}, 9)).Error)
	require.NoError(t, a.Seq.Extend(t.Context(), "slip", 999))
	require.NoError(t, tx.Commit().Error)

	slip := Slip{Tenant: 1}
	a.Create(&slip)
	require.Equal(t, "S010", slip.No)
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
