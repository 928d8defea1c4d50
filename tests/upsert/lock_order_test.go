package upsert

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestSavingLoadedGaplessRecordsLocksThemInTheOrderOfTheBatch(t *testing.T) {
	for name, order := range map[string][]int{"rising": {0, 1}, "falling": {1, 0}} {
		t.Run(name, func(t *testing.T) {
			a := apptest.On(t, testdb.NewOnly(t, testdb.Postgres, "it locks records in the order in which they lie on disk"))
			slips := []Slip{{Branch: "x", Ref: "a"}, {Branch: "x", Ref: "b"}}
			a.Migrate(&Slip{}).Create(&slips)
			first, second := slips[order[0]], slips[order[1]]
			a.Exec("UPDATE slips SET visits = visits + 1 WHERE id = ?", first.ID) // which moves it behind the second

			rival := a.Hold(fmt.Sprint("SELECT 1 FROM slips WHERE id = ", first.ID, " FOR UPDATE"))
			saved := make(chan error, 1)
			go func() { saved <- a.DB.Save([]Slip{first, second}).Error }()
			apptest.Eventually(t, "Save waits for the first record", func() bool {
				const waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
				return a.Server.Int(waiting) > 0
			})
			_, err := rival.Exec("SELECT 1 FROM slips WHERE id = $1 FOR UPDATE NOWAIT", second.ID)
			require.NoError(t, rival.Rollback())
			require.NoError(t, <-saved)
			require.NoError(t, err, "Save held the second record while it waited for the first")
		})
	}
}

func TestSavingOverlappingSlicesOfLoadedGaplessRecordsNeverDeadlocks(t *testing.T) {
	a := apptest.OnServer(t).Migrate(&Slip{})
	apptest.SkipOnMySQL57(t, a)
	slips := make([]Slip, 24)
	for i := range slips {
		slips[i] = Slip{Branch: "x", Ref: fmt.Sprint(i)}
	}
	a.Create(&slips)
	apptest.Repeatedly(t, 25, func(worker, round int) error {
		start := (5*worker + 7*round) % 12
		return a.DB.Save(slices.Clone(slips[start : start+12])).Error
	})
	require.EqualValues(t, len(slips), a.Row("slip:s=x").Value)
}
