package manual

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestDeletingATenantsCountersLeavesThoseOfOthers(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		ctx, db, seq := t.Context(), a.DB, a.Seq
		kept := []string{"invoice", "invoice:s=17", "invoice:s=70", "invoice:s=70:p=2026", "quote:s=7"}
		for _, name := range append([]string{"invoice:s=7", "invoice:s=7:p=2026", "invoice:s=7+blr"}, kept...) {
			a.Define(seqplugin.Sequence{Name: name})
		}

		// From docs/counters.md:
		tenant := seqplugin.RowName("invoice", "7", "") // invoice:s=7
		rows, err := seq.List(ctx)
		for _, row := range rows {
			rest, ok := strings.CutPrefix(row.Name, tenant)
			if ok && (rest == "" || rest[0] == ':' || rest[0] == '+') { // not invoice:s=70
				err = errors.Join(err, db.Delete(&row).Error)
			}
		}
		// End of the page's code.
		require.NoError(t, err)
		require.ElementsMatch(t, kept, slices.Collect(maps.Keys(a.Counters())))
	})
}

func TestPrunedDaysStayAwayIfAuditAndSyncLeaveTheirRecordsOut(t *testing.T) {
	type Pickup struct {
		ID     int64
		ShopID int64
		Day    time.Time
		No     int64 `seq:"pickup,scope=ShopID,reset=daily,date=Day,gapless"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		ctx, db, seq := t.Context(), a.DB, a.Seq
		a.Migrate(&Pickup{}, &Invoice{})
		longAgo, cutOff := apptest.Christmas.AddDate(-1, 0, 0), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		a.Create([]Pickup{{ShopID: 1, Day: longAgo}, {ShopID: 2, Day: longAgo}, {ShopID: 1, Day: cutOff}})
		a.Create(&Invoice{TenantID: 7, IssuedAt: longAgo})

		rows, err := seq.List(ctx)
		require.NoError(t, err)
		for _, row := range rows {
			if _, day, ok := strings.Cut(row.Name, ":p="); ok && strings.HasPrefix(row.Name, "pickup:") && day < "20260101" {
				require.NoError(t, db.Delete(&row).Error)
			}
		}

		apptest.RequireAllOK(t, a.Audit(db.Where("day >= ?", cutOff), &Pickup{}))
		require.NoError(t, seq.Sync(db.Where("day >= ?", cutOff), &Pickup{}))
		require.Equal(t, []string{"invoice", "invoice:s=7:p=2025", "invoice_id", "pickup", "pickup:s=1:p=20260101"},
			slices.Sorted(maps.Keys(a.Counters())))
	})
}

func TestImportMovesTheCounters(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		db, seq := a.Migrate(&Invoice{}).DB, a.Seq
		invoices := []Invoice{{TenantID: 7, IssuedAt: apptest.Christmas, No: "INV-2026-00417"}}
		// From docs/counters.md:
		err := db.Transaction(func(tx *gorm.DB) error {
			if err := tx.Clauses(seqplugin.AllowPreset()).CreateInBatches(invoices, 500).Error; err != nil {
				return err
			}
			return seq.Sync(tx, &Invoice{})
		})
		// End of the page's code.
		require.NoError(t, err)
		require.EqualValues(t, 417, a.Row("invoice:s=7:p=2026").Value)
	})
}

func TestWiderFormatGoesOnWithNoExtend(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		narrow := a.Restart(t, Document{}, "invoice,format=I{seq:1},gapless,start=9").Migrate(&Document{})
		narrow.Create(&Document{Date: apptest.Christmas})
		record := Document{Date: apptest.Christmas}
		require.ErrorIs(t, narrow.DB.Create(&record).Error, seqplugin.ErrExhausted)

		a.Restart(t, Document{}, "invoice,format=I{seq:2},gapless,start=9").Migrate(&Document{}).Create(&record)
		require.Equal(t, "I10", record.No)
	})
}

func TestEarlierFormatIsStillRead(t *testing.T) {
	// From docs/counters.md:
	type Invoice struct {
		ID int64
		No string `gorm:"size:20;uniqueIndex" seq:"invoice,format=INV-{seq:5},was=I-{seq:3},gapless"` // I-042, then INV-00043
	}
	// End of the page's code.
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		var next Invoice
		a.Holding([]Invoice{{No: "I-042"}}).Migrate(&Invoice{}).Create(&next)
		require.Equal(t, "INV-00043", next.No)
		require.Empty(t, a.AuditOne(a.DB, &Invoice{}).Unreadable)
	})
}

func TestEarlierFormatWithoutThePeriodCountsInItsOldCounter(t *testing.T) {
	type Note struct {
		ID       int64
		TenantID int64  `gorm:"uniqueIndex:tenant_note"`
		No       string `gorm:"size:20;uniqueIndex:tenant_note"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		deploy := func(tag string) *apptest.App {
			return a.AnotherProcess(seqplugin.WithTag(Note{}, "No", "note,scope=TenantID,gapless,"+tag)).Migrate(&Note{})
		}
		old := deploy("format=I-{seq:3}")
		old.Create([]Note{{TenantID: 7}, {TenantID: 7}})
		b := deploy("format=INV-{yyyy}-{seq:5},reset=yearly,was=I-{seq:3}")
		last := Note{TenantID: 7}
		b.Create(&last)
		old.Create(&Note{TenantID: 7})
		require.Equal(t, "INV-2026-00001", last.No)

		require.NoError(t, b.DB.Delete(&last).Error)
		require.NoError(t, b.Seq.Rewind(b.DB, &last, "No"))
		b.Sync(&Note{})
		require.Equal(t, last.No, b.PeekAt(b.DB, &last, "No"))
		report := b.AuditOne(b.DB, &Note{})
		require.True(t, report.OK())
		require.Equal(t, []any{"note:s=7", int64(3)}, []any{report.Row, report.Count})
		_, stored, err := b.Seq.Parse(&Note{TenantID: 7}, "No", "i 2")
		require.NoError(t, err)
		require.Equal(t, "I-002", stored)
	})
}
