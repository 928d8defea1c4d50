// Package followers tests fields whose tag starts with .Name, and which print the number of another field.
package followers

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }

const counterTag = "invoice,scope=TenantID,reset=yearly,date=IssuedAt"

// Invoice declares a follower before its source, and has a unique index on a printed column only.
type Invoice struct {
	ID         int64
	TenantID   int64  `gorm:"uniqueIndex:tenant_no"`
	Order      string `gorm:"column:order_key;size:20;uniqueIndex"`
	CustomerID *int64
	IssuedAt   time.Time
	Note       string
	No         string `gorm:"size:40;default:null;uniqueIndex:tenant_no" seq:".Counter,format=INV-{yyyy}-{seq:5}"`
	Counter    int64  `seq:"invoice,scope=TenantID,reset=yearly,date=IssuedAt,gapless"`
	Reference  string `gorm:"size:40" seq:".Counter,format=RF{check:rf}{yyyy}{seq:5}"`
}

type Customer struct {
	ID       int64
	Invoices []Invoice
}

func invoice(order string) Invoice {
	return Invoice{TenantID: 7, Order: order, IssuedAt: time.Date(2026, 6, 15, 12, 0, 0, 0, time.UTC)}
}

func invoices(orders ...string) (batch []Invoice) {
	for _, order := range orders {
		batch = append(batch, invoice(order))
	}
	return batch
}

func tagged(field, tag string) seqplugin.Option { return seqplugin.WithTag(Invoice{}, field, tag) }

var manual = tagged("Counter", counterTag+",gapless,manual")

func onEachEngine(t *testing.T, test func(*testing.T, *apptest.App), opts ...seqplugin.Option) {
	t.Parallel()
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) { test(t, a.Migrate(&Customer{}, &Invoice{})) }, opts...)
}

// columns are the three that hold an invoice's number.
type columns struct {
	Counter       int64
	No, Reference string
}

func (i Invoice) columns() columns { return columns{i.Counter, i.No, i.Reference} }

// printed returns the columns of the number n in 2026. ISO 11649 reads RF00 as 271500.
func printed(n int64) columns {
	check := 98 - ((2026_00000+n)*1_000_000+271500)%97
	return columns{n, fmt.Sprintf("INV-2026-%05d", n), fmt.Sprintf("RF%02d2026%05d", check, n)}
}

// requireColumns checks an invoice in memory and in the table.
func requireColumns(a *apptest.App, want columns, held Invoice) {
	a.T.Helper()
	var stored Invoice
	require.NoError(a.T, a.DB.Take(&stored, "order_key = ?", held.Order).Error)
	require.Equal(a.T, want, stored.columns(), "%s in the table", held.Order)
	require.Equal(a.T, want, held.columns(), "%s in memory", held.Order)
}

func requireNumbers(a *apptest.App, held []Invoice, numbers ...int64) {
	a.T.Helper()
	require.Len(a.T, held, len(numbers))
	for i, n := range numbers {
		requireColumns(a, printed(n), held[i])
	}
}

func create(a *apptest.App, orders ...string) []Invoice {
	a.T.Helper()
	batch := invoices(orders...)
	a.Create(&batch)
	return batch
}
