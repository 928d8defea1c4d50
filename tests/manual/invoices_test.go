package manual

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// From docs/invoices.md:

type Invoice struct {
	ID       int64     `gorm:"primaryKey;autoIncrement:false" seq:"invoice_id"`
	TenantID int64     `gorm:"uniqueIndex:tenant_no;index:tenant_date"`
	IssuedAt time.Time `gorm:"index:tenant_date"`
	No       string    `gorm:"size:20;uniqueIndex:tenant_no" seq:"invoice,format=INV-{yyyy}-{seq:5},reset=yearly,date=IssuedAt,scope=TenantID,gapless"`
}

// End of the page's code.

var errBackdated = errors.New("a later invoice exists")

func issueInOrder(db *gorm.DB, invoice Invoice) error {
	// From docs/invoices.md:
	err := db.Transaction(func(tx *gorm.DB) error {
		if err := tx.Create(&invoice).Error; err != nil {
			return err
		}
		later := tx.Clauses(clause.Locking{Strength: "UPDATE"}).Limit(1).
			Find(&[]Invoice{}, "tenant_id = ? AND issued_at > ?", invoice.TenantID, invoice.IssuedAt)
		if later.RowsAffected > 0 {
			return errBackdated // the rollback returns the number
		}
		return later.Error
	})
	// End of the page's code.
	return err
}

// takingTurns keeps concurrent writers from meeting SQLite's busy error.
func takingTurns(a *apptest.App) *apptest.App {
	if a.Server == nil {
		a.LimitToOneConnection()
	}
	return a
}

func TestNumbersFollowDatesUnderRacingWriters(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		takingTurns(a).Migrate(&Invoice{})
		require.NoError(t, issueInOrder(a.DB, Invoice{TenantID: 7, IssuedAt: apptest.Christmas}))
		require.ErrorIs(t, issueInOrder(a.DB, Invoice{TenantID: 7, IssuedAt: apptest.Christmas.Add(-time.Hour)}), errBackdated)

		apptest.Repeatedly(t, 25, func(worker, round int) error {
			jitter := rand.New(rand.NewPCG(uint64(worker), uint64(round))).IntN(3)
			err := issueInOrder(a.DB, Invoice{TenantID: 7, IssuedAt: apptest.Christmas.Add(time.Duration(round+jitter) * time.Minute)})
			if errors.Is(err, errBackdated) {
				return nil
			}
			return err
		})
		var stored []Invoice
		require.NoError(t, a.DB.Order("invoices.no").Find(&stored).Error)
		require.Greater(t, len(stored), 5)
		require.True(t, slices.IsSortedFunc(stored, func(a, b Invoice) int { return a.IssuedAt.Compare(b.IssuedAt) }))
		apptest.RequireAllOK(t, a.Audit(a.DB, &Invoice{}))
	})
}

// From docs/invoices.md:

type Voided struct {
	ID       int64
	TenantID int64 `gorm:"uniqueIndex:tenant_voided"`
	Reason   string
	No       string `gorm:"size:20;uniqueIndex:tenant_voided" seq:"invoice,format=INV-{yyyy}-{seq:5},reset=yearly,scope=TenantID,gapless"`
}

func void(tx *gorm.DB, invoice Invoice, reason string) error {
	voided := Voided{TenantID: invoice.TenantID, No: invoice.No, Reason: reason}
	if err := tx.Clauses(seqplugin.AllowPreset()).Create(&voided).Error; err != nil {
		return err
	}
	return tx.Delete(&invoice).Error
}

// End of the page's code.

func TestVoidedNumberIsNotMissing(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		invoices := slices.Repeat([]Invoice{{TenantID: 7, IssuedAt: apptest.Christmas}}, 3)
		a.Migrate(&Invoice{}, &Voided{}).Create(&invoices)
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return void(tx, invoices[1], "wrong customer") }))

		apptest.RequireAllOK(t, a.Audit(a.DB, &Invoice{}, &Voided{}))
		require.Equal(t, [][2]int64{{2, 2}}, a.Audit(a.DB, &Invoice{})[0].Missing)
	})
}

func TestTenantSetsItsNextNumber(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		db, seq := a.Migrate(&Invoice{}).DB, a.Seq
		check := func(err error) { require.NoError(t, err) }
		// From docs/invoices.md:
		sample := &Invoice{TenantID: 7, IssuedAt: time.Now()}
		check(seq.SetNext(db, sample, "No", 8201))
		next, err := seq.Peek(db, sample, "No") // INV-2026-08201
		// End of the page's code.
		require.NoError(t, err)
		require.Equal(t, sample.IssuedAt.UTC().Format("INV-2006-")+"08201", next)
		a.Create(sample)
		require.Equal(t, next, sample.No)
		apptest.RequireAllOK(t, a.Audit(db, &Invoice{}))
	})
}
