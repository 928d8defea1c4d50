package engines

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestANewProcessBehindAFullPoolerFailsNoCreate(t *testing.T) {
	type Parcel struct {
		ID       int64 `gorm:"primaryKey"`
		TenantID int64
		No       int64
	}
	const defaultPoolSize, goroutines, rounds = 20, 60, 3
	server := testdb.NewOnly(t, testdb.Postgres, "PgBouncer")
	dsn := server.DSNViaBouncer(defaultPoolSize)
	create := func(t *testing.T, db *gorm.DB) {
		apptest.Together(t, goroutines, func(i int) error {
			for range rounds {
				if err := db.Create(&Parcel{TenantID: int64(i%7 + 1)}).Error; err != nil {
					return err
				}
			}
			return nil
		})
	}
	plain := apptest.OpenGORM(t, testdb.Dialector(dsn), &gorm.Config{})
	require.NoError(t, plain.AutoMigrate(&Parcel{}))
	create(t, plain)

	for _, c := range []struct {
		name, field, tag string
		setUp            bool
	}{
		{"a first pertable key", "ID", "id,pertable", false},
		{"a key", "ID", "parcel_id", true},
		{"a key with no cache", "ID", "parcel_step,step=1", true},
		{"a gapless number", "No", "parcel_no,scope=TenantID,gapless", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			tag := seqplugin.WithTag(Parcel{}, c.field, c.tag)
			server.Exec("TRUNCATE parcels")
			if c.setUp {
				require.NoError(t, apptest.On(t, server, tag).Seq.Setup(t.Context(), &Parcel{}))
			}
			a := apptest.Via(t, server, dsn, tag)
			create(t, a.DB)
			require.EqualValues(t, goroutines*rounds, a.Count(&Parcel{}))
		})
	}
}
