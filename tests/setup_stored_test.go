package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
)

func TestSetupContinuesEachTenantAndYear(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding(oldInvoices(1, 2025, 416, 417), oldInvoices(1, 2026, 2, 1), oldInvoices(2, 2026, 9), []OldInvoice{{TenantID: 3}})
		require.NoError(t, a.db.Where("tenant_id = 2").Delete(&OldInvoice{}).Error)

		a.limitToOneConnection().migrate(&OldInvoice{})
		require.Equal(t, "INV-2026-00003", a.createOldInvoice(1))
		require.Equal(t, "INV-2026-00010", a.createOldInvoice(2))
		require.Equal(t, "INV-2026-00001", a.createOldInvoice(3))
		a.clock.Set(christmas.AddDate(-1, 0, 0))
		require.Equal(t, "INV-2025-00418", a.createOldInvoice(1))
	})
}

func TestSetupContinuesNumbersThatBeginWithTheYear(t *testing.T) {
	type Slip struct {
		ID int64
		No string `gorm:"size:8;unique" seq:"slip,format={yy}{seq:3},reset=yearly"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		var slip Slip
		a.holding([]Slip{{No: "26001"}, {No: "26002"}, {No: "26003"}}).migrate(&Slip{}).create(&slip)
		require.Equal(t, "26004", slip.No)
	})
}

func TestSetupContinuesTheStandardFormat(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		var order Order
		a.holding([]Order{{ID: 3, No: "2019123100100000417"}}).migrate(&Order{}).create(&order)
		require.Equal(t, Order{ID: 418, No: "2026122500100000419"}, order)
	})
}

func TestSetupLeavesAnExistingRowToSync(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&OldInvoice{}).holding(oldInvoices(1, 2026, 5), []OldInvoice{{TenantID: 1, No: "unreadable"}})
		require.Equal(t, map[string]int64{"inv": 0}, a.migrate(&OldInvoice{}).counters())
	})
}

// A process that saw the new row alone would start a tenant at 1.
func TestSetupShowsNoRowBeforeItsDerivedRows(t *testing.T) {
	a := serverApp(t).define()
	var invoices []OldInvoice
	for tenant := range int64(450) {
		invoices = append(invoices, oldInvoices(tenant+1, 2026, 7)...)
	}
	a.holding(invoices).exec("ALTER TABLE t_sequence ADD CONSTRAINT interrupt CHECK (name <> 'inv:s=99:p=2026')")
	if a.db.Create(&seqplugin.Sequence{Name: "inv:s=99:p=2026"}).Error == nil {
		t.Skip("this server ignores CHECK")
	}
	require.Error(t, a.seq.Setup(t.Context(), &OldInvoice{}))
	requireError(t, a.db.Create(&OldInvoice{TenantID: 99}).Error, seqplugin.ErrNotFound)

	a.exec("ALTER TABLE t_sequence DROP CONSTRAINT interrupt")
	require.Len(t, a.migrate(&OldInvoice{}).counters(), 451)
	require.Equal(t, "INV-2026-00008", a.createOldInvoice(99))
}

func TestProcessesThatSetUpAtOnceContinueStoredNumbers(t *testing.T) {
	a := serverApp(t).holding(oldInvoices(1, 2026, 1, 2), oldInvoices(2, 2026, 1))
	var processes []*app
	for range 6 {
		processes = append(processes, a.anotherProcess())
	}
	together(t, len(processes), func(i int) error {
		if err := processes[i].seq.Setup(t.Context(), &OldInvoice{}); err != nil {
			return err
		}
		return processes[i].db.Create([]OldInvoice{{TenantID: 1}, {TenantID: 2}}).Error
	})
	requireAllOK(t, a.audit(a.db, &OldInvoice{}))
	require.Equal(t, map[string]int64{"inv": 0, "inv:s=1:p=2026": 8, "inv:s=2:p=2026": 7}, a.counters())
}

func TestSetupAsksForSyncWhereItCannotReadTheNumbers(t *testing.T) {
	type Unstored struct {
		ID     int64
		Branch string `gorm:"-"`
		N      int    `seq:"unstored,scope=Branch"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding(oldInvoices(1, 2026, 3), []OldInvoice{{TenantID: 1, No: "17/b"}}, []Waybill{{Depot: Depot{Region: "north"}, N: 1}}, []Unstored{{N: 1}})
		requireError(t, a.seq.Setup(t.Context(), &OldInvoice{}), seqplugin.ErrNotFound, "OldInvoice.No", `"17/b"`, "Sync")
		requireError(t, a.seq.Setup(t.Context(), &Waybill{}), seqplugin.ErrNotFound, "Waybill.N", "Sync")
		requireError(t, a.seq.Setup(t.Context(), &Unstored{}), seqplugin.ErrNotFound, "Unstored.N", "Sync")
		require.Empty(t, a.counters())

		require.NoError(t, a.seq.Sync(a.db.Where("no LIKE 'INV-%'"), &OldInvoice{}))
		require.NoError(t, a.seq.Sync(a.db.Preload("Depot"), &Waybill{}))
		a.exec("UPDATE unstoreds SET n = 0")
		a.migrate(&OldInvoice{}, &Waybill{}, &Unstored{})
		require.Equal(t, "INV-2026-00004", a.createOldInvoice(1))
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
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Stepped{})
		for row, step := range map[string]int{"key": 1000, "gapless": 1, "three": 1, "five": 9, "seven": 999, "nine": 1000} {
			require.Equal(t, step, a.row(row).Step, row)
		}
	})
}

func TestColumnThatGORMDoesNotReadIsNotTakenForBlank(t *testing.T) {
	type Token struct {
		ID int64
		No string `gorm:"size:20;->:false;<-:create" seq:"token,format=T-{seq:4}"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		require.NoError(t, a.db.AutoMigrate(&Token{}))
		a.exec("INSERT INTO tokens (no) VALUES ('T-0001')")
		requireError(t, a.seq.Setup(t.Context(), &Token{}), seqplugin.ErrNotFound, "Token.No", "->:false")
		requireError(t, a.seq.Sync(a.db, &Token{}), seqplugin.ErrInvalidTag, "Token.No", "->:false")
	})
}
