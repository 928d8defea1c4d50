package engines

import (
	"context"
	"errors"
	"testing"
	"time"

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

func TestAFirstGaplessCallNeedsNoSecondConnectionOfAPooler(t *testing.T) {
	type Receipt struct {
		ID       int64
		TenantID int64
		No       int64 `seq:"receipt,scope=TenantID,gapless"`
		Filed    int64 `seq:"filed,gapless,manual"`
	}
	server := testdb.NewOnly(t, testdb.Postgres, "PgBouncer")
	apptest.On(t, server).Migrate(&Receipt{}).Create(&Receipt{TenantID: 1})
	dsn := server.DSNViaBouncer(1)
	newProcess := func(t *testing.T) *apptest.App {
		claimPool, err := apptest.OpenGORM(t, testdb.Dialector(dsn), &gorm.Config{}).DB()
		require.NoError(t, err)
		return apptest.Via(t, server, dsn, seqplugin.WithClaimPool(claimPool))
	}
	for name, call := range map[string]func(*seqplugin.Plugin, *gorm.DB) error{
		"Create": func(_ *seqplugin.Plugin, db *gorm.DB) error { return db.Create(&Receipt{TenantID: 1}).Error },
		"Assign": func(seq *seqplugin.Plugin, db *gorm.DB) error {
			return errors.Join(db.Exec("UPDATE receipts SET filed = 0").Error, seq.Assign(db, &Receipt{ID: 1}, "Filed"))
		},
		"Peek": func(seq *seqplugin.Plugin, db *gorm.DB) error {
			return apptest.ErrorOf(seq.Peek(db, &Receipt{TenantID: 1}, "No"))
		},
		"SetNext": func(seq *seqplugin.Plugin, db *gorm.DB) error {
			return seq.SetNext(db, &Receipt{TenantID: 2}, "No", 500)
		},
	} {
		t.Run(name+" alone", func(t *testing.T) {
			a := newProcess(t)
			require.NoError(t, call(a.Seq, a.DB))
		})
		t.Run(name+" in the app's transaction, after Setup", func(t *testing.T) {
			a := newProcess(t)
			require.NoError(t, a.Seq.Setup(t.Context(), &Receipt{}))
			require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return call(a.Seq, tx) }))
		})
	}
}

func TestATakenKeyInAFullPoolerFailsSoon(t *testing.T) {
	type Login struct {
		ID   int64  `seq:"login_id"`
		Name string `gorm:"unique"`
	}
	server := testdb.NewOnly(t, testdb.Postgres, "PgBouncer")
	apptest.On(t, server).Migrate(&Login{})
	a := apptest.Via(t, server, server.DSNViaBouncer(1), seqplugin.WithTimeout(time.Hour))
	a.Create(&Login{Name: "ada"})

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	err := a.DB.WithContext(ctx).Transaction(func(tx *gorm.DB) error { return tx.Create(&Login{Name: "ada"}).Error })
	require.ErrorContains(t, err, "duplicate key")
	require.NoError(t, ctx.Err(), "it waited for the connection that it held")
}
