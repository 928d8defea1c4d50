package upsert

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// Under DoNothing, GORM counts each record that has a value in a returned field, such as a key of the app's own.
func TestMiscountedBatchThatSkipsARivalsRecordWithTheSameNumberLeavesNoGap(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Slip{})
		const rival = "INSERT INTO slips (id, branch, no, ref, visits) VALUES (900, 'x', 1, 'a', 0)"
		commitRival := sync.OnceFunc(func() { a.Exec(rival) })
		create := a.DB.Callback().Create()
		insert := create.Get("gorm:create")
		require.NoError(t, create.Replace("gorm:create", func(db *gorm.DB) {
			if a.Server != nil {
				commitRival()
			} else { // SQLite has one writer, so the record joins each run, as one of a trigger would
				require.NoError(t, db.Session(&gorm.Session{NewDB: true}).Exec(rival).Error)
			}
			insert(db)
		}))

		batch := []Slip{{ID: 500, Branch: "y", Ref: "a"}, {ID: 501, Branch: "y", Ref: "b"}}
		require.NoError(t, a.DB.Clauses(apptest.DoNothing).Create(&batch).Error)
		require.EqualValues(t, 1, a.Row("slip:s=y").Value)
		require.Equal(t, []Slip{{ID: 900, Branch: "y", No: 1, Ref: "a"}, {ID: 501, Branch: "y", No: 1, Ref: "b"}}, batch)
		require.NoError(t, a.DB.Take(&Slip{}, batch[1]).Error)
	})
}

func TestNewRecordsThatNoKeyFindsGetTheServersKeysBesideSkippedOnes(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		if a.DB.Name() == "mysql" {
			t.Skip("GORM works the keys out from the insert id")
		}
		stored := []Membership{{Club: "x", Email: apptest.Ptr("a")}, {Club: "x", Email: apptest.Ptr("b")}}
		a.Migrate(&Membership{}).Create(&stored)

		batch := []Membership{stored[0], {Club: "x"}, {Club: "x", Email: stored[1].Email}, {Club: "x"}, {Club: "x", Email: apptest.Ptr("c")}}
		result := a.DB.Clauses(apptest.DoNothing).Create(&batch)
		require.NoError(t, result.Error)
		require.EqualValues(t, 3, result.RowsAffected)
		require.NoError(t, a.DB.Order("no").Find(&stored).Error)
		require.Equal(t, []Membership{stored[0], stored[2], stored[1], stored[3], stored[4]}, batch)
	})
}

func TestSavingLoadedGaplessRecordsLocksThemInTheOrderOfTheBatch(t *testing.T) {
	for name, order := range map[string][]int{"rising": {0, 1}, "falling": {1, 0}} {
		t.Run(name, func(t *testing.T) {
			a := apptest.On(t, testdb.NewOnly(t, testdb.Postgres, "it locks records in the order in which they lie on disk"))
			slips := []Slip{{Branch: "x", Ref: "a"}, {Branch: "x", Ref: "b"}}
			a.Migrate(&Slip{}).Create(&slips)
			first, second := slips[order[0]], slips[order[1]]
			const visit = "UPDATE slips SET visits = visits + 1 WHERE id = $1"
			a.Server.Exec(visit, first.ID) // which moves it behind the second

			rival := a.Hold(fmt.Sprint("SELECT 1 FROM slips WHERE id = ", first.ID, " FOR UPDATE"))
			saved := make(chan error, 1)
			go func() { saved <- a.DB.Save([]Slip{first, second}).Error }()
			apptest.Eventually(t, "Save waits for the first record", func() bool {
				return a.Server.Int("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") > 0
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

func TestUpsertIntoAPartitionedTableWithASequenceThatIsBehindIsRegressed(t *testing.T) {
	type Parcel struct {
		ID    int64 `gorm:"primaryKey;autoIncrement:false" seq:"parcel_id"`
		Depot int64 `gorm:"primaryKey"`
		Ref   *string
	}
	byRef := clause.OnConflict{Columns: []clause.Column{{Name: "depot"}, {Name: "ref"}}, UpdateAll: true}
	for name, c := range map[string]struct {
		conflict clause.OnConflict
		ref      *string
	}{
		"it can hit nothing":       {apptest.DoNothing, nil},
		"it may hit another's key": {byRef, apptest.Ptr("new")},
	} {
		t.Run(name, func(t *testing.T) {
			a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "parcel_id"})
			const table = "CREATE TABLE parcels (id BIGINT, depot BIGINT, ref VARCHAR(8), PRIMARY KEY (id, depot), UNIQUE (depot, ref)) "
			if a.OnPostgres() {
				a.Exec(table + "PARTITION BY LIST (depot)")
				a.Exec("CREATE TABLE northern PARTITION OF parcels FOR VALUES IN (1) PARTITION BY HASH (depot)")
				a.Exec("CREATE TABLE northern_0 PARTITION OF northern FOR VALUES WITH (MODULUS 1, REMAINDER 0)")
			} else {
				a.Exec(table + "PARTITION BY HASH (depot) PARTITIONS 2")
			}
			a.Exec("INSERT INTO parcels VALUES (1, 1, 'imported')")

			err := a.DB.Clauses(c.conflict).Create(&Parcel{Depot: 1, Ref: c.ref}).Error
			require.ErrorIs(t, err, seqplugin.ErrRegressed)
			require.NotContains(t, err.Error(), "new to this process")
		})
	}
}
