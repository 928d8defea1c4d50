package engines

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// besidePlainGORM runs a load without the plugin and then with it, each on a
// table of items of its own.
func besidePlainGORM(t *testing.T, open func(*testing.T) *apptest.App, load func(t *testing.T, a *apptest.App, db *gorm.DB)) {
	t.Run("plain GORM", func(t *testing.T) {
		a := models.WithItems[models.AutoItem](open(t))
		load(t, a, a.WithoutPlugin().Omit("No").Session(&gorm.Session{}))
	})
	t.Run("plugin", func(t *testing.T) {
		a := models.WithItems[models.AutoItem](open(t))
		load(t, a, a.DB)
	})
}

// strictServers open an app whose every connection has a strict isolation.
var strictServers = map[string]func(*testing.T) *apptest.App{
	"serializable": func(t *testing.T) *apptest.App {
		server := testdb.New(t)
		return apptest.Via(t, server, server.DSN(serializable(server)))
	},
	"snapshot": func(t *testing.T) *apptest.App {
		server := testdb.New(t)
		return apptest.Via(t, server, server.DSN(snapshotIsolation(t, server)))
	},
	"serializable snapshot": func(t *testing.T) *apptest.App {
		server := apptest.MariaDB(t, "it has innodb_snapshot_isolation")
		return apptest.Via(t, server, server.DSN(serializable(server), snapshotIsolation(t, server)))
	},
}

func serializable(server *testdb.Database) string {
	switch {
	case server.Engine == testdb.Postgres:
		return "default_transaction_isolation=serializable"
	case server.MariaDB:
		return "tx_isolation='SERIALIZABLE'"
	}
	return "transaction_isolation='SERIALIZABLE'"
}

// snapshotIsolation makes a transaction fail if it writes what has changed since its snapshot.
func snapshotIsolation(t *testing.T, server *testdb.Database) string {
	if server.Engine == testdb.Postgres {
		return `default_transaction_isolation=repeatable read`
	}
	if !server.MariaDB {
		t.Skip("MySQL has no snapshot isolation")
	}
	return "innodb_snapshot_isolation=ON"
}

func TestSkippingStoredRecordsNeverDeadlocks(t *testing.T) {
	besidePlainGORM(t, func(t *testing.T) *apptest.App { return apptest.OnServer(t) }, func(t *testing.T, a *apptest.App, db *gorm.DB) {
		models.SeedItems(a, models.Item{ID: 1, No: "a", Email: apptest.Ptr("a")})
		apptest.SkipOnMySQL57(t, a)
		for _, skip := range []clause.Expression{a.InsertIgnore(), apptest.DoNothing} {
			apptest.Repeatedly(t, 25, func(int, int) error {
				// With several records in a statement, MySQL lets plain GORM deadlock too.
				return db.Clauses(skip).Create(&models.AutoItem{Email: apptest.Ptr("a")}).Error
			})
		}
		require.Len(t, models.StoredItems(a), 1)
	})
}

func TestUpsertsOfDistinctKeysNeverConflict(t *testing.T) {
	for name, open := range strictServers {
		t.Run(name, func(t *testing.T) {
			besidePlainGORM(t, open, func(t *testing.T, a *apptest.App, db *gorm.DB) {
				apptest.SkipOnMySQL57(t, a)
				for _, conflict := range []clause.OnConflict{apptest.UpdateAllByEmail, apptest.DoNothing} {
					apptest.Repeatedly(t, 25, func(worker, round int) error {
						return db.Clauses(conflict).Create(&models.AutoItem{Email: apptest.Ptr(fmt.Sprint(conflict.DoNothing, round, "-", worker))}).Error
					})
				}
				require.Len(t, models.StoredItems(a), 200)
			})
		})
	}
}

func TestUpsertsOfOneKeyNeverConflictOnMariaDBsSnapshots(t *testing.T) {
	apptest.MariaDB(t, "plain GORM conflicts on PostgreSQL, and MySQL has no snapshot isolation")
	besidePlainGORM(t, strictServers["snapshot"], func(t *testing.T, a *apptest.App, db *gorm.DB) {
		models.SeedItems(a, models.Item{ID: 1, No: "a", Email: apptest.Ptr("same")})
		apptest.Repeatedly(t, 25, func(worker, round int) error {
			return db.Clauses(apptest.UpdateAllByEmail).Create(&models.AutoItem{Email: apptest.Ptr("same"), Name: fmt.Sprint(worker, round)}).Error
		})
	})
}

func TestClaimsNeverConflictUnderStrictIsolation(t *testing.T) {
	for name, open := range strictServers {
		t.Run(name, func(t *testing.T) {
			first := open(t).Define(seqplugin.Sequence{Name: "s", Step: 1})
			apps := []*apptest.App{first}
			for range 3 {
				apps = append(apps, apptest.Open(t, first.DB.Dialector, &gorm.Config{}))
			}
			numbers := make([]int64, 4*50)
			apptest.Repeatedly(t, 50, func(worker, round int) (err error) {
				numbers[worker*50+round], err = apps[worker].Seq.Next(t.Context(), "s")
				return err
			})
			apptest.RequireDistinct(t, numbers)
			apptest.Repeatedly(t, 10, func(worker, round int) error {
				return apps[worker].Seq.Advance(t.Context(), seqplugin.RowName("s", fmt.Sprint(round), ""), int64(worker+1))
			})
			apptest.Repeatedly(t, 10, func(worker, round int) error {
				return apps[worker].Seq.Define(t.Context(), seqplugin.Sequence{Name: fmt.Sprint("new", round)})
			})
		})
	}
}

func TestLoneWriterWithASnapshotTakesACountersFirstNumber(t *testing.T) {
	for name, open := range strictServers {
		t.Run(name, func(t *testing.T) {
			a, tenant := models.WithDockets(open(t)), int64(0)
			for path, number := range models.DocketPaths {
				tenant++
				require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
					require.NoError(t, tx.Find(&[]models.Binder{}).Error)
					return number(a, tx, tenant)
				}), path)
				models.RequireDockets(a, tenant, 1)
			}
		})
	}
}

func TestBareGaplessCreatesNeverConflictOnMariaDBsSnapshots(t *testing.T) {
	apptest.MariaDB(t, "PostgreSQL takes its snapshot before it waits, and MySQL has no snapshot isolation")
	a := models.WithDockets(strictServers["snapshot"](t))
	for _, path := range []string{"Create", "Save", "Assign"} {
		apptest.Repeatedly(t, 10, func(_, round int) error { return models.DocketPaths[path](a, a.DB, int64(1+round/5)) })
	}
	models.RequireDockets(a, 1, 60)
}

func TestCounterNewerThanTheSnapshot(t *testing.T) {
	a := models.WithDockets(strictServers["snapshot"](t))
	a.Create(&models.Docket{TenantID: 7})
	afterARival := func(number models.NumberDocket, opts ...*sql.TxOptions) error {
		return a.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Find(&[]models.Binder{}).Error)
			a.Create(&models.Docket{TenantID: 7})
			return number(a, tx, 7)
		}, opts...)
	}
	for _, number := range models.DocketPaths {
		if err := afterARival(number); a.OnPostgres() { // which cannot look past a snapshot
			apptest.RequireError(t, err, nil, "40001", "whole transaction")
			a.Create(&models.Docket{TenantID: 7})
		} else {
			require.NoError(t, err)
		}
		require.NoError(t, afterARival(number, &sql.TxOptions{Isolation: sql.LevelReadCommitted}))
	}
	models.RequireDockets(a, 7, 1+4*int64(len(models.DocketPaths)))
}

func TestSQLiteWritersSaveStoredGaplessRecordsAtOnce(t *testing.T) {
	a := models.WithDockets(apptest.OnSQLite(t))
	stored := models.DocketsOf(7, 7, 8)
	a.Create(&stored)
	for _, db := range []*gorm.DB{a.WithoutPlugin(), a.DB} {
		apptest.Repeatedly(t, 25, func(int, int) error { return db.Save(append([]models.Docket{}, stored...)).Error })
	}
	models.RequireDockets(a, 7, 2)

	for _, number := range models.DocketPaths {
		apptest.Repeatedly(t, 5, func(int, int) error { return number(a, a.DB, 9) })
	}
	models.RequireDockets(a, 9, 20*int64(len(models.DocketPaths)))
}

func TestPeekAtANewCounterDoesNotBlockItsOwnTransaction(t *testing.T) {
	a := strictServers["serializable"](t).Migrate(&models.Invoice{})
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		invoice := models.Invoice{TenantID: 7}
		next, err := a.Seq.Peek(tx, &invoice, "No")
		require.NoError(t, err)
		require.NoError(t, tx.Create(&invoice).Error)
		require.Equal(t, next, invoice.No)
		return nil
	}))
}
