package adoption

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/release"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
)

// This is a rolling deploy that turns the floor on, and its roll-back.
func TestFloorIsTurnedOnBesideTheLastReleaseOnItsRow(t *testing.T) {
	for row, tag := range map[string]string{"id": "id", "records.id": "id,pertable"} {
		t.Run(tag, func(t *testing.T) {
			a := apptest.OnServer(t, seqplugin.WithTag(release.Record{}, "ID", tag+",timefloor"), seqplugin.WithFixedStep())
			require.NoError(t, a.DB.AutoMigrate(&release.Record{}))
			old := release.Start(t, release.Config{DSN: a.DSN(), IDTag: tag, FixedStep: true})
			require.NoError(t, old.Setup())
			a.Exec("UPDATE t_sequence SET step = 5 WHERE name = ?", row)
			theirs := traffic.Start(t, func(context.Context) (int64, error) {
				record, err := old.Create(release.Record{})
				return record.ID, err
			})
			theirs.AwaitNumbers(t, 20)

			began := time.Now()
			require.NoError(t, a.Seq.Setup(t.Context(), &release.Record{}))
			ours := traffic.Start(t, func(ctx context.Context) (int64, error) {
				var record release.Record
				err := a.DB.WithContext(ctx).Create(&record).Error
				return record.ID, err
			})
			both := slices.Concat(theirs, ours)
			both.AwaitNumbers(t, 100)
			ours.Stop()
			theirs.AwaitNumbers(t, 40)
			theirs.Stop()

			both.RequireNoError(t)
			require.Zero(t, traffic.Repeats(both.Numbers()))
			traffic.RequireFloored(t, ours.Numbers(), began)
			require.EqualValues(t, 1, slices.Min(theirs.Numbers()))
			require.Greater(t, slices.Max(theirs.Numbers()), slices.Max(ours.Numbers()), "the last release goes on from the lifted row")
			reports, err := old.Audit()
			require.NoError(t, err)
			apptest.RequireAllOK(t, reports)
		})
	}
}
