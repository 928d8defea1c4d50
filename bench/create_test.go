package bench

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

type order struct {
	ID       int64 `gorm:"primaryKey;autoIncrement:false" seq:"order_id"`
	Customer string
	Cents    int64
}

// BenchmarkCreate's peer is GORM without the plugin, writing to a table of the same shape.
func BenchmarkCreate(b *testing.B) {
	for _, rows := range []int{1, 1000} {
		b.Run(fmt.Sprint(rows, "-rows/preassigned"), func(b *testing.B) {
			dsn := testdb.New(b).DSN()
			tagged, _ := open(b, dsn, wide("order_id"))
			plain := openPlain(b, dsn)
			require.NoError(b, tagged.Table("tagged").AutoMigrate(&order{}))
			require.NoError(b, plain.Table("preset").AutoMigrate(&order{}))
			batch := func(id func() int64) []order {
				orders := make([]order, rows)
				for i := range orders {
					orders[i] = order{ID: id(), Customer: "Ada Lovelace", Cents: 1999}
				}
				return orders
			}
			var lastID int64
			reportPercent(b, compare(b, 1,
				func(int) { check(tagged.Table("tagged").Create(batch(func() int64 { return 0 })).Error) },
				func(int) { check(plain.Table("preset").Create(batch(func() int64 { lastID++; return lastID })).Error) }))
		})
	}
}

type (
	gaplessInvoice struct {
		ID       int64 `seq:"invoice_id"`
		TenantID int64
		No       string `gorm:"size:20" seq:"gapless,format=INV-{yyyy}-{seq:8},reset=yearly,scope=TenantID,gapless"`
	}
	cachedInvoice struct {
		ID       int64 `seq:"invoice_id"`
		TenantID int64
		No       string `gorm:"size:20" seq:"cached,format=INV-{yyyy}-{seq:8},reset=yearly,scope=TenantID"`
	}
)

func BenchmarkGapless(b *testing.B) {
	db, seq := open(b, testdb.New(b).DSN())
	require.NoError(b, db.AutoMigrate(&gaplessInvoice{}, &cachedInvoice{}))
	require.NoError(b, seq.Setup(ctx, &gaplessInvoice{}, &cachedInvoice{}))
	for _, load := range []struct{ writers, tenants int }{{1, 1}, {16, 1}, {16, 16}} {
		creates := func(invoice func(tenant int64) any) work {
			var writer atomic.Int64
			return work(func(n int) {
				tenant := 1 + writer.Add(1)%int64(load.tenants)
				for range n {
					check(db.Create(invoice(tenant)).Error)
				}
			}).on(load.writers)
		}
		b.Run(fmt.Sprint(load.writers, "-writers-", load.tenants, "-tenants/cached"), func(b *testing.B) {
			reportPercent(b, compare(b, 128,
				creates(func(tenant int64) any { return &gaplessInvoice{TenantID: tenant} }),
				creates(func(tenant int64) any { return &cachedInvoice{TenantID: tenant} })))
		})
	}
}
