package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// BenchmarkFirstUse times a new process's first calls on a million records, which ask the table about their numbers.
func BenchmarkFirstUse(b *testing.B) {
	const records, tenants = 1_000_000, 200
	server := testdb.New(b)
	db, seq := openFor(b, server.DSN(), &gaplessInvoice{})
	check(db.Migrator().DropIndex(&gaplessInvoice{}, "idx_gapless_invoices_no"))
	importInvoices(server, db, records, tenants)
	if server.Engine == testdb.Postgres {
		server.Exec("SELECT setval('gapless_invoices_id_seq', max(id)) FROM gapless_invoices")
	}
	check(seq.Sync(db, &gaplessInvoice{}))

	for _, index := range []struct{ name, create string }{
		{"no-index", ""},
		{"tenant-index", "CREATE INDEX by_tenant ON gapless_invoices (tenant_id)"},
		{"unique-index", "CREATE UNIQUE INDEX by_number ON gapless_invoices (tenant_id, no)"},
	} {
		if index.create != "" {
			server.Exec(index.create)
		}
		server.Exec(map[testdb.Engine]string{testdb.MySQL: "ANALYZE TABLE ", testdb.Postgres: "ANALYZE "}[server.Engine] + "gapless_invoices")
		for _, size := range []int{1, tenants} {
			b.Run(fmt.Sprintf("%s/%d-tenants", index.name, size), func(b *testing.B) {
				db, _ := open(b, server.DSN())
				create := func() time.Duration {
					invoices := batchOf(size, func(i int) gaplessInvoice { return gaplessInvoice{TenantID: int64(i + 1)} })
					start := time.Now()
					require.NoError(b, db.Create(invoices).Error)
					return time.Since(start)
				}
				hideTime(b)
				b.ReportMetric(float64(create()), "ns/op:first")
				b.ReportMetric(float64(create()), "ns/op:second")
			})
		}
	}
}
