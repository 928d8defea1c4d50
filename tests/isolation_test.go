package tests

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// besidePlainGORM runs a load without the plugin and then with it, each on a
// table of items of its own.
func besidePlainGORM(t *testing.T, open func(*testing.T) *app, load func(t *testing.T, a *app, db *gorm.DB)) {
	t.Run("plain GORM", func(t *testing.T) {
		a := withItems[autoItem](open(t))
		load(t, a, a.withoutPlugin().Omit("No").Session(&gorm.Session{}))
	})
	t.Run("plugin", func(t *testing.T) {
		a := withItems[autoItem](open(t))
		load(t, a, a.db)
	})
}

func skipOnMySQL57(t *testing.T, a *app) {
	if a.server.MySQL57 {
		t.Skip("concurrent upserts deadlock on MySQL 5.7 in plain GORM too")
	}
}

// strictServers open an app whose every connection has a strict isolation.
var strictServers = map[string]func(*testing.T) *app{
	"serializable": func(t *testing.T) *app {
		server := testdb.New(t)
		return appVia(t, server, server.DSN(serializable(server)))
	},
	"snapshot": func(t *testing.T) *app {
		server := testdb.New(t)
		return appVia(t, server, server.DSN(snapshotIsolation(t, server)))
	},
	"serializable snapshot": func(t *testing.T) *app {
		server := mariaDB(t, "it has innodb_snapshot_isolation")
		return appVia(t, server, server.DSN(serializable(server), snapshotIsolation(t, server)))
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
	besidePlainGORM(t, func(t *testing.T) *app { return serverApp(t) }, func(t *testing.T, a *app, db *gorm.DB) {
		a.seed(item{ID: 1, No: "a", Email: ptr("a")})
		skipOnMySQL57(t, a)
		for _, skip := range []clause.Expression{a.insertIgnore(), doNothing} {
			repeatedly(t, 25, func(int, int) error {
				// With several records in a statement, MySQL lets plain GORM deadlock too.
				return db.Clauses(skip).Create(&autoItem{Email: ptr("a")}).Error
			})
		}
		require.Len(t, a.items(), 1)
	})
}

func TestUpsertsOfDistinctKeysNeverConflict(t *testing.T) {
	for name, open := range strictServers {
		t.Run(name, func(t *testing.T) {
			besidePlainGORM(t, open, func(t *testing.T, a *app, db *gorm.DB) {
				skipOnMySQL57(t, a)
				for _, conflict := range []clause.OnConflict{updateAllByEmail, doNothing} {
					repeatedly(t, 25, func(worker, round int) error {
						return db.Clauses(conflict).Create(&autoItem{Email: ptr(fmt.Sprint(conflict.DoNothing, round, "-", worker))}).Error
					})
				}
				require.Len(t, a.items(), 200)
			})
		})
	}
}

func TestUpsertsOfOneKeyNeverConflictOnMariaDBsSnapshots(t *testing.T) {
	mariaDB(t, "plain GORM conflicts on PostgreSQL, and MySQL has no snapshot isolation")
	besidePlainGORM(t, strictServers["snapshot"], func(t *testing.T, a *app, db *gorm.DB) {
		a.seed(item{ID: 1, No: "a", Email: ptr("same")})
		repeatedly(t, 25, func(worker, round int) error {
			return db.Clauses(updateAllByEmail).Create(&autoItem{Email: ptr("same"), Name: fmt.Sprint(worker, round)}).Error
		})
	})
}

func TestClaimsNeverConflictUnderStrictIsolation(t *testing.T) {
	for name, open := range strictServers {
		t.Run(name, func(t *testing.T) {
			first := open(t).define(seqplugin.Sequence{Name: "s", Step: 1})
			apps := []*app{first}
			for range 3 {
				apps = append(apps, newApp(t, first.db.Dialector, &gorm.Config{}))
			}
			numbers := make([]int64, 4*50)
			repeatedly(t, 50, func(worker, round int) (err error) {
				numbers[worker*50+round], err = apps[worker].seq.Next(t.Context(), "s")
				return err
			})
			requireDistinct(t, numbers)
			repeatedly(t, 10, func(worker, round int) error {
				return apps[worker].seq.Advance(t.Context(), seqplugin.RowName("s", fmt.Sprint(round), ""), int64(worker+1))
			})
			repeatedly(t, 10, func(worker, round int) error {
				return apps[worker].seq.Define(t.Context(), seqplugin.Sequence{Name: fmt.Sprint("new", round)})
			})
		})
	}
}

func TestLoneWriterWithASnapshotTakesACountersFirstNumber(t *testing.T) {
	for name, open := range strictServers {
		t.Run(name, func(t *testing.T) {
			a, tenant := open(t).withDockets(), int64(0)
			for path, number := range docketPaths {
				tenant++
				require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
					require.NoError(t, tx.Find(&[]Binder{}).Error)
					return number(a, tx, tenant)
				}), path)
				a.requireDockets(tenant, 1)
			}
		})
	}
}

func TestBareGaplessCreatesNeverConflictOnMariaDBsSnapshots(t *testing.T) {
	mariaDB(t, "PostgreSQL takes its snapshot before it waits, and MySQL has no snapshot isolation")
	a := strictServers["snapshot"](t).withDockets()
	for _, path := range []string{"Create", "Save", "Assign"} {
		repeatedly(t, 10, func(_, round int) error { return docketPaths[path](a, a.db, int64(1+round/5)) })
	}
	a.requireDockets(1, 60)
}

func TestCounterNewerThanTheSnapshot(t *testing.T) {
	a := strictServers["snapshot"](t).withDockets()
	a.create(&Docket{TenantID: 7})
	afterARival := func(number numberDocket, opts ...*sql.TxOptions) error {
		return a.db.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Find(&[]Binder{}).Error)
			a.create(&Docket{TenantID: 7})
			return number(a, tx, 7)
		}, opts...)
	}
	for _, number := range docketPaths {
		if err := afterARival(number); a.onPostgres() { // which cannot look past a snapshot
			requireError(t, err, nil, "40001", "whole transaction")
			a.create(&Docket{TenantID: 7})
		} else {
			require.NoError(t, err)
		}
		require.NoError(t, afterARival(number, &sql.TxOptions{Isolation: sql.LevelReadCommitted}))
	}
	a.requireDockets(7, 1+4*int64(len(docketPaths)))
}

func TestSQLiteWritersSaveStoredGaplessRecordsAtOnce(t *testing.T) {
	a := sqliteApp(t).withDockets()
	stored := docketsOf(7, 7, 8)
	a.create(&stored)
	for _, db := range []*gorm.DB{a.withoutPlugin(), a.db} {
		repeatedly(t, 25, func(int, int) error { return db.Save(append([]Docket{}, stored...)).Error })
	}
	a.requireDockets(7, 2)

	for _, number := range docketPaths {
		repeatedly(t, 5, func(int, int) error { return number(a, a.db, 9) })
	}
	a.requireDockets(9, 20*int64(len(docketPaths)))
}

func TestPeekAtANewCounterDoesNotBlockItsOwnTransaction(t *testing.T) {
	a := strictServers["serializable"](t).migrate(&Invoice{})
	require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
		invoice := Invoice{TenantID: 7}
		next, err := a.seq.Peek(tx, &invoice, "No")
		require.NoError(t, err)
		require.NoError(t, tx.Create(&invoice).Error)
		require.Equal(t, next, invoice.No)
		return nil
	}))
}
