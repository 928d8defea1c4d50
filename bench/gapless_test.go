package bench

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// The server makes the keys, as it does for plainInvoice, so only the number differs.
type (
	gaplessInvoice struct {
		ID       int64
		TenantID int64  `gorm:"uniqueIndex:,composite:no"`
		No       string `gorm:"size:20;uniqueIndex:,composite:no" seq:"gapless,format=INV-{yyyy}-{seq:8},reset=yearly,scope=TenantID,gapless"`
	}
	cachedInvoice struct {
		ID       int64
		TenantID int64  `gorm:"uniqueIndex:,composite:no"`
		No       string `gorm:"size:20;uniqueIndex:,composite:no" seq:"cached,format=INV-{yyyy}-{seq:8},reset=yearly,scope=TenantID"`
	}
)

// invoicing holds the ways to create one invoice for a tenant, in a transaction of its own.
type invoicing struct{ gapless, inAppTransaction, cached, forUpdate, oneUpdate, boundedWait func(tenant int64) }

func newInvoicing(b *testing.B, dsn string) invoicing {
	db, _ := openFor(b, dsn, &gaplessInvoice{}, &cachedInvoice{})
	plain := openByHand(b, dsn, 16)
	return invoicing{
		gapless: func(tenant int64) { check(db.Create(&gaplessInvoice{TenantID: tenant}).Error) },
		cached:  func(tenant int64) { check(db.Create(&cachedInvoice{TenantID: tenant}).Error) },
		inAppTransaction: inTransaction(db, func(tx *gorm.DB, tenant int64) error {
			return tx.Create(&gaplessInvoice{TenantID: tenant}).Error
		}),
		forUpdate:   inTransaction(plain, createForUpdate),
		oneUpdate:   inTransaction(plain, createOneUpdate),
		boundedWait: inTransaction(plain, createWithBoundedWait),
	}
}

type load struct{ writers, tenants int }

func (l load) of(create func(tenant int64)) work {
	var writer atomic.Int64
	return work(func(n int) {
		tenant := 1 + writer.Add(1)%int64(l.tenants)
		for range n {
			create(tenant)
		}
	}).on(l.writers)
}

func (v invoicing) compareUnderLoads(b *testing.B) {
	for _, l := range []load{{1, 1}, {16, 1}, {16, 16}} {
		b.Run(fmt.Sprint(l.writers, "-writers-", l.tenants, "-tenants"), func(b *testing.B) {
			compare(b, 2*l.writers, l.of(v.gapless),
				peer{"for-update", l.of(v.forUpdate)}, peer{"one-update", l.of(v.oneUpdate)}, peer{"cached", l.of(v.cached)})
		})
	}
}

func BenchmarkGapless(b *testing.B) {
	b.Run("loopback", func(b *testing.B) {
		newInvoicing(b, testdb.New(b).DSN()).compareUnderLoads(b)
	})
	b.Run("1ms", func(b *testing.B) {
		server := testdb.New(b)
		link := relay.Start(b, server.Addr)
		ways := newInvoicing(b, server.DSNVia(link.Addr()))
		link.SetDelay(time.Millisecond)
		ways.compareUnderLoads(b)
	})
}

// BenchmarkBoundedWait shows what it costs on MySQL that a wait for a counter has an end.
func BenchmarkBoundedWait(b *testing.B) {
	server := testdb.New(b)
	if server.Engine == testdb.Postgres {
		b.Skip("one statement can bound its own wait")
	}
	v, l := newInvoicing(b, server.DSN()), load{1, 1}
	compare(b, 2, l.of(v.gapless), peer{"one-update", l.of(v.oneUpdate)}, peer{"floor", l.of(v.boundedWait)})
}

// tenantBatches holds the ways to create one invoice for each of many tenants.
type tenantBatches struct {
	gapless, byHand func(tenants []int64)
	lastTenant      int64
}

func openTenantBatches(b *testing.B, dsn string) *tenantBatches {
	db, _ := openFor(b, dsn, &gaplessInvoice{})
	plain := openByHand(b, dsn, 1)
	return &tenantBatches{
		gapless: func(tenants []int64) {
			check(db.Create(batchOf(len(tenants), func(i int) gaplessInvoice { return gaplessInvoice{TenantID: tenants[i]} })).Error)
		},
		byHand: inTransaction(plain, createForEach),
	}
}

func (t *tenantBatches) newTenants(n int) []int64 {
	return batchOf(n, func(int) int64 { t.lastTenant++; return t.lastTenant })
}

func BenchmarkTenants(b *testing.B) {
	t := openTenantBatches(b, testdb.New(b).DSN())
	for _, n := range []int{370, 1000, 10_000} {
		b.Run(fmt.Sprint(n, "-known"), func(b *testing.B) {
			known := t.newTenants(n)
			ours := each(func() { t.gapless(known) })
			compare(b, 1, ours, peer{"by-hand", each(func() { t.byHand(known) })})
			b.ReportMetric(testing.AllocsPerRun(1, func() { ours(1) })/float64(n), "allocs:per-tenant")
		})
		b.Run(fmt.Sprint(n, "-new"), func(b *testing.B) {
			compare(b, 1, each(func() { t.gapless(t.newTenants(n)) }), peer{"by-hand", each(func() { t.byHand(t.newTenants(n)) })})
		})
	}
}

// BenchmarkRoundTrips counts the requests of a call, with BEGIN and COMMIT.
func BenchmarkRoundTrips(b *testing.B) {
	count := func(b *testing.B, link *relay.Relay, unit string, call func()) {
		b.ReportMetric(fewestTrips(link, each(call)), unit)
		hideTime(b)
	}
	b.Run("1-invoice", func(b *testing.B) {
		server := testdb.New(b)
		link := relay.Start(b, server.Addr)
		ways := newInvoicing(b, server.DSNVia(link.Addr()))
		count(b, link, "trips", func() { ways.gapless(1) })
		count(b, link, "trips:in-app-transaction", func() { ways.inAppTransaction(1) })
		count(b, link, "trips:for-update", func() { ways.forUpdate(1) })
		count(b, link, "trips:one-update", func() { ways.oneUpdate(1) })
		count(b, link, "trips:cached", func() { ways.cached(1) })
	})
	b.Run("1000-tenants", func(b *testing.B) {
		server := testdb.New(b)
		link := relay.Start(b, server.Addr)
		t := openTenantBatches(b, server.DSNVia(link.Addr()))
		known := t.newTenants(1000)
		count(b, link, "trips:known", func() { t.gapless(known) })
		count(b, link, "trips:new", func() { t.gapless(t.newTenants(1000)) })
		count(b, link, "trips:by-hand", func() { t.byHand(known) })
	})
}

// BenchmarkLongTransaction makes 8,000 invoices, one at a time, in one transaction.
// The floor is the fastest way by hand, under the savepoint that a failed Create needs.
func BenchmarkLongTransaction(b *testing.B) {
	dsn := testdb.New(b).DSN()
	db, _ := openFor(b, dsn, &gaplessInvoice{})
	plain := openByHand(b, dsn, 2)
	ours, usual, floor := db.Begin(), plain.Begin(), plain.Begin()
	ways := []peer{
		{"gapless", each(func() { check(ours.Create(&gaplessInvoice{TenantID: 1}).Error) })},
		{"for-update", each(func() { check(createForUpdate(usual, 1)) })},
		{"floor", each(func() {
			check(floor.Exec("SAVEPOINT s").Error)
			check(createOneUpdate(floor, 2))
			check(floor.Exec("RELEASE SAVEPOINT s").Error)
		})},
	}
	const thousands, turn = 8, 10
	took := make([][thousands]time.Duration, len(ways))
	for done := 0; done < thousands*1000; done += turn {
		for i, way := range ways {
			took[i][done/1000] += way.work.time(turn)
		}
	}
	check(errors.Join(ours.Commit().Error, usual.Commit().Error, floor.Commit().Error))

	hideTime(b)
	for i, way := range ways {
		first, last := float64(took[i][0]), float64(took[i][thousands-1])
		b.ReportMetric(first/1000, "ns/op:first-thousand:"+way.name)
		b.ReportMetric(last/1000, "ns/op:last-thousand:"+way.name)
		b.ReportMetric(last/first, "growth:"+way.name)
	}
}
