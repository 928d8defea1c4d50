package manual

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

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

		// From docs/counters.md:
		rows, err := seq.List(ctx)
		for _, row := range rows {
			_, day, ok := strings.Cut(row.Name, ":p=")
			if ok && strings.HasPrefix(row.Name, "pickup:") && day < "20260101" {
				err = errors.Join(err, db.Delete(&row).Error)
			}
		}
		// End of the page's code.
		require.NoError(t, err)

		apptest.RequireAllOK(t, a.Audit(db.Where("day >= ?", cutOff), &Pickup{}))
		require.NoError(t, seq.Sync(db.Where("day >= ?", cutOff), &Pickup{}))
		require.Equal(t, []string{"invoice", "invoice:s=7:p=2025", "invoice_id", "pickup", "pickup:s=1:p=20260101"},
			slices.Sorted(maps.Keys(a.Counters())))
	})
}
