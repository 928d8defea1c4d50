package gapless

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestRoundTripsOfCallsInATransaction(t *testing.T) {
	a, link := models.WithDockets(apptest.OnServer(t)).ViaRelay()
	a.Create(&models.Docket{TenantID: 7})
	require.NoError(t, a.Seq.Define(t.Context(), seqplugin.Sequence{Name: "bare"}))
	next := int64(100)
	for _, c := range []struct {
		name            string
		mysql, postgres int
		call            func(tx *gorm.DB) error
	}{
		{"Peek", 2, 1, func(tx *gorm.DB) error { _, err := a.Seq.Peek(tx, &models.Docket{TenantID: 7}, "No"); return err }},
		{"NextGapless", 5, 3, func(tx *gorm.DB) error { _, err := a.Seq.NextGapless(tx, "bare"); return err }},
		{"SetNext", 8, 7, func(tx *gorm.DB) error { next += 2; return a.Seq.SetNext(tx, &models.Docket{TenantID: 7}, "No", next) }},
	} {
		budget := c.mysql
		if a.OnPostgres() {
			budget = c.postgres
		}
		const beginAndCommit = 2
		trips := fewestTrips(t, link, func() *gorm.DB { return &gorm.DB{Error: a.DB.Transaction(c.call)} })
		require.LessOrEqual(t, trips, budget+beginAndCommit, c.name)
	}
}

func TestNextGaplessLeavesTheAppsSavepointsAlone(t *testing.T) {
	a := models.WithDockets(apptest.OnServer(t))
	require.NoError(t, a.Seq.Define(t.Context(), seqplugin.Sequence{Name: "bare"}))
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		requireNext := func(want int64) {
			got, err := a.Seq.NextGapless(tx, "bare")
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
		requireNext(1)
		require.NoError(t, tx.SavePoint("apps").Error)
		requireNext(2)
		requireNext(3)
		require.NoError(t, tx.Exec("ROLLBACK TO SAVEPOINT apps").Error)
		requireNext(2)
		return nil
	}))
}
