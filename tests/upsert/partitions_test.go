package upsert

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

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

func TestBatchIsReadBackWithoutWaitingForAnotherPartition(t *testing.T) {
	type Bin struct {
		ID                  int64 `seq:"bin_id"`
		Depot, Aisle, Shelf int64
	}
	a := apptest.On(t, testdb.NewOnly(t, testdb.Postgres, "locks on partitions")).Define(seqplugin.Sequence{Name: "bin_id"})
	a.Exec("CREATE TABLE bins (id bigint, depot bigint, aisle bigint, shelf bigint, UNIQUE (depot, aisle, shelf)) PARTITION BY LIST (depot)")
	a.Exec("CREATE TABLE northern PARTITION OF bins FOR VALUES IN (1)")
	a.Exec("CREATE TABLE southern PARTITION OF bins FOR VALUES IN (2)")
	bins := func() []Bin { return []Bin{{Depot: 1, Aisle: 1, Shelf: 1}, {Depot: 1, Aisle: 2, Shelf: 2}} }
	stored := bins()
	require.NoError(t, a.DB.Clauses(apptest.DoNothing).Create(stored).Error)
	a.Hold("TRUNCATE southern")

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	again := bins()
	for _, db := range []*gorm.DB{a.WithoutPlugin(), a.DB} {
		require.NoError(t, db.WithContext(ctx).Clauses(apptest.DoNothing).Create(again).Error)
	}
	require.Equal(t, stored, again)
}
