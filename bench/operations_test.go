package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// withCounters returns an app in which tenant 1 has ten invoices, and other tenants have a counter each.
func withCounters(b *testing.B, others int) (firstTenant *gorm.DB, seq *seqplugin.Plugin) {
	db, seq := openFor(b, testdb.New(b).DSN(), &gaplessInvoice{})
	check(db.Create(batchOf(10, func(int) gaplessInvoice { return gaplessInvoice{TenantID: 1} })).Error)
	row, err := seq.RowNameOf(&gaplessInvoice{TenantID: 1}, "No")
	check(err)
	sequence, _, _ := strings.Cut(row, ":")
	check(db.CreateInBatches(batchOf(others, func(i int) seqplugin.Sequence {
		return seqplugin.Sequence{Name: seqplugin.RowName(sequence, fmt.Sprint(i+2), "2026"), Value: 10}
	}), 5000).Error)
	return db.Where("tenant_id = 1").Session(&gorm.Session{}), seq
}

// BenchmarkOneTenant runs Sync and Audit on one tenant among many counters, beside the same among ten.
func BenchmarkOneTenant(b *testing.B) {
	for _, counters := range []int{50_000, 500_000} {
		b.Run(fmt.Sprint(counters), func(b *testing.B) {
			syncAndAudit := func(others int) work {
				tenant, seq := withCounters(b, others)
				return each(func() {
					check(seq.Sync(tenant, &gaplessInvoice{}))
					reports, err := seq.Audit(tenant, &gaplessInvoice{})
					check(err)
					require.True(b, reports[0].OK())
				})
			}
			compare(b, 10, syncAndAudit(counters), peer{"among10", syncAndAudit(10)})
		})
	}
}

// document is a model with a table and two sequences of its own for each pair of types.
type document[Group, Member any] struct {
	ID int64  `seq:"id,pertable"`
	No string `gorm:"size:16" seq:"no,pertable,format={seq:6},gapless"`
}

func (document[Group, Member]) TableName() string {
	return fmt.Sprintf("documents_%T_%T", *new(Group), *new(Member))
}

func fiveModels[Group any]() []any {
	return []any{&document[Group, int]{}, &document[Group, int8]{}, &document[Group, int16]{},
		&document[Group, int32]{}, &document[Group, int64]{}}
}

// BenchmarkSetup counts the round trips of a process's Setup, when every row exists.
func BenchmarkSetup(b *testing.B) {
	fifty := slices.Concat(fiveModels[int](), fiveModels[int8](), fiveModels[int16](), fiveModels[int32](), fiveModels[int64](),
		fiveModels[uint](), fiveModels[uint8](), fiveModels[uint16](), fiveModels[uint32](), fiveModels[uint64]())
	for _, models := range [][]any{fifty[:5], fifty} {
		b.Run(fmt.Sprint(len(models), "-models"), func(b *testing.B) {
			server := testdb.New(b)
			openFor(b, server.DSN(), models...)
			link := relay.Start(b, server.Addr)
			seq := seqplugin.New()
			check(openPlain(b, server.DSNVia(link.Addr())).Use(seq))
			defer seq.Close()

			link.ForgetRequests()
			check(seq.Setup(ctx, models...))
			b.ReportMetric(float64(link.Requests("")), "trips")
			hideTime(b)
		})
	}
}
