package tests

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

// OldInvoice is the model of a company that had invoices before it had the plugin.
type OldInvoice struct {
	ID        int64
	TenantID  int64
	No        string `gorm:"size:32" seq:"inv,format=INV-{yyyy}-{seq:5},reset=yearly,scope=TenantID,gapless"`
	DeletedAt gorm.DeletedAt
}

// oldInvoices returns one tenant's invoices of a year, with these numbers.
func oldInvoices(tenant int64, year int, numbers ...int64) (invoices []OldInvoice) {
	for _, n := range numbers {
		invoices = append(invoices, OldInvoice{TenantID: tenant, No: fmt.Sprintf("INV-%d-%05d", year, n)})
	}
	return invoices
}

// bare opens the app's database again, without the plugin.
func (a *app) bare() *gorm.DB {
	a.t.Helper()
	return openGORM(a.t, a.db.Dialector, &gorm.Config{})
}

// anotherProcess returns an app that shares only the database with a.
func (a *app) anotherProcess(opts ...seqplugin.Option) *app {
	a.t.Helper()
	other := newApp(a.t, a.db.Dialector, &gorm.Config{}, opts...)
	other.server = a.server
	return other
}

// holding migrates and stores each slice of records behind the plugin's back.
func (a *app) holding(slices ...any) *app {
	a.t.Helper()
	db := a.bare()
	for _, records := range slices {
		require.NoError(a.t, db.AutoMigrate(records))
		require.NoError(a.t, db.CreateInBatches(records, 500).Error)
	}
	return a
}

func (a *app) limitToOneConnection() *app {
	pool, err := a.db.DB()
	require.NoError(a.t, err)
	pool.SetMaxOpenConns(1)
	return a
}

// counters returns the value of each row of the sequence table, which may be missing.
func (a *app) counters() map[string]int64 {
	a.t.Helper()
	values := map[string]int64{}
	if !a.db.Migrator().HasTable(&seqplugin.Sequence{}) {
		return values
	}
	rows, err := a.seq.List(a.t.Context())
	require.NoError(a.t, err)
	for _, row := range rows {
		values[row.Name] = row.Value
	}
	return values
}

func (a *app) sync(models ...any) {
	a.t.Helper()
	require.NoError(a.t, a.seq.Sync(a.db, models...))
}

func (a *app) audit(db *gorm.DB, models ...any) []seqplugin.Report {
	a.t.Helper()
	reports, err := a.seq.Audit(db, models...)
	require.NoError(a.t, err)
	return reports
}

// auditOne is audit where one counter is expected.
func (a *app) auditOne(db *gorm.DB, models ...any) seqplugin.Report {
	a.t.Helper()
	reports := a.audit(db, models...)
	require.Len(a.t, reports, 1, "%+v", reports)
	return reports[0]
}

// createOldInvoice creates an invoice and returns its number.
func (a *app) createOldInvoice(tenant int64) string {
	a.t.Helper()
	invoice := OldInvoice{TenantID: tenant}
	a.create(&invoice)
	return invoice.No
}

func requireAllOK(t testing.TB, reports []seqplugin.Report) {
	t.Helper()
	require.NotEmpty(t, reports)
	for _, report := range reports {
		require.True(t, report.OK(), "%+v", report)
	}
}
