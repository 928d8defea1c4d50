package bench

import (
	"fmt"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// BenchmarkFastestPeers compares a gapless Create with the fastest ways to write one by hand, all on one counter.
func BenchmarkFastestPeers(b *testing.B) {
	server := testdb.New(b)
	v := newInvoicing(b, server.DSN())
	onServer := createOnServer(openPlain(b, server.DSN(interpolating(server)...)))
	interpolated := inTransaction(openPlain(b, server.DSN(interpolating(server)...)), createOneUpdate)
	for _, l := range []load{{1, 1}, {16, 1}} {
		b.Run(fmt.Sprint(l.writers, "-writers"), func(b *testing.B) {
			peers := []peer{{"one-update", l.of(v.oneUpdate)}, {"on-server", l.of(onServer)}}
			if server.Engine != testdb.Postgres {
				peers = append(peers, peer{"one-update-interpolated", l.of(interpolated)})
			}
			compare(b, 2*l.writers, l.of(v.gapless), peers...)
		})
	}
	b.Run("1ms", func(b *testing.B) {
		server := testdb.New(b)
		link := relay.Start(b, server.Addr)
		v := newInvoicing(b, server.DSNVia(link.Addr()))
		onServer := createOnServer(openPlain(b, server.DSNVia(link.Addr(), interpolating(server)...)))
		link.SetDelay(time.Millisecond)
		for _, l := range []load{{1, 1}, {16, 1}} {
			b.Run(fmt.Sprint(l.writers, "-writers"), func(b *testing.B) {
				compare(b, 2*l.writers, l.of(v.gapless), peer{"on-server", l.of(onServer)})
			})
		}
	})
	b.Run("in-app-transaction", func(b *testing.B) {
		l := load{1, 1}
		compare(b, 2, l.of(v.inAppTransaction),
			peer{"for-update", l.of(v.forUpdate)}, peer{"one-update", l.of(v.oneUpdate)}, peer{"own-transaction", l.of(v.gapless)})
	})
}

// BenchmarkGaplessSettings compares a gapless Create under a setting of the driver or of GORM with one under the defaults.
func BenchmarkGaplessSettings(b *testing.B) {
	server := testdb.New(b)
	create := func(db *gorm.DB) work {
		return each(func() { check(db.Create(&gaplessInvoice{TenantID: 1}).Error) })
	}
	db, _ := openFor(b, server.DSN(), &gaplessInvoice{})
	b.Run("PrepareStmt", func(b *testing.B) {
		compare(b, 2, create(db.Session(&gorm.Session{PrepareStmt: true})), peer{"default", create(db)})
	})
	if server.Engine != testdb.Postgres {
		b.Run("interpolateParams", func(b *testing.B) {
			interpolated, _ := openFor(b, server.DSN(interpolating(server)...), &gaplessInvoice{})
			compare(b, 2, create(interpolated), peer{"default", create(db)})
		})
	}
}

// BenchmarkGaplessSlice compares one Create of a slice, all of one counter, with the
// fastest way by hand called for each invoice from 16 writers. Its times are for one invoice.
func BenchmarkGaplessSlice(b *testing.B) {
	server := testdb.New(b)
	db, _ := openFor(b, server.DSN(), &gaplessInvoice{})
	onServer := load{16, 1}.of(createOnServer(openByHand(b, server.DSN(interpolating(server)...), 1)))
	const calls = 160 // in a turn of the peer, whose rate does not depend on the slice's size
	for _, n := range []int{370, 1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			slice := creating(db, n, func(int) gaplessInvoice { return gaplessInvoice{TenantID: 1} })
			slice(1)
			onServer(calls)
			var ours, theirs time.Duration
			for b.Loop() {
				ours += slice.time(1) / time.Duration(n)
				theirs += onServer.time(calls) / calls
			}
			b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
			reportPeer(b, "on-server-16-writers", b.N, ours, theirs)
		})
	}
}

// interpolating returns the DSN parameters with which the driver sends a statement and its values in one round trip.
func interpolating(server *testdb.Database) []string {
	if server.Engine == testdb.Postgres {
		return nil // pgx keeps its prepared statements, so it needs none.
	}
	return []string{"interpolateParams=true"}
}
