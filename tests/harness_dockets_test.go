package tests

import (
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// Docket has a cached key and a gapless number for each tenant.
type Docket struct {
	ID       int64 `seq:"docket_id"`
	TenantID int64
	No       int64   `seq:"docket,scope=TenantID,gapless"`
	Ref      *string `gorm:"size:32;unique"`
	BinderID *int64
	Note     string
}

// draftDocket is a Docket that Assign numbers.
type draftDocket struct {
	ID       int64 `seq:"docket_id"`
	TenantID int64
	No       int64 `seq:"docket,scope=TenantID,gapless,manual"`
}

func (draftDocket) TableName() string { return "dockets" }

type Binder struct {
	ID      int64
	Name    string
	Dockets []Docket
}

func (a *app) withDockets() *app { return a.migrate(&Binder{}, &Docket{}) }

func docketRow(tenant int64) string { return seqplugin.RowName("docket", fmt.Sprint(tenant), "") }

// numberDocket stores one docket with the tenant's next number.
type numberDocket func(a *app, db *gorm.DB, tenant int64) error

var docketPaths = map[string]numberDocket{
	"Create": func(_ *app, db *gorm.DB, tenant int64) error { return db.Create(&Docket{TenantID: tenant}).Error },
	"Save":   func(_ *app, db *gorm.DB, tenant int64) error { return db.Save([]Docket{{TenantID: tenant}}).Error },
	"map": func(_ *app, db *gorm.DB, tenant int64) error {
		return db.Model(&Docket{}).Create(entries{"TenantID": tenant}).Error
	},
	"association": func(_ *app, db *gorm.DB, tenant int64) error {
		return db.Create(&Binder{Dockets: []Docket{{TenantID: tenant}}}).Error
	},
	"Assign": func(a *app, db *gorm.DB, tenant int64) error {
		draft := draftDocket{TenantID: tenant}
		if err := db.Create(&draft).Error; err != nil {
			return err
		}
		return a.seq.Assign(db, &draft)
	},
}

// onEachDocketPath runs test, in parallel, for each way to take a gapless number.
func onEachDocketPath(t *testing.T, test func(*testing.T, numberDocket)) {
	for name, number := range docketPaths {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, number)
		})
	}
}

// requireDockets checks that a tenant's numbers are exactly 1..n, and its row says n.
func (a *app) requireDockets(tenant, n int64) {
	a.t.Helper()
	var numbers []int64
	require.NoError(a.t, a.db.Model(&Docket{}).Where("tenant_id = ? AND no > 0", tenant).Order("no").Pluck("no", &numbers).Error)
	require.Equal(a.t, fmt.Sprint(span(1, n)), fmt.Sprint(numbers), "tenant %d", tenant)
	var row seqplugin.Sequence
	require.NoError(a.t, a.db.Find(&row, "name = ?", docketRow(tenant)).Error)
	require.Equal(a.t, n, row.Value, "the row of tenant %d", tenant)
}

func docketsOf(tenants ...int64) []Docket {
	dockets := make([]Docket, len(tenants))
	for i, tenant := range tenants {
		dockets[i].TenantID = tenant
	}
	return dockets
}

// viaRelay returns another process of the app, whose connections pass through a relay.
func (a *app) viaRelay(params ...string) (*app, *relay.Relay) {
	link := relay.Start(a.t, a.server.Addr)
	return appVia(a.t, a.server, a.server.DSNVia(link.Addr(), params...)), link
}

// withoutPlugin returns plain GORM on the app's database.
func (a *app) withoutPlugin() *gorm.DB { return openGORM(a.t, a.db.Dialector, &gorm.Config{}) }

// hold runs a statement in a transaction that stays open, with its locks.
func (a *app) hold(statement string, args ...any) *sql.Tx {
	a.t.Helper()
	tx, err := a.server.SQL.Begin()
	require.NoError(a.t, err)
	a.t.Cleanup(func() { _ = tx.Rollback() })
	_, err = tx.Exec(a.server.Engine.Bind(statement), args...)
	require.NoError(a.t, err)
	return tx
}

// running counts the statements that the server is running on the app's database.
func (a *app) running() int64 {
	return a.server.Int(a.pick(perEngine{
		mysql: `SELECT COUNT(*) FROM information_schema.PROCESSLIST
			WHERE db = DATABASE() AND command IN ('Query', 'Execute') AND id <> CONNECTION_ID()`,
		postgres: `SELECT COUNT(*) FROM pg_stat_activity
			WHERE datname = current_database() AND state = 'active' AND backend_type = 'client backend' AND pid <> pg_backend_pid()`,
	}))
}

// requireNothingWaits allows far less than the 50 seconds for which MySQL waits for a lock.
func (a *app) requireNothingWaits() {
	a.t.Helper()
	require.Eventually(a.t, func() bool { return a.running() == 0 }, 5*time.Second, 20*time.Millisecond, "a statement still waits on the server")
}

// mariaDB returns an empty database, or skips the test on any other server.
func mariaDB(t *testing.T, why string) *testdb.Database {
	t.Helper()
	server := testdb.NewOnly(t, testdb.MySQL, why)
	if !server.MariaDB {
		t.Skip("only on MariaDB: " + why)
	}
	return server
}

// repeatedly runs do for some rounds on each of four goroutines.
func repeatedly(t *testing.T, rounds int, do func(worker, round int) error) {
	t.Helper()
	together(t, 4, func(worker int) error {
		for round := range rounds {
			if err := do(worker, round); err != nil {
				return err
			}
		}
		return nil
	})
}
