package operations

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestSyncContinuesEachCounterAfterAnImport(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&models.OldInvoice{}).LimitToOneConnection()
		require.Equal(t, "INV-2026-00001", models.CreateOldInvoice(a, 1))
		imported := slices.Concat(models.OldInvoices(1, 2026, 3, 2), models.OldInvoices(1, 2025, 417), models.OldInvoices(2, 2026, 9))
		require.NoError(t, a.DB.Clauses(seqplugin.AllowPreset()).Create(&imported).Error)
		require.NoError(t, a.DB.Delete(&imported[0]).Error, "a soft-deleted record keeps its number")

		a.Sync(&models.OldInvoice{})
		require.Equal(t, map[string]int64{"inv": 0, "inv:s=1:p=2025": 417, "inv:s=1:p=2026": 3, "inv:s=2:p=2026": 9}, a.Counters())
		require.Equal(t, "INV-2026-00004", models.CreateOldInvoice(a, 1))
		require.Equal(t, "INV-2026-00010", models.CreateOldInvoice(a, 2))
		require.Equal(t, "INV-2026-00001", models.CreateOldInvoice(a, 3))
	})
}

func TestSyncCreatesTheTableAndItsRowsAndNeverLowersOne(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding(models.OldInvoices(1, 2026, 1, 2, 3)).Sync(&models.OldInvoice{})
		require.Equal(t, seqplugin.Sequence{Name: "inv:s=1:p=2026", Code: "00000", Value: 3, Max: 99999, Step: 1}, a.Row("inv:s=1:p=2026"))

		a.Exec("DELETE FROM old_invoices WHERE no > 'INV-2026-00001'")
		a.Sync(&models.OldInvoice{})
		require.Equal(t, "INV-2026-00004", models.CreateOldInvoice(a, 1))
	})
}

func TestSyncTakesTheHighestOfAllModelsAndDropsThisProcesssBlock(t *testing.T) {
	type Quote struct {
		ID int64
		No string `gorm:"size:16" seq:"paper,format=Q{seq}"`
	}
	type Receipt struct {
		ID int64
		N  *int32 `seq:"paper,nocycle"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Quote{}, &Receipt{}).Create(&Quote{})
		a.Holding([]Quote{{No: "Q9"}, {No: "Q10"}, {No: ""}}, []Receipt{{N: apptest.Ptr[int32](8)}, {}})
		a.Sync(&Receipt{}, &Quote{})
		require.EqualValues(t, 11, a.Next("paper"), "Q10 is above Q9, though it sorts before it")
	})
}

func TestSyncAfterAChangeOfScopeOrPeriod(t *testing.T) {
	type Paper struct {
		ID, TenantID int64
		IssuedAt     time.Time
		No           string `gorm:"size:16" seq:"paper,format=P{yyyy}{MM}-{seq:4},date=IssuedAt,gapless"`
	}
	const printed = "paper,format=P{yyyy}{MM}-{seq:4},date=IssuedAt,gapless,"
	february := apptest.Christmas.AddDate(0, -10, 0)
	for change, want := range map[string]map[string]int64{
		"scope=TenantID":        {"paper": 3, "paper:s=1": 3, "paper:s=2": 2},
		"reset=monthly":         {"paper": 3, "paper:p=202602": 1, "paper:p=202612": 3},
		"reset=yearly,fiscal=4": {"paper": 3, "paper:p=2025": 1, "paper:p=2026": 3},
	} {
		t.Run(change, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				a.Migrate(&Paper{}).Create([]Paper{
					{TenantID: 1, IssuedAt: february}, {TenantID: 2, IssuedAt: apptest.Christmas}, {TenantID: 1, IssuedAt: apptest.Christmas},
				})
				a.AnotherProcess(seqplugin.WithTag(Paper{}, "No", printed+change)).Sync(&Paper{})
				require.Equal(t, want, a.Counters())
			})
		})
	}
}

func TestSyncFindsARecordsPeriod(t *testing.T) {
	type Printed struct {
		ID       int64
		IssuedAt *time.Time
		No       string `gorm:"size:16" seq:"printed,format={yy}/{seq:3},reset=yearly,date=IssuedAt"`
	}
	type Dated struct {
		ID       int64
		IssuedAt time.Time
		N        int `seq:"dated,reset=monthly,date=IssuedAt"`
	}
	in := func(year int) *time.Time { return apptest.Ptr(time.Date(year, 6, 15, 12, 0, 0, 0, time.UTC)) }
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]Printed{
			{No: "24/001", IssuedAt: in(2025)}, // the printed date comes first
			{No: "71/002", IssuedAt: in(1971)}, // the century is the one nearest the record's date,
			{No: "70/003"},                     // or else nearest the clock
			{No: "99/004"},
		}, []Dated{{N: 5, IssuedAt: *in(2020)}})
		a.Sync(&Printed{}, &Dated{})
		require.Equal(t, map[string]int64{
			"printed": 0, "printed:p=2024": 1, "printed:p=1971": 2, "printed:p=2070": 3, "printed:p=1999": 4,
			"dated": 0, "dated:p=202006": 5,
		}, a.Counters())
	})
}

func TestSyncAndAuditSayWhenThePeriodCannotBeTold(t *testing.T) {
	type Undated struct {
		ID int64
		N  int `seq:"undated,reset=yearly"`
	}
	type BlankDate struct {
		ID       int64
		IssuedAt *time.Time
		N        int `seq:"blank,reset=yearly,date=IssuedAt"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]Undated{{N: 5}}, []BlankDate{{N: 5}})
		for field, model := range map[string]any{"Undated.N": &Undated{}, "BlankDate.N": &BlankDate{}} {
			apptest.RequireError(t, a.Seq.Sync(a.DB, model), seqplugin.ErrInvalidTag, field, "period", "date")
			_, err := a.Seq.Audit(a.DB, model)
			apptest.RequireError(t, err, seqplugin.ErrInvalidTag, field, "period", "date")
		}
		require.Empty(t, a.Counters())
	})
}

func TestUnreadableValueFailsSyncBeforeItMovesAnything(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&models.OldInvoice{})
		a.Holding([]models.Member{{ID: 40}}, models.OldInvoices(1, 2026, 3),
			[]models.OldInvoice{{TenantID: 2, No: "inv-2026-00004"}, {TenantID: 3}})

		err := a.Seq.Sync(a.DB, &models.Member{}, &models.OldInvoice{})
		apptest.RequireError(t, err, seqplugin.ErrInvalidTag, "OldInvoice.No", `"inv-2026-00004"`, "Where")
		require.Equal(t, map[string]int64{"inv": 0}, a.Counters())

		require.NoError(t, a.Seq.Sync(a.DB.Where("tenant_id <> 2"), &models.OldInvoice{}))
		require.Equal(t, map[string]int64{"inv": 0, "inv:s=1:p=2026": 3}, a.Counters())
	})
}

func TestNumberAboveItsRowsMaxFailsSyncBeforeItMovesAnything(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "inv", Max: 100}).Holding(models.OldInvoices(1, 2026, 3), models.OldInvoices(2, 2026, 101))
		apptest.RequireError(t, a.Seq.Sync(a.DB, &models.OldInvoice{}), seqplugin.ErrExhausted, "inv:s=2:p=2026", "101", "Extend")
		require.Equal(t, map[string]int64{"inv": 0}, a.Counters())
	})
}

func TestSyncMovesARowThatMayWrapOnlyInItsLowerHalf(t *testing.T) {
	type Token struct {
		ID int64
		N  int `seq:"token"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "token", Value: 3, Max: 1000}).Holding([]Token{{N: 400}}).Sync(&Token{})
		require.EqualValues(t, 400, a.Row("token").Value)

		a.Holding([]Token{{N: 990}}, []models.Member{{ID: 40}})
		apptest.RequireError(t, a.Seq.Sync(a.DB, &models.Member{}, &Token{}), nil, `"token"`, "990", "Advance")
		require.Equal(t, map[string]int64{"token": 400}, a.Counters())

		require.NoError(t, a.Seq.Advance(t.Context(), "token", 990))
		a.Sync(&Token{})
	})
}

func TestSyncAndAuditRefuseWhatIsNoTaggedModel(t *testing.T) {
	type BadTag struct {
		ID int64 `seq:"id,sometimes"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]models.Member{{ID: 40}})
		for _, c := range []struct {
			model any
			kind  error
			word  string
		}{
			{"members", gorm.ErrInvalidData, "GORM model"},
			{nil, gorm.ErrInvalidData, "GORM model"},
			{&BadTag{}, seqplugin.ErrInvalidTag, "BadTag.ID"},
		} {
			apptest.RequireError(t, a.Seq.Sync(a.DB, &models.Member{}, c.model), c.kind, c.word)
			_, err := a.Seq.Audit(a.DB, &models.Member{}, c.model)
			apptest.RequireError(t, err, c.kind, c.word)
		}
		apptest.RequireError(t, a.Seq.Sync(nil, &models.Member{}), gorm.ErrInvalidData, "nil")
		require.Empty(t, a.Counters())
	})
}

func TestSyncAndAuditEndWithTheContext(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]models.Member{{ID: 40}})
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, a.Seq.Sync(a.DB.WithContext(ctx), &models.Member{}), context.Canceled)
		_, err := a.Seq.Audit(a.DB.WithContext(ctx), &models.Member{})
		require.ErrorIs(t, err, context.Canceled)
		require.Empty(t, a.Counters())
	})
}

func TestSyncInTheTransactionOfAnImport(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		models.CreateOldInvoice(a.Migrate(&models.OldInvoice{}).LimitToOneConnection(), 1)
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
			// The transaction now holds the lock of a row that Sync has to move.
			require.NoError(t, tx.Create(&models.OldInvoice{TenantID: 1}).Error)
			require.NoError(t, tx.Clauses(seqplugin.AllowPreset()).Create(slices.Concat(models.OldInvoices(1, 2026, 3),
				models.OldInvoices(2, 2026, 1))).Error)
			require.NoError(t, a.Seq.Sync(tx, &models.OldInvoice{}))
			require.NoError(t, tx.Create([]models.OldInvoice{{TenantID: 1}, {TenantID: 2}}).Error)
			apptest.RequireAllOK(t, a.Audit(tx, &models.OldInvoice{}))
			return nil
		}))
		require.Equal(t, map[string]int64{"inv": 0, "inv:s=1:p=2026": 4, "inv:s=2:p=2026": 2}, a.Counters())
	})
}

func TestSyncInAnImportThatRollsBackLeavesNoGapAndNoRepeat(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		models.CreateOldInvoice(a.Migrate(&models.OldInvoice{}, &models.Member{}).LimitToOneConnection(), 1)
		undo := errors.New("undo")
		require.ErrorIs(t, a.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Clauses(seqplugin.AllowPreset()).Create(models.OldInvoices(1, 2026, 2, 3)).Error)
			require.NoError(t, tx.Create(&models.Member{ID: 5000}).Error)
			require.NoError(t, a.Seq.Sync(tx, &models.OldInvoice{}, &models.Member{}))
			require.EqualValues(t, 5001, models.CreateMember(a, tx))
			return undo
		}), undo)
		require.Equal(t, "INV-2026-00002", models.CreateOldInvoice(a, 1))
		require.LessOrEqual(t, models.CreateMember(a, a.DB), a.Row("members.id").Value)
	})
}

func TestSyncWithAConditionStartsANewKeyAboveTheRecordsLeftOut(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]models.OldInvoice{{ID: 1, TenantID: 1, No: "INV-2026-00001"}, {ID: 2, TenantID: 1, No: "17/b"}})
		require.NoError(t, a.Seq.Sync(a.DB.Where("no LIKE 'INV-%'"), &models.OldInvoice{}))
		require.Equal(t, "INV-2026-00002", models.CreateOldInvoice(a, 1))
	}, seqplugin.WithTag(models.OldInvoice{}, "ID", "id,pertable"))
}

func TestSyncAndAuditTakeTheModelOfTheChainOrAskForOne(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&models.OldInvoice{}).Holding(models.OldInvoices(7, 2026, 1, 2))
		apptest.RequireError(t, a.Seq.Sync(a.DB), gorm.ErrInvalidData, "Sync got no model")
		apptest.RequireError(t, apptest.ErrorOf(a.Seq.Audit(a.DB)), gorm.ErrInvalidData, "Audit got no model")

		require.False(t, a.AuditOne(a.DB.Model(&models.OldInvoice{})).OK())
		require.NoError(t, a.Seq.Sync(a.DB.Model(&models.OldInvoice{})))
		require.True(t, a.AuditOne(a.DB.Model(&models.OldInvoice{})).OK())
		require.EqualValues(t, 2, a.Row("inv:s=7:p=2026").Value)
	})
}
