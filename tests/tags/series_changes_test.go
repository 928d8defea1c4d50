package tags

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// customer holds the settings, and its statements know only today's.
type customer struct {
	ID      int64
	Pattern string
	Reset   string
}

type statement struct {
	ID         int64
	CustomerID int64 `gorm:"uniqueIndex:customer_no"`
	Customer   customer
	No         string `gorm:"size:32;uniqueIndex:customer_no" seq:"statement,format=.Pattern,reset=.Reset,scope=CustomerID,gapless"`
}

func (s *statement) Pattern() string { return s.Customer.Pattern }
func (s *statement) Reset() string   { return s.Customer.Reset }

func statementFor(a *apptest.App, c customer) string {
	a.T.Helper()
	require.NoError(a.T, a.DB.Save(&c).Error)
	s := statement{Customer: c}
	a.Create(&s)
	return s.No
}

func TestNumberingGoesOnWhenACustomerChangesTheFormat(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&customer{}, &statement{})
		c := customer{ID: 7, Pattern: "INV-{yyyy}-{seq:3}", Reset: "yearly"}
		require.Equal(t, "INV-2026-001", statementFor(a, c))
		c.Pattern = "{yy}/{seq}"
		require.Equal(t, "26/2", statementFor(a, c))

		loaded := a.DB.Preload("Customer").Session(&gorm.Session{})
		reports, err := a.Seq.Audit(loaded, &statement{})
		require.NoError(t, err)
		require.Len(t, reports, 2)
		require.Equal(t, []string{"INV-2026-001"}, reports[0].Unreadable)
		require.Equal(t, "statement:s=7:p=2026", reports[1].Row)
		require.Equal(t, [][2]int64{{1, 1}}, reports[1].Missing)

		apptest.RequireError(t, a.Seq.Sync(loaded, &statement{}), seqplugin.ErrInvalidTag, "INV-2026-001", "Where")
		require.NoError(t, a.Seq.Sync(loaded.Where("no NOT LIKE ?", "INV-%"), &statement{}))
		require.Equal(t, "26/3", statementFor(a, c))
	})
}

func TestFormatThatIsStoredWithItsRecordStaysReadable(t *testing.T) {
	cachedAndGapless(t, &paper{}, "s,format=.Pattern,reset=yearly", func(t *testing.T, a *apptest.App) {
		a.Create([]paper{{Pattern: "INV-{yyyy}-{seq:3}"}, {Pattern: "{yy}/{seq}"}})
		require.Equal(t, []string{"INV-2026-001", "26/2"}, storedNos(a, &paper{}))
		reports, err := a.Seq.Audit(a.DB, &paper{})
		require.NoError(t, err)
		require.Len(t, reports, 1)
		require.True(t, reports[0].OK(), "%+v", reports)
		require.NoError(t, a.Seq.Sync(a.DB, &paper{}))
	})
}

func TestChangeOfPeriodRepeatsNoNumber(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&customer{}, &statement{})
		periods := []string{"", "yearly", "monthly", "daily"}
		var c customer
		for _, from := range periods {
			for _, to := range periods {
				c = customer{ID: c.ID + 1, Pattern: "OLD-{yyyy}{MM}{dd}-{seq}", Reset: from}
				statementFor(a, c)
				c.Pattern = "{yyyy}{MM}{dd}-{seq}"
				require.Equal(t, "20261225-2", statementFor(a, c))

				c.Reset = to
				require.NoError(t, a.DB.Save(&c).Error)
				reports, err := a.Seq.Audit(a.DB.Preload("Customer").Where("customer_id = ?", c.ID), &statement{})
				require.NoError(t, err)
				for _, report := range reports {
					if report.Highest > report.Value {
						require.NoError(t, a.Seq.Advance(t.Context(), report.Row, report.Highest))
					}
				}
				require.Equal(t, "20261225-3", statementFor(a, c), "from %q to %q", from, to)
			}
		}
	})
}

func TestSyncMovesTheCountersOfANewPeriod(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&customer{}, &statement{})
		c := customer{ID: 7, Pattern: "{yyyy}{MM}-{seq}", Reset: "yearly"}
		require.Equal(t, "202612-1", statementFor(a, c))
		c.Reset = "monthly"
		require.NoError(t, a.DB.Save(&c).Error)

		require.NoError(t, a.Seq.Sync(a.DB.Preload("Customer").Where("customer_id = ?", c.ID), &statement{}))
		row, err := a.Seq.RowNameOf(&statement{CustomerID: c.ID, Customer: c}, "No")
		require.NoError(t, err)
		require.EqualValues(t, 1, a.Row(row).Value)
	})
}
