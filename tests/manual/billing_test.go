package manual

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// From docs/invoices.md:

type Charge struct {
	ID        int64
	TenantID  int64     `gorm:"uniqueIndex:charge_no;uniqueIndex:charge_reference"`
	IssuedAt  time.Time `gorm:"index"`
	Counter   int64     `seq:"charge,scope=TenantID,reset=yearly,date=IssuedAt,gapless"`
	No        string    `gorm:"size:20;uniqueIndex:charge_no" seq:".Counter,format=INV-{yyyy}-{seq:5}"`
	Reference string    `gorm:"size:25;uniqueIndex:charge_reference" seq:".Counter,format=RF{check:rf}{yyyy}{seq:5}"`
}

// End of the page's code.

// From docs/invoices.md:

func match(db *gorm.DB, seq *seqplugin.Plugin, tenant int64, typed string) (charge Charge, err error) {
	_, reference, err := seq.Parse(&Charge{TenantID: tenant}, "Reference", typed) // such as "rf32 2026 0000 1"
	if err != nil {
		return charge, err // ErrUnreadable: match this payment by hand
	}
	err = db.Take(&charge, "tenant_id = ? AND reference = ?", tenant, reference).Error
	return charge, err
}

// End of the page's code.

func TestPaymentIsMatchedByItsReference(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		charges := []Charge{{TenantID: 8, IssuedAt: apptest.Christmas}, {TenantID: 7, IssuedAt: apptest.Christmas}}
		a.Migrate(&Charge{}).Create(&charges)

		paid, err := match(a.DB, a.Seq, 7, "rf32 2026 0000 1")
		require.NoError(t, err)
		require.Equal(t, []any{charges[1].ID, int64(1), "INV-2026-00001", "RF32202600001"}, []any{paid.ID, paid.Counter, paid.No, paid.Reference})
		_, err = match(a.DB, a.Seq, 7, "rf32 2026 0000 2")
		require.ErrorIs(t, err, seqplugin.ErrUnreadable)
	})
}

// From docs/invoices.md:

type Quote struct {
	ID       int64
	TenantID int64   `gorm:"uniqueIndex:tenant_quote"`
	No       *string `gorm:"size:20;uniqueIndex:tenant_quote" seq:"quote,format=Q-{seq:5},scope=TenantID,gapless,manual"`
}

func send(db *gorm.DB, seq *seqplugin.Plugin, id int64) (Quote, error) {
	quote := Quote{ID: id}
	err := seq.Assign(db, &quote, "No")
	return quote, err
}

// End of the page's code.

func TestDoubleClickUsesOneNumber(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Quote{}).Create(&Quote{ID: 42, TenantID: 7})
		for range 2 {
			quote, err := send(a.DB, a.Seq, 42)
			require.NoError(t, err)
			require.Equal(t, "Q-00001", *quote.No)
		}
	})
}

// From docs/invoices.md:

func numberDrafts(db *gorm.DB, seq *seqplugin.Plugin) error {
	var drafts []Quote
	return db.Where(map[string]any{"no": nil}).FindInBatches(&drafts, 1000, func(*gorm.DB, int) error {
		return seq.Assign(db, drafts, "No")
	}).Error
}

// End of the page's code.

func TestMonthEndRunNumbersEveryDraftOnce(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		const drafts = 1200
		a.Migrate(&Quote{}).Create(slices.Repeat([]Quote{{TenantID: 7}}, drafts))
		require.NoError(t, numberDrafts(a.DB, a.Seq))
		require.NoError(t, numberDrafts(a.DB, a.Seq))

		var stored []string
		require.NoError(t, a.DB.Model(&Quote{}).Order("id").Pluck("no", &stored).Error)
		require.Len(t, stored, drafts)
		for i, no := range stored {
			require.Equal(t, fmt.Sprintf("Q-%05d", i+1), no)
		}
	})
}

// From docs/invoices.md:

func withdraw(tx *gorm.DB, seq *seqplugin.Plugin, invoice *Invoice) error {
	if err := tx.Delete(invoice).Error; err != nil {
		return err
	}
	return seq.Rewind(tx, invoice, "No") // pass the loaded record, which tells the tenant and the year
}

// End of the page's code.

func TestWithdrawnInvoiceGivesItsNumberBackOnlyIfItWasTheLast(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		sample := Invoice{TenantID: 7, IssuedAt: apptest.Christmas}
		invoices := slices.Repeat([]Invoice{sample}, 4)
		a.Migrate(&Invoice{}, &Voided{}).Create(&invoices)
		nextAfter := func(withdrawn *Invoice) string {
			require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return withdraw(tx, a.Seq, withdrawn) }))
			return a.PeekAt(a.DB, &sample, "No")
		}
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return void(tx, invoices[2], "sent twice") }))

		require.Equal(t, "INV-2026-00004", nextAfter(&invoices[3]))
		require.Equal(t, "INV-2026-00004", nextAfter(&invoices[1]))
	})
}
