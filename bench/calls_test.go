package bench

import (
	"fmt"
	"math"
	"testing"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// counterCall is a call on one tenant's counter inside the app's transaction, and the usual way to write it by hand.
type counterCall struct {
	name         string
	ours, byHand func(tx *gorm.DB, tenant int64) error
}

// counterCalls returns the calls, and the databases for each way, in which that many tenants have an invoice.
func counterCalls(b *testing.B, dsn string, tenants int) (db, plain *gorm.DB, calls []counterCall) {
	db, seq := openFor(b, dsn, &indexedInvoice{})
	plain = openByHand(b, dsn, tenants)
	check(plain.Exec("CREATE UNIQUE INDEX plain_numbers ON plain_invoices (tenant_id, no)").Error)
	check(db.Create(batchOf(tenants, func(i int) indexedInvoice { return indexedInvoice{TenantID: int64(i + 1)} })).Error)
	check(plain.Create(batchOf(tenants, func(i int) plainInvoice { return numbered(int64(i+1), 1) })).Error)
	check(seq.Define(ctx, wide("bare")))
	rows := batchOf(tenants, func(i int) string { return seqplugin.RowName("bare", fmt.Sprint(i+1), "") })
	for _, row := range rows {
		check(db.Transaction(func(tx *gorm.DB) (err error) { _, err = seq.NextGapless(tx, row); return err }))
	}

	next := int64(1_000_000) // above all that the other calls take
	return db, plain, []counterCall{
		{
			"Peek",
			func(tx *gorm.DB, tenant int64) (err error) {
				lastText, err = seq.Peek(tx, &indexedInvoice{TenantID: tenant}, "No")
				return err
			},
			func(tx *gorm.DB, tenant int64) error { lastText = peekByHand(tx, tenant); return nil },
		},
		{
			"NextGapless",
			func(tx *gorm.DB, tenant int64) (err error) {
				lastNumber, err = seq.NextGapless(tx, rows[tenant-1])
				return err
			},
			func(tx *gorm.DB, tenant int64) error { lastNumber = nextForUpdate(tx, tenant); return nil },
		},
		{
			"SetNext",
			func(tx *gorm.DB, tenant int64) error {
				next += 2
				return seq.SetNext(tx, &indexedInvoice{TenantID: tenant}, "No", next)
			},
			func(tx *gorm.DB, tenant int64) error { next += 2; return setNextByHand(tx, tenant, next) },
		},
	}
}

// indexedInvoice is a gaplessInvoice with the unique index that the manual asks for.
type indexedInvoice struct {
	ID       int64
	TenantID int64  `gorm:"uniqueIndex:numbers"`
	No       string `gorm:"size:20;uniqueIndex:numbers" seq:"indexed,format=INV-{yyyy}-{seq:8},reset=yearly,scope=TenantID,gapless"`
}

// overTenants calls do for one tenant after the other, each time in a transaction of its own.
func overTenants(db *gorm.DB, tenants int, do func(tx *gorm.DB, tenant int64) error) work {
	call, calls := inTransaction(db, do), 0
	return each(func() {
		calls++
		call(int64(1 + calls%tenants))
	})
}

// BenchmarkCalls times Peek, NextGapless and SetNext, each with the BEGIN and COMMIT around it.
func BenchmarkCalls(b *testing.B) {
	for _, tenants := range []int{30, 300} {
		b.Run(fmt.Sprint(tenants, "-tenants"), func(b *testing.B) {
			db, plain, calls := counterCalls(b, testdb.New(b).DSN(), tenants)
			for _, c := range calls {
				b.Run(c.name, func(b *testing.B) {
					compare(b, 5, overTenants(db, tenants, c.ours), peer{"by-hand", overTenants(plain, tenants, c.byHand)})
				})
			}
		})
	}
	b.Run("round-trips", func(b *testing.B) {
		server := testdb.New(b)
		link := relay.Start(b, server.Addr)
		db, plain, calls := counterCalls(b, server.DSNVia(link.Addr()), 1)
		for _, c := range calls {
			b.ReportMetric(fewestTrips(link, overTenants(db, 1, c.ours)), "trips:"+c.name)
			b.ReportMetric(fewestTrips(link, overTenants(plain, 1, c.byHand)), "trips:"+c.name+"-by-hand")
		}
		hideTime(b)
	})
}

// fewestTrips counts the requests of one operation. It takes the fewest of
// three, since the first call prepares and pgx pings after a pause.
func fewestTrips(link *relay.Relay, w work) float64 {
	fewest := math.MaxInt
	for range 3 {
		before := link.Requests("")
		w(1)
		fewest = min(fewest, link.Requests("")-before)
	}
	return float64(fewest)
}
