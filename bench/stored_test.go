package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

const ledgerTenants = 100

// importInvoices stores invoices behind the plugin's back, numbered from 1 for each tenant.
func importInvoices(server *testdb.Database, db *gorm.DB, records, tenants int) {
	type number struct{ ID int64 }
	check(db.AutoMigrate(&number{}))
	check(db.Create(batchOf(records/tenants, func(i int) number { return number{int64(i + 1)} })).Error)
	server.Exec(fmt.Sprintf(`INSERT INTO gapless_invoices
		SELECT n.id * %d + t.id, t.id, CONCAT('INV-%d-', LPAD(CONCAT(n.id, ''), 8, '0'))
		FROM numbers n, numbers t WHERE t.id <= %[1]d ORDER BY 1`, tenants, time.Now().Year()))
}

// BenchmarkStored reads every record with Sync, with Audit and with plain FindInBatches.
func BenchmarkStored(b *testing.B) {
	for _, records := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(records), func(b *testing.B) {
			server := testdb.New(b)
			db, seq := openFor(b, server.DSN(), &gaplessInvoice{})
			importInvoices(server, db, records, ledgerTenants)
			plain := openPlain(b, server.DSN())

			b.Run("records", func(b *testing.B) {
				server.Exec("UPDATE t_sequence SET value = 0") // so that Sync has every counter to move
				var reports []seqplugin.Report
				sync, syncMB := measure(func() { check(seq.Sync(db, &gaplessInvoice{})) })
				read, readMB := measure(func() {
					check(plain.FindInBatches(&[]gaplessInvoice{}, 1000, func(*gorm.DB, int) error { return nil }).Error)
				})
				audit, auditMB := measure(func() {
					var err error
					reports, err = seq.Audit(db, &gaplessInvoice{})
					check(err)
				})
				require.Len(b, reports, ledgerTenants)
				for _, report := range reports {
					require.True(b, report.OK(), report.Row)
					require.EqualValues(b, records/ledgerTenants, report.Count)
				}

				hideTime(b)
				b.ReportMetric(float64(sync), "ns/op:Sync")
				b.ReportMetric(float64(audit), "ns/op:Audit")
				b.ReportMetric(float64(read), "ns/op:FindInBatches")
				b.ReportMetric(float64(read)/float64(sync), "speed:Sync/FindInBatches")
				b.ReportMetric(float64(read)/float64(audit), "speed:Audit/FindInBatches")
				b.ReportMetric(syncMB, "MB:Sync")
				b.ReportMetric(auditMB, "MB:Audit")
				b.ReportMetric(readMB, "MB:FindInBatches")
			})
		})
	}
}

// BenchmarkFirstSetup adopts stored invoices, beside the one grouped query that finds each counter's highest number.
func BenchmarkFirstSetup(b *testing.B) {
	const grouped = "SELECT tenant_id, SUBSTR(no, 5, 4), MAX(no) FROM gapless_invoices GROUP BY tenant_id, SUBSTR(no, 5, 4)"
	for _, records := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(records), func(b *testing.B) {
			server := testdb.New(b)
			plain := openPlain(b, server.DSN(), &gaplessInvoice{})
			importInvoices(server, plain, records, ledgerTenants)
			query := each(func() {
				var highest []map[string]any
				check(plain.Raw(grouped).Scan(&highest).Error)
				require.Len(b, highest, ledgerTenants)
			})
			query(1) // so that both find the table in memory

			var ours, theirs time.Duration
			for b.Loop() {
				_, seq := open(b, server.DSN())
				ours += each(func() { check(seq.Setup(ctx, &gaplessInvoice{})) }).time(1)
				theirs += query.time(1)
				require.EqualValues(b, records, server.Int("SELECT SUM(value) FROM t_sequence"))
				server.Exec("DELETE FROM t_sequence")
			}
			b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
			reportPeer(b, "GroupedQuery", b.N, ours, theirs)
		})
	}
}
