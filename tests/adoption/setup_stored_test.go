package adoption

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestSetupContinuesEachTenantAndYear(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding(models.OldInvoices(1, 2025, 416, 417), models.OldInvoices(1, 2026, 2, 1),
			models.OldInvoices(2, 2026, 9), []models.OldInvoice{{TenantID: 3}})
		require.NoError(t, a.DB.Where("tenant_id = 2").Delete(&models.OldInvoice{}).Error)

		a.LimitToOneConnection().Migrate(&models.OldInvoice{})
		require.Equal(t, "INV-2026-00003", models.CreateOldInvoice(a, 1))
		require.Equal(t, "INV-2026-00010", models.CreateOldInvoice(a, 2))
		require.Equal(t, "INV-2026-00001", models.CreateOldInvoice(a, 3))
		a.Clock.Set(apptest.Christmas.AddDate(-1, 0, 0))
		require.Equal(t, "INV-2025-00418", models.CreateOldInvoice(a, 1))
	})
}

func TestSetupContinuesNumbersThatBeginWithTheYear(t *testing.T) {
	type Slip struct {
		ID int64
		No string `gorm:"size:8;unique" seq:"slip,format={yy}{seq:3},reset=yearly"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		var slip Slip
		a.Holding([]Slip{{No: "26001"}, {No: "26002"}, {No: "26003"}}).Migrate(&Slip{}).Create(&slip)
		require.Equal(t, "26004", slip.No)
	})
}

func TestSetupContinuesTheStandardFormat(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		var order models.Order
		a.Holding([]models.Order{{ID: 3, No: "2019123100100000417"}}).Migrate(&models.Order{}).Create(&order)
		require.Equal(t, models.Order{ID: 418, No: "2026122500100000419"}, order)
	})
}

func TestSetupLeavesAnExistingRowToSync(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&models.OldInvoice{}).Holding(models.OldInvoices(1, 2026, 5), []models.OldInvoice{{TenantID: 1, No: "unreadable"}})
		require.Equal(t, map[string]int64{"inv": 0}, a.Migrate(&models.OldInvoice{}).Counters())
	})
}

// A process that saw the new row alone would start a tenant at 1.
func TestSetupShowsNoRowBeforeItsDerivedRows(t *testing.T) {
	a := apptest.OnServer(t).Define()
	var invoices []models.OldInvoice
	for tenant := range int64(450) {
		invoices = append(invoices, models.OldInvoices(tenant+1, 2026, 7)...)
	}
	a.Holding(invoices).Exec("ALTER TABLE t_sequence ADD CONSTRAINT interrupt CHECK (name <> 'inv:s=99:p=2026')")
	if a.DB.Create(&seqplugin.Sequence{Name: "inv:s=99:p=2026"}).Error == nil {
		t.Skip("this server ignores CHECK")
	}
	require.Error(t, a.Seq.Setup(t.Context(), &models.OldInvoice{}))
	apptest.RequireError(t, a.DB.Create(&models.OldInvoice{TenantID: 99}).Error, seqplugin.ErrNotFound)

	a.Exec("ALTER TABLE t_sequence DROP CONSTRAINT interrupt")
	require.Len(t, a.Migrate(&models.OldInvoice{}).Counters(), 451)
	require.Equal(t, "INV-2026-00008", models.CreateOldInvoice(a, 99))
}

func TestProcessesThatSetUpAtOnceContinueStoredNumbers(t *testing.T) {
	a := apptest.OnServer(t).Holding(models.OldInvoices(1, 2026, 1, 2), models.OldInvoices(2, 2026, 1))
	var processes []*apptest.App
	for range 6 {
		processes = append(processes, a.AnotherProcess())
	}
	apptest.Together(t, len(processes), func(i int) error {
		if err := processes[i].Seq.Setup(t.Context(), &models.OldInvoice{}); err != nil {
			return err
		}
		return processes[i].DB.Create([]models.OldInvoice{{TenantID: 1}, {TenantID: 2}}).Error
	})
	apptest.RequireAllOK(t, a.Audit(a.DB, &models.OldInvoice{}))
	require.Equal(t, map[string]int64{"inv": 0, "inv:s=1:p=2026": 8, "inv:s=2:p=2026": 7}, a.Counters())
}

func TestSetupAsksForSyncWhereItCannotReadTheNumbers(t *testing.T) {
	type Unstored struct {
		ID     int64
		Branch string `gorm:"-"`
		N      int    `seq:"unstored,scope=Branch"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding(models.OldInvoices(1, 2026, 3), []models.OldInvoice{{TenantID: 1, No: "17/b"}},
			[]models.Waybill{{Depot: models.Depot{Region: "north"}, N: 1}}, []Unstored{{N: 1}})
		apptest.RequireError(t, a.Seq.Setup(t.Context(), &models.OldInvoice{}), seqplugin.ErrNotFound, "OldInvoice.No", `"17/b"`, "Sync")
		apptest.RequireError(t, a.Seq.Setup(t.Context(), &models.Waybill{}), seqplugin.ErrNotFound, "Waybill.N", "Sync")
		apptest.RequireError(t, a.Seq.Setup(t.Context(), &Unstored{}), seqplugin.ErrNotFound, "Unstored.N", "Sync")
		require.Empty(t, a.Counters())

		require.NoError(t, a.Seq.Sync(a.DB.Where("no LIKE 'INV-%'"), &models.OldInvoice{}))
		require.NoError(t, a.Seq.Sync(a.DB.Preload("Depot"), &models.Waybill{}))
		a.Exec("UPDATE unstoreds SET n = 0")
		a.Migrate(&models.OldInvoice{}, &models.Waybill{}, &Unstored{})
		require.Equal(t, "INV-2026-00004", models.CreateOldInvoice(a, 1))
	})
}

func TestSetupPicksAStepThatTheFormatCanBear(t *testing.T) {
	type Stepped struct {
		ID      int64  `seq:"key"`
		Gapless int64  `seq:"gapless,gapless"`
		Three   string `seq:"three,format=T-{seq:3}"`
		Five    string `seq:"five,format=T-{seq:5}"`
		Seven   string `seq:"seven,format=T-{seq:7}"`
		Nine    string `seq:"nine,format=T-{seq:9}"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Stepped{})
		for row, step := range map[string]int{"key": 1000, "gapless": 1, "three": 1, "five": 9, "seven": 999, "nine": 1000} {
			require.Equal(t, step, a.Row(row).Step, row)
		}
	})
}

func TestColumnThatGORMDoesNotReadIsNotTakenForBlank(t *testing.T) {
	type Token struct {
		ID int64
		No string `gorm:"size:20;->:false;<-:create" seq:"token,format=T-{seq:4}"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&Token{}))
		a.Exec("INSERT INTO tokens (no) VALUES ('T-0001')")
		apptest.RequireError(t, a.Seq.Setup(t.Context(), &Token{}), seqplugin.ErrNotFound, "Token.No", "->:false")
		apptest.RequireError(t, a.Seq.Sync(a.DB, &Token{}), seqplugin.ErrInvalidTag, "Token.No", "->:false")
	})
}

func TestSetupRefusesStoredNumbersBeyondAFormatOfTheirSequence(t *testing.T) {
	type Slip struct {
		ID int64  `seq:"slip"`
		No string `gorm:"size:8" seq:"slip,format=S{seq:3}"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]Slip{{ID: 1000, No: "S001"}})
		apptest.RequireError(t, a.Seq.Setup(t.Context(), &Slip{}), seqplugin.ErrExhausted, "would start at 1000", "ends at 999")
		require.Empty(t, a.Counters())
	})
}
