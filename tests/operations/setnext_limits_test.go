package operations

import (
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestSetNextRefusesWhatCannotBeHeldAndCreatesNoRow(t *testing.T) {
	type slip struct {
		ID       int64
		TenantID int64
		Small    int8   `seq:"small,scope=TenantID"`
		Fixed    string `seq:"fixed,scope=TenantID,format=S{seq:3},gapless"`
		Short    string `gorm:"size:3" seq:"short,scope=TenantID,format=S{seq},gapless"`
		Capped   int64  `seq:"capped,scope=TenantID,gapless"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "small"}, seqplugin.Sequence{Name: "capped", Max: 500}).Migrate(&slip{})
		before := a.Counters()
		record := slip{TenantID: 1}
		limits := map[string]int64{"Small": 127, "Fixed": 999, "Short": 99, "Capped": 500}
		for field, most := range limits {
			for _, next := range []int64{math.MinInt64, 0, most + 1, math.MaxInt64} {
				err := a.Seq.SetNext(a.DB, record, field, next)
				apptest.RequireError(t, err, seqplugin.ErrExhausted, "slip."+field, "from 1 to "+strconv.FormatInt(most, 10))
			}
		}
		require.ErrorIs(t, a.Seq.SetNext(a.DB, record, "TenantID", 5), seqplugin.ErrInvalidTag)
		require.ErrorIs(t, a.Seq.SetNext(a.DB, slip{}, "Fixed", 5), seqplugin.ErrInvalidTag, "no scope")
		require.ErrorIs(t, a.Seq.SetNext(nil, record, "Fixed", 5), gorm.ErrInvalidData)
		require.Error(t, a.Seq.SetNext(a.DB, nil, "Fixed", 5))
		require.NoError(t, a.Seq.SetNext(a.DB.Session(&gorm.Session{DryRun: true}), record, "Fixed", 5))
		require.Equal(t, before, a.Counters())

		for field, most := range limits {
			require.NoError(t, a.Seq.SetNext(a.DB, record, field, most))
		}
		a.Create(&record)
		require.Equal(t, slip{ID: 1, TenantID: 1, Small: 127, Fixed: "S999", Short: "S99", Capped: 500}, record)
	})
}

func TestSetNextReachesOnePeriodOfOneScope(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&models.DatedInvoice{})
		nextYear := apptest.Christmas.Add(30 * 24 * time.Hour)
		require.NoError(t, a.Seq.SetNext(a.DB, models.DatedInvoice{TenantID: 1, IssuedAt: apptest.Christmas}, "No", 8201))
		require.NoError(t, a.Seq.Extend(t.Context(), "invoice", 99_999))
		invoices := []models.DatedInvoice{
			{TenantID: 1, IssuedAt: apptest.Christmas}, {TenantID: 1, IssuedAt: nextYear}, {TenantID: 2, IssuedAt: apptest.Christmas},
		}
		a.Create(invoices)
		for i, want := range []string{"INV-2026-08201", "INV-2027-00001", "INV-2026-00001"} {
			require.Equal(t, want, invoices[i].No)
		}
		apptest.RequireAllOK(t, a.Audit(a.DB, &models.DatedInvoice{}))
	})
}

func TestSetNextOfASequencesOwnRowLeavesTheStartOfItsDerivedRows(t *testing.T) {
	type headOfficeVoucher struct {
		ID int64
		No int64 `seq:"voucher,gapless"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		v := vouchers{App: a.Migrate(&voucher{}, &headOfficeVoucher{})}
		require.NoError(t, a.Seq.SetNext(a.DB, headOfficeVoucher{}, "No", 500))
		require.Equal(t, "500", a.PeekAt(a.DB, headOfficeVoucher{}, "No"))
		require.EqualValues(t, 1, v.create(a.DB, 1))
	})
}

func TestSetNextNeverGoesBelowNumbersThatPrecedeTheMin(t *testing.T) {
	onEachCounter(t, func(t *testing.T, v vouchers) {
		require.NoError(t, v.setNext(v.DB, 1, 8201))
		require.NoError(t, v.DB.Clauses(seqplugin.AllowPreset()).Create(&voucher{TenantID: 1, No: 500}).Error)
		v.Sync(&voucher{})
		apptest.RequireError(t, v.setNext(v.DB, 1, 500), seqplugin.ErrRegressed, "allowed is 501")
		require.NoError(t, v.setNext(v.DB, 1, 501))
		require.EqualValues(t, 501, v.create(v.DB, 1))
		require.True(t, v.audit(1).OK())
	})
}

func TestSetNextAllowsOnlyTheCachedNumbersThatThisProcessHolds(t *testing.T) {
	type stub struct {
		ID int64 `seq:"stub"`
	}
	a := apptest.OnServer(t, seqplugin.WithoutPrefetch()).Define(seqplugin.Sequence{Name: "stub", Step: 100}).Migrate(&stub{})
	other := a.AnotherProcess(seqplugin.WithoutPrefetch())
	require.EqualValues(t, 1, a.Next("stub"))
	require.EqualValues(t, 101, other.Next("stub"))
	setNext := func(next int64) error { return a.Seq.SetNext(a.DB, stub{}, "ID", next) }

	for _, taken := range []int64{1, 150} {
		apptest.RequireError(t, setNext(taken), seqplugin.ErrRegressed, "stub.ID", "allowed is 2 in this process", "201 in any")
	}
	for _, next := range []int64{2, 50, 201, 5000} {
		require.NoError(t, setNext(next))
		require.Equal(t, next, a.Next("stub"))
	}
	require.EqualValues(t, 102, other.Next("stub"))
}

func TestSetNextCreatesThePerTableRowAboveTheStoredKeys(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]models.Member{{ID: 7}})
		apptest.RequireError(t, a.Seq.SetNext(a.DB, models.Member{}, "ID", 7), seqplugin.ErrRegressed, "allowed is 8")
		require.NoError(t, a.Seq.SetNext(a.DB, models.Member{}, "ID", 70))
		var member models.Member
		a.Create(&member)
		require.EqualValues(t, 70, member.ID)
	})
}

func TestSetNextMakesUpNoSequence(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		v := vouchers{App: a.Define()}
		apptest.RequireError(t, v.setNext(a.DB, 1, 5), seqplugin.ErrNotFound, "voucher.No", "Setup")
	})
}

func TestSetNextOnlyJumpsInATableWithoutMin(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		v := vouchers{App: a.Migrate(&voucher{})}
		require.NoError(t, v.setNext(a.DB, 1, 820))
		apptest.RequireError(t, v.setNext(a.DB, 1, 82), seqplugin.ErrRegressed, "allowed is 820")
		require.EqualValues(t, 820, v.create(a.DB, 1))
	}, seqplugin.WithColumns(seqplugin.Columns{Min: seqplugin.NoColumn}))
}

func TestSetNextRefusesARowThatJavaShares(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		models.WithDockets(a)
		apptest.RequireError(t, a.Seq.SetNext(a.DB, models.Docket{}, "ID", 5000), seqplugin.ErrInvalidSequence, "Docket.ID", "Advance")
		require.NoError(t, a.Seq.SetNext(a.DB, models.Docket{TenantID: 1}, "No", 5000), "Java never sees a derived row")
	}, seqplugin.WithJavaInterop())
}

func TestSetNextRefusesARowThatFollowsTheClock(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		models.WithDockets(a)
		apptest.RequireError(t, a.Seq.SetNext(a.DB, models.Docket{}, "ID", 5000), seqplugin.ErrInvalidSequence, "Docket.ID", "time floor")
	}, seqplugin.WithTimeFloor("docket_id"))
}
