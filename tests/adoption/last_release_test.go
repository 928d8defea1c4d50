package adoption

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/release"
)

func TestLastReleaseSharesItsCountersWithThisOne(t *testing.T) {
	const idTag, noTag = "id,pertable", "no,format=N-{seq:3},scope=TenantID,gapless"
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&release.Record{}))
		old := release.Start(t, release.Config{DSN: a.DSN(), IDTag: idTag, NoTag: noTag})
		require.NoError(t, old.Setup())

		var ids []int64
		var numbers []string
		for range 2 {
			theirs, err := old.Create(release.Record{TenantID: 7})
			require.NoError(t, err)
			ours := release.Record{TenantID: 7}
			a.Create(&ours)
			ids = append(ids, theirs.ID, ours.ID)
			numbers = append(numbers, theirs.No, ours.No)
		}
		require.Equal(t, []string{"N-001", "N-002", "N-003", "N-004"}, numbers)
		drawn, err := old.NextN("records.id", 3)
		require.NoError(t, err)
		apptest.RequireDistinct(t, append(ids, drawn...))

		require.NoError(t, old.Sync())
		reports, err := old.Audit()
		require.NoError(t, err)
		apptest.RequireAllOK(t, reports)
		rows, err := old.List()
		require.NoError(t, err)
		require.Contains(t, rows, a.Row(seqplugin.RowName("no", "7", "")))
	}, seqplugin.WithTag(release.Record{}, "ID", idTag), seqplugin.WithTag(release.Record{}, "No", noTag))
}
