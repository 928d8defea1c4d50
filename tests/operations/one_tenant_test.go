package operations

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

// addCounters defines the rows of the tenants from 1000 on, which have no records.
func addCounters(a *apptest.App, count int) {
	rows := make([]seqplugin.Sequence, count)
	for i := range rows {
		rows[i] = seqplugin.Sequence{Name: seqplugin.RowName("inv", fmt.Sprint(1000+i), "2026"), Value: 5}
	}
	require.NoError(a.T, a.WithoutPlugin().CreateInBatches(rows, 5000).Error)
}

func TestOneTenantCostsTheSameAmongManyCounters(t *testing.T) {
	admin := apptest.OnServer(t).Holding(models.OldInvoices(7, 2026, 1, 2, 3)).Migrate(&models.OldInvoice{})
	a, link := admin.ViaRelay()
	cost := func() (roundTrips int, bytes int64) {
		link.ForgetRequests()
		before := link.Received()
		tenant := a.DB.Where("tenant_id = 7").Session(&gorm.Session{})
		require.NoError(t, a.Seq.Sync(tenant, &models.OldInvoice{}))
		require.True(t, a.AuditOne(tenant, &models.OldInvoice{}).OK())
		return apptest.RoundTrips(link), link.Received() - before
	}
	tripsAlone, bytesAlone := cost() // with what a first call asks
	addCounters(admin, 50_000)
	trips, bytes := cost()
	t.Logf("%d round trips and %d bytes", trips, bytes)
	require.LessOrEqual(t, trips, tripsAlone)
	require.LessOrEqual(t, bytes, bytesAlone)
}

func TestAuditOfOneTenantFindsItsGapsAndNoFalseOnes(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding(models.OldInvoices(7, 2026, 1, 3, 4), models.OldInvoices(8, 2026, 1)).Migrate(&models.OldInvoice{})
		a.Exec("DELETE FROM old_invoices WHERE no LIKE '%4'")
		require.Equal(t, [][2]int64{{2, 2}, {4, 4}}, a.AuditOne(a.DB.Where("tenant_id = 7"), &models.OldInvoice{}).Missing)

		writer := a.AnotherProcess()
		require.NoError(t, a.DB.Callback().Query().After("gorm:query").Register("commit after each read", func(db *gorm.DB) {
			if !db.DryRun {
				models.CreateOldInvoice(writer, 8)
			}
		}))
		report := a.AuditOne(a.DB.Where("tenant_id = 8"), &models.OldInvoice{})
		require.True(t, report.OK(), "%+v", report)
	})
}

func TestOneTenantIsReadWithTheCodeOfItsOwnRow(t *testing.T) {
	type Coded struct {
		ID, TenantID int64
		No           string `gorm:"size:16" seq:"coded,format={code}-{seq:3},scope=TenantID"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Coded{}).Define(seqplugin.Sequence{Name: "coded:s=7", Code: "BLR"}).Holding([]Coded{{TenantID: 7, No: "BLR-012"}})
		require.NoError(t, a.Seq.Sync(a.DB.Where("tenant_id = 7"), &Coded{}))
		require.EqualValues(t, 12, a.Row("coded:s=7").Value)
	})
}

// This is the manual's recipe for old daily counters.
func TestConditionOnTheDateKeepsPrunedDaysOutOfSyncAndAudit(t *testing.T) {
	type Visit struct {
		ID  int64
		Day time.Time
		N   int64 `seq:"visit,reset=daily,date=Day,gapless"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Visit{}).Create([]Visit{{Day: apptest.Christmas.AddDate(0, 0, -90)}, {Day: apptest.Christmas}})
		a.Exec("DELETE FROM t_sequence WHERE name LIKE 'visit:p=%' AND name < 'visit:p=20261201'")
		kept := a.DB.Where("day >= ?", time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)).Session(&gorm.Session{})

		require.NoError(t, a.Seq.Sync(kept, &Visit{}))
		require.True(t, a.AuditOne(kept, &Visit{}).OK())
		require.Equal(t, map[string]int64{"visit": 0, "visit:p=20261225": 1}, a.Counters())
		require.False(t, a.Audit(a.DB, &Visit{})[0].OK(), "a record that is dated into that day would repeat a number")
	})
}
