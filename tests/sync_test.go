package tests

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

func TestSyncContinuesEachCounterAfterAnImport(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&OldInvoice{}).limitToOneConnection()
		require.Equal(t, "INV-2026-00001", a.createOldInvoice(1))
		imported := slices.Concat(oldInvoices(1, 2026, 3, 2), oldInvoices(1, 2025, 417), oldInvoices(2, 2026, 9))
		require.NoError(t, a.db.Clauses(seqplugin.AllowPreset()).Create(&imported).Error)
		require.NoError(t, a.db.Delete(&imported[0]).Error, "a soft-deleted record keeps its number")

		a.sync(&OldInvoice{})
		require.Equal(t, map[string]int64{"inv": 0, "inv:s=1:p=2025": 417, "inv:s=1:p=2026": 3, "inv:s=2:p=2026": 9}, a.counters())
		require.Equal(t, "INV-2026-00004", a.createOldInvoice(1))
		require.Equal(t, "INV-2026-00010", a.createOldInvoice(2))
		require.Equal(t, "INV-2026-00001", a.createOldInvoice(3))
	})
}

func TestSyncCreatesTheTableAndItsRowsAndNeverLowersOne(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding(oldInvoices(1, 2026, 1, 2, 3)).sync(&OldInvoice{})
		require.Equal(t, seqplugin.Sequence{Name: "inv:s=1:p=2026", Code: "00000", Value: 3, Max: 99999, Step: 1}, a.row("inv:s=1:p=2026"))

		a.exec("DELETE FROM old_invoices WHERE no > 'INV-2026-00001'")
		a.sync(&OldInvoice{})
		require.Equal(t, "INV-2026-00004", a.createOldInvoice(1))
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
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Quote{}, &Receipt{}).create(&Quote{})
		a.holding([]Quote{{No: "Q9"}, {No: "Q10"}, {No: ""}}, []Receipt{{N: ptr[int32](8)}, {}})
		a.sync(&Receipt{}, &Quote{})
		require.EqualValues(t, 11, a.next("paper"), "Q10 is above Q9, though it sorts before it")
	})
}

func TestSyncAfterAChangeOfScopeOrPeriod(t *testing.T) {
	type Paper struct {
		ID, TenantID int64
		IssuedAt     time.Time
		No           string `gorm:"size:16" seq:"paper,format=P{yyyy}{MM}-{seq:4},date=IssuedAt,gapless"`
	}
	const printed = "paper,format=P{yyyy}{MM}-{seq:4},date=IssuedAt,gapless,"
	february := christmas.AddDate(0, -10, 0)
	for change, want := range map[string]map[string]int64{
		"scope=TenantID":        {"paper": 3, "paper:s=1": 3, "paper:s=2": 2},
		"reset=monthly":         {"paper": 3, "paper:p=202602": 1, "paper:p=202612": 3},
		"reset=yearly,fiscal=4": {"paper": 3, "paper:p=2025": 1, "paper:p=2026": 3},
	} {
		t.Run(change, func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, a *app) {
				a.migrate(&Paper{}).create([]Paper{{TenantID: 1, IssuedAt: february}, {TenantID: 2, IssuedAt: christmas}, {TenantID: 1, IssuedAt: christmas}})
				a.anotherProcess(seqplugin.WithTag(Paper{}, "No", printed+change)).sync(&Paper{})
				require.Equal(t, want, a.counters())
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
	in := func(year int) *time.Time { return ptr(time.Date(year, 6, 15, 12, 0, 0, 0, time.UTC)) }
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding([]Printed{
			{No: "24/001", IssuedAt: in(2025)}, // the printed date comes first
			{No: "71/002", IssuedAt: in(1971)}, // the century is the one nearest the record's date,
			{No: "70/003"},                     // or else nearest the clock
			{No: "99/004"},
		}, []Dated{{N: 5, IssuedAt: *in(2020)}})
		a.sync(&Printed{}, &Dated{})
		require.Equal(t, map[string]int64{
			"printed": 0, "printed:p=2024": 1, "printed:p=1971": 2, "printed:p=2070": 3, "printed:p=1999": 4,
			"dated": 0, "dated:p=202006": 5,
		}, a.counters())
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
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding([]Undated{{N: 5}}, []BlankDate{{N: 5}})
		for field, model := range map[string]any{"Undated.N": &Undated{}, "BlankDate.N": &BlankDate{}} {
			requireError(t, a.seq.Sync(a.db, model), seqplugin.ErrInvalidTag, field, "period", "date")
			_, err := a.seq.Audit(a.db, model)
			requireError(t, err, seqplugin.ErrInvalidTag, field, "period", "date")
		}
		require.Empty(t, a.counters())
	})
}

func TestUnreadableValueFailsSyncBeforeItMovesAnything(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&OldInvoice{})
		a.holding([]Member{{ID: 40}}, oldInvoices(1, 2026, 3), []OldInvoice{{TenantID: 2, No: "inv-2026-00004"}, {TenantID: 3}})

		err := a.seq.Sync(a.db, &Member{}, &OldInvoice{})
		requireError(t, err, seqplugin.ErrInvalidTag, "OldInvoice.No", `"inv-2026-00004"`, "Where")
		require.Equal(t, map[string]int64{"inv": 0}, a.counters())

		require.NoError(t, a.seq.Sync(a.db.Where("tenant_id <> 2"), &OldInvoice{}))
		require.Equal(t, map[string]int64{"inv": 0, "inv:s=1:p=2026": 3}, a.counters())
	})
}

func TestNumberAboveItsRowsMaxFailsSyncBeforeItMovesAnything(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.define(seqplugin.Sequence{Name: "inv", Max: 100}).holding(oldInvoices(1, 2026, 3), oldInvoices(2, 2026, 101))
		requireError(t, a.seq.Sync(a.db, &OldInvoice{}), seqplugin.ErrExhausted, "inv:s=2:p=2026", "101", "Extend")
		require.Equal(t, map[string]int64{"inv": 0}, a.counters())
	})
}

func TestSyncMovesARowThatMayWrapOnlyInItsLowerHalf(t *testing.T) {
	type Token struct {
		ID int64
		N  int `seq:"token"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.define(seqplugin.Sequence{Name: "token", Value: 3, Max: 1000}).holding([]Token{{N: 400}}).sync(&Token{})
		require.EqualValues(t, 400, a.row("token").Value)

		a.holding([]Token{{N: 990}}, []Member{{ID: 40}})
		requireError(t, a.seq.Sync(a.db, &Member{}, &Token{}), nil, `"token"`, "990", "Advance")
		require.Equal(t, map[string]int64{"token": 400}, a.counters())

		require.NoError(t, a.seq.Advance(t.Context(), "token", 990))
		a.sync(&Token{})
	})
}

func TestSyncAndAuditRefuseWhatIsNoTaggedModel(t *testing.T) {
	type BadTag struct {
		ID int64 `seq:"id,sometimes"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding([]Member{{ID: 40}})
		for _, c := range []struct {
			model any
			kind  error
			word  string
		}{{"members", gorm.ErrInvalidData, "GORM model"}, {nil, gorm.ErrInvalidData, "GORM model"}, {&BadTag{}, seqplugin.ErrInvalidTag, "BadTag.ID"}} {
			requireError(t, a.seq.Sync(a.db, &Member{}, c.model), c.kind, c.word)
			_, err := a.seq.Audit(a.db, &Member{}, c.model)
			requireError(t, err, c.kind, c.word)
		}
		requireError(t, a.seq.Sync(nil, &Member{}), gorm.ErrInvalidData, "nil")
		require.Empty(t, a.counters())
	})
}

func TestSyncAndAuditEndWithTheContext(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding([]Member{{ID: 40}})
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, a.seq.Sync(a.db.WithContext(ctx), &Member{}), context.Canceled)
		_, err := a.seq.Audit(a.db.WithContext(ctx), &Member{})
		require.ErrorIs(t, err, context.Canceled)
		require.Empty(t, a.counters())
	})
}

func TestSyncInTheTransactionOfAnImport(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&OldInvoice{}).limitToOneConnection().createOldInvoice(1)
		require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
			// The transaction now holds the lock of a row that Sync has to move.
			require.NoError(t, tx.Create(&OldInvoice{TenantID: 1}).Error)
			require.NoError(t, tx.Clauses(seqplugin.AllowPreset()).Create(slices.Concat(oldInvoices(1, 2026, 3), oldInvoices(2, 2026, 1))).Error)
			require.NoError(t, a.seq.Sync(tx, &OldInvoice{}))
			require.NoError(t, tx.Create([]OldInvoice{{TenantID: 1}, {TenantID: 2}}).Error)
			requireAllOK(t, a.audit(tx, &OldInvoice{}))
			return nil
		}))
		require.Equal(t, map[string]int64{"inv": 0, "inv:s=1:p=2026": 4, "inv:s=2:p=2026": 2}, a.counters())
	})
}

func TestSyncInAnImportThatRollsBackLeavesNoGapAndNoRepeat(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&OldInvoice{}, &Member{}).limitToOneConnection().createOldInvoice(1)
		undo := errors.New("undo")
		require.ErrorIs(t, a.db.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Clauses(seqplugin.AllowPreset()).Create(oldInvoices(1, 2026, 2, 3)).Error)
			require.NoError(t, tx.Create(&Member{ID: 5000}).Error)
			require.NoError(t, a.seq.Sync(tx, &OldInvoice{}, &Member{}))
			require.EqualValues(t, 5001, a.createMember(tx))
			return undo
		}), undo)
		require.Equal(t, "INV-2026-00002", a.createOldInvoice(1))
		require.LessOrEqual(t, a.createMember(a.db), a.row("members.id").Value)
	})
}

func TestSyncWithAConditionStartsANewKeyAboveTheRecordsLeftOut(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding([]OldInvoice{{ID: 1, TenantID: 1, No: "INV-2026-00001"}, {ID: 2, TenantID: 1, No: "17/b"}})
		require.NoError(t, a.seq.Sync(a.db.Where("no LIKE 'INV-%'"), &OldInvoice{}))
		require.Equal(t, "INV-2026-00002", a.createOldInvoice(1))
	}, seqplugin.WithTag(OldInvoice{}, "ID", "id,pertable"))
}
