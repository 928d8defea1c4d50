package bench

import (
	"fmt"
	"testing"

	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

type scopedInvoice struct {
	ID       int64
	TenantID int64  `gorm:"uniqueIndex:,composite:no"`
	No       string `gorm:"size:20;uniqueIndex:,composite:no" seq:"scoped_no,format=INV-{yyyy}-{seq:8},scope=TenantID"`
}

// BenchmarkCachedScopes makes one invoice for each of many tenants that have no row yet.
// The peer raises all their tallies with one upsert, and caches nothing for the next batch.
func BenchmarkCachedScopes(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(size, "-new"), func(b *testing.B) {
			server := testdb.New(b)
			var lastTenant int64
			newTenant := func(int) int64 { lastTenant++; return lastTenant }
			cachedVia := func(dsn string) work {
				db, _ := openFor(b, dsn, &scopedInvoice{})
				return creating(db, size, func(i int) scopedInvoice { return scopedInvoice{TenantID: newTenant(i)} })
			}
			byHand := inTransaction(openByHand(b, server.DSN(), 1), createForEach)
			compare(b, 1, cachedVia(server.DSN()), peer{"by-hand", each(func() { byHand(batchOf(size, newTenant)) })})

			link := relay.Start(b, server.Addr)
			counted := cachedVia(server.DSNVia(link.Addr()))
			link.ForgetRequests()
			counted(1)
			b.ReportMetric(float64(link.Requests("")), "trips")
		})
	}
}
