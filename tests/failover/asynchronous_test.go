//go:build cluster

package failover

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
)

// This is the damage that the recovery steps prevent.
func TestAsynchronousFailoverWithNoOperatorRepeatsNumbers(t *testing.T) {
	onEachEngine(t, func(t *testing.T, start starter) {
		p := start(t, asynchronous)
		busy, idle := p.app(t, seqplugin.WithoutPrefetch()), p.app(t, seqplugin.WithoutPrefetch())
		issued := append(nextN(t, idle, 10), nextN(t, busy, 1000)...)
		p.awaitReplica(t)
		p.cutReplica(t)
		lost := nextN(t, busy, 1000)
		issued = append(issued, lost...)
		p.failOver(t)

		// A process whose claims all arrived notices nothing.
		fromIdle := nextN(t, idle, 100)
		require.Subset(t, lost, fromIdle)

		// The one that made the lost claims fails once, and lifts the row past them for every process.
		_, err := busy.Seq.Next(t.Context(), sequence)
		require.ErrorIs(t, err, seqplugin.ErrRegressed)
		later := slices.Concat(nextN(t, p.app(t), 2000), nextN(t, busy, 1))

		repeats := traffic.Repeats(slices.Concat(issued, fromIdle, later))
		t.Logf("claims for %d numbers were lost, and %d numbers repeated", len(lost), repeats)
		require.Equal(t, len(fromIdle), repeats)
	})
}

func nextN(t *testing.T, app *traffic.App, n int) []int64 {
	t.Helper()
	numbers, err := app.Seq.NextN(t.Context(), sequence, n)
	require.NoError(t, err)
	return numbers
}

// The steps are those of docs/recovery.md, with each source that they allow.
func TestNoNumberRepeatsAfterTheRecoverySteps(t *testing.T) {
	onEachEngine(t, func(t *testing.T, start starter) {
		t.Run("from the old primary", func(t *testing.T) { testRecovery(t, start(t, asynchronous), fromOldPrimary) })
		t.Run("from claim events", func(t *testing.T) { testRecovery(t, start(t, asynchronous), fromClaimEvents) })
	})
}

// evidence is what an operator has after a failover.
type evidence struct {
	oldPrimary  server
	claims      *claimLog
	lastInvoice int64 // the highest number that a customer was sent
}

// A source returns the rows to define, and the value that each row had reached.
type source func(*testing.T, evidence) (define, reached []seqplugin.Sequence)

// tickets is defined when the replica has stopped listening.
var tickets = seqplugin.Sequence{Name: "tickets", Step: 10}

func fromOldPrimary(t *testing.T, e evidence) (define, reached []seqplugin.Sequence) {
	require.NoError(t, e.oldPrimary.Restart())
	rows, err := e.oldPrimary.direct(t).Seq.List(t.Context())
	require.NoError(t, err)
	return rows, rows
}

func fromClaimEvents(_ *testing.T, e evidence) (define, reached []seqplugin.Sequence) {
	const margin = 10_000 // for events that had not been logged yet
	for name, last := range e.claims.highest() {
		if name != "invoice_no" {
			reached = append(reached, seqplugin.Sequence{Name: name, Value: last + margin})
		}
	}
	return []seqplugin.Sequence{tickets}, append(reached, seqplugin.Sequence{Name: "invoice_no", Value: e.lastInvoice})
}

func testRecovery(t *testing.T, p *pair, find source) {
	claims := &claimLog{last: map[string]int64{}}
	observed := seqplugin.WithObserver(claims.observe)
	first, second, idle := p.app(t, observed), p.app(t, observed), p.app(t, observed)
	early := nextN(t, idle, 10)
	orders := traffic.Start(t, first.Next(sequence), second.Next(sequence))
	invoices := traffic.Start(t, first.CreateInvoice, second.CreateInvoice)
	invoices.AwaitNumbers(t, invoicesPerStage)
	p.awaitReplica(t)

	// The replica misses claims, invoices, and the very creation of two rows.
	p.cutReplica(t)
	derived := seqplugin.RowName(sequence, "acme", "")
	require.NoError(t, second.Seq.Define(t.Context(), tickets))
	scoped, late := traffic.Start(t, first.Next(derived)), traffic.Start(t, second.Next(tickets.Name))
	slices.Concat(orders, scoped, late).AwaitNumbers(t, numbersPerStage)
	invoices.AwaitNumbers(t, invoicesPerStage)
	p.primary.Kill()

	// 1. Keep every app away from both servers, and promote the replica.
	p.address.Cut()
	p.promote(t)
	invoices.AwaitFailure(t)
	operator := p.replica.direct(t)
	before, err := operator.Seq.List(t.Context())
	require.NoError(t, err)
	lostOrders := slices.Max(orders.Numbers()) - valueOf(before, sequence)

	// 2. Find the value that each row had reached.
	define, reached := find(t, evidence{oldPrimary: p.primary, claims: claims, lastInvoice: slices.Max(invoices.Numbers())})

	// 3. Create the rows that are missing, and advance every row.
	require.NoError(t, operator.Seq.Define(t.Context(), define...))
	for _, row := range reached {
		if row.Max != 0 { // only the old primary's rows tell it
			require.NoError(t, operator.Seq.Extend(t.Context(), row.Name, row.Max))
		}
		require.NoError(t, operator.Seq.Advance(t.Context(), row.Name, row.Value))
	}

	// 4. See that no row is behind its records, and let the apps in.
	reports, err := operator.Seq.Audit(operator.DB, &traffic.Invoice{})
	require.NoError(t, err)
	for _, report := range reports {
		require.GreaterOrEqual(t, report.Value, report.Highest, report.Row)
	}
	p.address.Retarget(p.replica.addr)
	p.address.Restore()

	newcomer := p.app(t)
	orders = append(orders, traffic.Start(t, idle.Next(sequence), newcomer.Next(sequence))...)
	scoped = append(scoped, traffic.Start(t, newcomer.Next(derived))...)
	late = append(late, traffic.Start(t, newcomer.Next(tickets.Name))...)
	slices.Concat(orders, scoped, late).AwaitNumbers(t, numbersPerStage)
	invoices.AwaitNumbers(t, invoicesPerStage)
	all := slices.Concat(orders, scoped, late, invoices)
	all.Stop()

	lostInvoices := [2]int64{valueOf(before, "invoice_no") + 1, valueOf(reached, "invoice_no")}
	t.Logf("the replica had missed %d orders, the invoices %v and two rows; %d numbers in all", lostOrders, lostInvoices, len(all.Numbers()))
	require.Positive(t, lostOrders)
	require.Less(t, lostInvoices[0], lostInvoices[1])
	require.Len(t, before, 3, "the replica had the new rows")
	require.Zero(t, traffic.Repeats(append(orders.Numbers(), early...)))
	require.Zero(t, traffic.Repeats(scoped.Numbers()))
	require.Zero(t, traffic.Repeats(late.Numbers()))
	require.Zero(t, traffic.Repeats(invoices.Numbers()))
	all.RequireNever(t, seqplugin.ErrRegressed)

	// 5. Audit lists the gapless numbers whose records were lost.
	reports, err = operator.Seq.Audit(operator.DB, &traffic.Invoice{})
	require.NoError(t, err)
	require.Equal(t, "invoice_no", reports[1].Row)
	require.Equal(t, [][2]int64{lostInvoices}, reports[1].Missing)
	var again []traffic.Invoice
	for number := lostInvoices[0]; number <= lostInvoices[1]; number++ {
		again = append(again, traffic.Invoice{No: fmt.Sprintf("%08d", number)})
	}
	require.NoError(t, operator.DB.Clauses(seqplugin.AllowPreset()).CreateInBatches(again, 1000).Error)
	operator.RequireInvoices(t, invoices.Numbers())
}

func valueOf(rows []seqplugin.Sequence, name string) int64 {
	for _, row := range rows {
		if row.Name == name {
			return row.Value
		}
	}
	return 0
}

// A claimLog stands for the logs to which the apps write their claim events.
type claimLog struct {
	mu   sync.Mutex
	last map[string]int64
}

func (l *claimLog) observe(e seqplugin.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e.Kind == seqplugin.EventClaim {
		l.last[e.Name] = max(l.last[e.Name], e.Last)
	}
}

func (l *claimLog) highest() map[string]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.last)
}
