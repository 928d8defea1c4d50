package manual

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// From docs/invoices.md:

type Tenant struct {
	ID     int64
	Format string // such as {.Branch}/{yyyy}/{seq:4+}
	Period string // daily, monthly, yearly or empty
}

type Bill struct {
	ID       int64
	TenantID int64 `gorm:"uniqueIndex:tenant_bill"`
	Tenant   Tenant
	Branch   string
	No       string `gorm:"size:32;uniqueIndex:tenant_bill" seq:"bill,format=.Format,fields=Branch,scope=TenantID,reset=.Period,gapless"`
}

func (b *Bill) Format() string { return b.Tenant.Format }
func (b *Bill) Period() string { return b.Tenant.Period }

// End of the page's code.

// From docs/invoices.md:

func saveSettings(tx *gorm.DB, seq *seqplugin.Plugin, tenant Tenant, next int64) (preview string, err error) {
	if err := tx.Save(&tenant).Error; err != nil {
		return "", err
	}
	sample := &Bill{TenantID: tenant.ID, Tenant: tenant, Branch: "HQ"}
	if next != 0 { // the tenant typed a number
		if err := seq.SetNext(tx, sample, "No", next); err != nil {
			return "", err
		}
	}
	return seq.Peek(tx, sample, "No")
}

// End of the page's code.

func TestSettingsPageSavesAllOrNothing(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Tenant{}, &Bill{})
		useSettingsPage(t, a.Seq, func(do func(*gorm.DB) error) error { return a.DB.Transaction(do) })
	})
}

func TestTenantChangesThePeriodWithNoFurtherStep(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		tenant := Tenant{ID: 7, Format: "{yyyy}{MM}-{seq}", Period: "yearly"}
		issue := func() string {
			bill := Bill{TenantID: tenant.ID, Tenant: tenant}
			a.Create(&bill)
			return bill.No
		}
		a.Migrate(&Tenant{}, &Bill{})
		require.Equal(t, []string{"202612-1", "202612-2", "202612-3"}, []string{issue(), issue(), issue()})

		tenant.Period = "monthly"
		preview, err := saveSettings(a.DB, a.Seq, tenant, 0)
		require.NoError(t, err)
		require.Equal(t, "202612-4", preview)
		require.Equal(t, preview, issue())
	})
}

func TestSettingsPageWorksBehindPgBouncerUnderRowSecurity(t *testing.T) {
	owner := apptest.On(t, testdb.NewOnly(t, testdb.Postgres, "PgBouncer and row-level security")).Migrate(&Tenant{}, &Bill{})
	owner.Exec("ALTER TABLE bills ENABLE ROW LEVEL SECURITY")
	owner.Exec("CREATE POLICY tenants ON bills USING (tenant_id = current_setting('app.tenant')::bigint)")
	dsn := apptest.DSNWithoutDDL(t, owner.Server)
	owner.Exec("GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO " + owner.Server.Name)

	a := apptest.Via(t, owner.Server, owner.Server.BouncerFor(dsn, 2))
	require.NoError(t, a.Seq.Setup(t.Context(), &Bill{}))
	useSettingsPage(t, a.Seq, func(do func(*gorm.DB) error) error {
		return a.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Exec("SELECT set_config('app.tenant', '7', true)").Error)
			return do(tx)
		})
	})
}

func useSettingsPage(t *testing.T, seq *seqplugin.Plugin, inTransaction func(func(*gorm.DB) error) error) {
	var preview string
	save := func(format string, next int64) error {
		return inTransaction(func(tx *gorm.DB) (err error) {
			preview, err = saveSettings(tx, seq, Tenant{ID: 7, Format: format, Period: "yearly"}, next)
			return err
		})
	}
	issue := func() string {
		bill := Bill{TenantID: 7, Branch: "BLR"}
		require.NoError(t, inTransaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Take(&bill.Tenant, 7).Error)
			return tx.Omit("Tenant").Create(&bill).Error
		}))
		return bill.No
	}
	const format = "{.Branch}/{yyyy}/{seq:4+}"

	require.NoError(t, save(format, 82010))
	require.NoError(t, save(format, 8201), "a typo is mended")
	require.Equal(t, "HQ/2026/8201", preview)
	require.Equal(t, "BLR/2026/8201", issue())

	require.ErrorIs(t, save("INV-{seq}", 0), seqplugin.ErrInvalidTag)
	require.ErrorIs(t, save("{yyyy}-{seq}", 5), seqplugin.ErrRegressed)
	require.Equal(t, "BLR/2026/8202", issue())
	require.NoError(t, inTransaction(func(tx *gorm.DB) error {
		reports, err := seq.Audit(tx.Preload("Tenant"), &Bill{})
		require.NoError(t, err)
		apptest.RequireAllOK(t, reports)
		return nil
	}))
}
