package adoption

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestFirstSyncStandsOrFallsWithItsTransaction(t *testing.T) {
	for _, outcome := range []error{nil, apptest.ErrRollBack} {
		t.Run(fmt.Sprint(outcome), func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				a.Holding(models.OldInvoices(1, 2026, 1), models.OldInvoices(2, 2026, 1)).LimitToOneConnection()
				require.Equal(t, outcome, a.DB.Transaction(func(tx *gorm.DB) error {
					require.NoError(t, tx.Exec("INSERT INTO old_invoices (tenant_id, no) VALUES (1, 'INV-2026-00002')").Error)
					require.NoError(t, a.Seq.Sync(tx, &models.OldInvoice{}))
					require.Equal(t, "INV-2026-00003", a.PeekAt(tx, &models.OldInvoice{TenantID: 1}, "No"))
					invoices := []models.OldInvoice{{TenantID: 1}, {TenantID: 3}}
					require.NoError(t, tx.Create(invoices).Error)
					require.Equal(t, "INV-2026-00003 INV-2026-00001", invoices[0].No+" "+invoices[1].No)
					apptest.RequireAllOK(t, a.Audit(tx, &models.OldInvoice{}))
					return outcome
				}))

				next := "INV-2026-00004"
				if outcome != nil {
					next = "INV-2026-00002"
					apptest.RequireError(t, a.DB.Create(&models.OldInvoice{TenantID: 1}).Error, seqplugin.ErrNotFound, "Setup")
					require.NoError(t, a.Seq.Setup(t.Context(), &models.OldInvoice{}))
				}
				require.Equal(t, next, models.CreateOldInvoice(a, 1))
				require.Equal(t, "INV-2026-00002", models.CreateOldInvoice(a, 2))
				apptest.RequireAllOK(t, a.Audit(a.DB, &models.OldInvoice{}))
			})
		})
	}
}

func TestFirstUseBehindItsOwnLockAsksForSetup(t *testing.T) {
	a := apptest.OnServer(t, seqplugin.WithTimeout(time.Second)).Holding([]models.Member{{ID: 40}})
	a.AnotherProcess().Define()
	err := a.DB.Connection(func(conn *gorm.DB) error {
		conn = conn.Session(&gorm.Session{NewDB: true, SkipDefaultTransaction: true})
		if a.OnPostgres() {
			return conn.Transaction(func(tx *gorm.DB) error {
				require.NoError(t, tx.Exec("TRUNCATE members").Error)
				return tx.Create(&models.Member{}).Error
			}, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
		}
		require.NoError(t, conn.Exec("LOCK TABLES members WRITE, t_sequence READ").Error)
		defer conn.Exec("UNLOCK TABLES")
		return conn.Create(&models.Member{}).Error
	})
	apptest.RequireError(t, err, context.DeadlineExceeded, "Member.ID", "TRUNCATE", "call Setup before")
}

func TestFirstUseInATransactionOlderThanATableAsksForSetup(t *testing.T) {
	type Counted struct {
		ID int64
		N  int64 `seq:"n,pertable,gapless"`
	}
	a := apptest.On(t, testdb.NewOnly(t, testdb.MySQL, "error 1412")).Holding([]models.Member{{ID: 40}}, []Counted{{}})
	inOldTransaction := func(meanwhile string, record any) error {
		return a.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Find(&[]Counted{}).Error, "this fixes the snapshot")
			a.Server.Exec(meanwhile)
			return tx.Create(record).Error
		})
	}
	apptest.RequireError(t, inOldTransaction("DO 0", &Counted{}), nil, "1412", "call Setup")
	if !a.Server.MySQL57 { // which lets the transaction read the emptied table
		apptest.RequireError(t, inOldTransaction("TRUNCATE members", &models.Member{}), nil, "1412", "call Setup")
	}
}

// withRights returns an app whose user has only these grants.
func withRights(t *testing.T, admin *apptest.App, grants ...string) *apptest.App {
	server := admin.Server
	dsn := apptest.DSNWithoutDDL(t, server)
	server.Exec("REVOKE ALL ON " + admin.Pick(apptest.PerEngine{MySQL: server.Name + ".*", Postgres: "ALL TABLES IN SCHEMA public"}) +
		" FROM " + server.Name)
	for _, grant := range grants {
		server.Exec("GRANT " + grant + " TO " + server.Name)
	}
	return apptest.Via(t, server, dsn)
}

func TestUserWhoMayNotReadTheRecordsIsToldWhatToGrant(t *testing.T) {
	for _, grant := range []string{"INSERT ON members", "INSERT, SELECT (name) ON members", "INSERT (name), SELECT (name) ON members"} {
		t.Run(grant, func(t *testing.T) {
			admin := apptest.OnServer(t).Define().Holding([]models.Member{{ID: 40}})
			a := withRights(t, admin, "SELECT, INSERT, UPDATE ON t_sequence", grant)
			apptest.RequireError(t, a.Seq.Setup(t.Context(), &models.Member{}), nil, "members", "grant the database user SELECT")
			apptest.RequireError(t, a.DB.Create(&models.Member{}).Error, nil, "members", "grant the database user")
			apptest.RequireError(t, a.Seq.Sync(a.DB, &models.Member{}), nil, "members", "grant the database user SELECT")
			require.Empty(t, admin.Counters())

			require.NoError(t, admin.Seq.Setup(t.Context(), &models.Member{}))
			require.NoError(t, a.Seq.Setup(t.Context(), &models.Member{}), "a row that exists needs no read")
		})
	}
}

func TestUserWhoMayNotCreateTheSequenceTableIsToldWhoCan(t *testing.T) {
	admin := apptest.OnServer(t).Migrate(&models.Member{})
	admin.Server.Exec("DROP TABLE t_sequence")
	a := apptest.Via(t, admin.Server, apptest.DSNWithoutDDL(t, admin.Server))
	apptest.RequireError(t, a.Seq.Setup(t.Context(), &models.Member{}), nil, "call CreateTable once as a user who may")
}

func TestUserWhoMayNotUpdateTheSequenceTableIsToldWhatToGrant(t *testing.T) {
	admin := apptest.OnServer(t).Migrate(&models.Member{}).Define(seqplugin.Sequence{Name: "ready", Step: 1})
	require.Empty(t, admin.Warnings.All())
	require.NoError(t, admin.NextErr("ready"))

	a := withRights(t, admin, "SELECT, INSERT ON t_sequence", "SELECT, INSERT ON members")
	require.NoError(t, a.Seq.Setup(t.Context(), &models.Member{}))
	apptest.RequireError(t, a.NextErr("ready"), nil, "grant the database user SELECT, INSERT and UPDATE")
}
