package bench

import (
	"fmt"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

type draftInvoice struct {
	ID       int64
	TenantID int64   `gorm:"uniqueIndex:,composite:no"`
	No       *string `gorm:"size:20;uniqueIndex:,composite:no" seq:"draft,format=INV-{yyyy}-{seq:8},scope=TenantID,gapless,manual"`
}

// assignByHand numbers one draft in the fewest statements that give it no second number.
func assignByHand(tx *gorm.DB, id int64) error {
	var draft plainInvoice
	check(tx.Raw("SELECT tenant_id, no FROM plain_invoices WHERE id = ? FOR UPDATE", id).Scan(&draft).Error)
	if draft.No != "" {
		return nil
	}
	return tx.Exec("UPDATE plain_invoices SET no = ? WHERE id = ?", numbered(draft.TenantID, raiseTally(tx, draft.TenantID)).No, id).Error
}

// BenchmarkAssign numbers drafts over a link with 1 ms of latency. Times are for each
// draft. The loop costs the same for each, so it numbers only a sample of them.
func BenchmarkAssign(b *testing.B) {
	const sample = 50
	server := testdb.New(b)
	link := relay.Start(b, server.Addr)
	db, seq := openFor(b, server.DSNVia(link.Addr()), &draftInvoice{})
	plain := openByHand(b, server.DSNVia(link.Addr()), 1)
	link.SetDelay(time.Millisecond)

	round := func(size int) (ours, theirs time.Duration) {
		drafts := batchOf(size, func(int) draftInvoice { return draftInvoice{TenantID: 1} })
		plainDrafts := batchOf(sample, func(int) plainInvoice { return plainInvoice{TenantID: 1} })
		check(db.Create(drafts).Error)
		check(plain.Omit("No").Create(plainDrafts).Error)
		start := time.Now()
		check(seq.Assign(db, drafts))
		ours, start = time.Since(start), time.Now()
		for _, draft := range plainDrafts {
			inTransaction(plain, assignByHand)(draft.ID)
		}
		return ours / time.Duration(size), time.Since(start) / sample
	}
	round(1)
	for _, size := range []int{1, 130, 1000, 10_000} {
		b.Run(fmt.Sprint(size, "-drafts"), func(b *testing.B) {
			var ours, theirs time.Duration
			for b.Loop() {
				our, their := round(size)
				ours, theirs = ours+our, theirs+their
			}
			b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
			reportPeer(b, "loop", b.N, ours, theirs)
		})
	}
}
