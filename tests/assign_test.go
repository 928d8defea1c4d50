package tests

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

type Draft struct {
	ID       int64 `seq:"draft_id"`
	TenantID int64
	IssuedAt *time.Time
	No       *string `gorm:"<-:create" seq:"draft,format=D-{yyyy}-{seq},reset=yearly,scope=TenantID,date=IssuedAt,gapless,manual"`
	Position int     `seq:"position,manual"`
	Deleted  gorm.DeletedAt
}

func (a *app) storedDraft(id int64) (draft Draft) {
	a.t.Helper()
	require.NoError(a.t, a.db.Take(&draft, id).Error)
	return draft
}

func TestDraftFinalisedByFourRequestsGetsOneNumber(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		draft := Draft{TenantID: 7}
		a.migrate(&Draft{}).create(&draft)
		require.Equal(t, Draft{ID: 1, TenantID: 7}, a.storedDraft(1), "Create leaves manual fields alone")

		copies := []Draft{draft, draft, draft, draft}
		together(t, len(copies), func(i int) error {
			return a.db.Transaction(func(tx *gorm.DB) error { return a.seq.Assign(tx, &copies[i]) })
		})
		for _, got := range append(copies, a.storedDraft(1)) {
			require.Equal(t, Draft{ID: 1, TenantID: 7, No: ptr("D-2026-1"), Position: 1}, got)
		}
		require.EqualValues(t, 1, a.row("draft:s=7:p=2026").Value)
	})
}

func TestAssignGoesByTheStoredRow(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		lastYear, nextYear := christmas.AddDate(-1, 0, 0), christmas.AddDate(1, 0, 0)
		a.migrate(&Draft{}).create([]Draft{{TenantID: 7, IssuedAt: &lastYear}, {TenantID: 7, No: ptr("")}})

		dated, undated := Draft{ID: 1, TenantID: 8, IssuedAt: &nextYear, No: ptr("stale")}, Draft{ID: 2, IssuedAt: &nextYear}
		require.NoError(t, a.seq.Assign(a.db, &dated, "No"))
		require.NoError(t, a.seq.Assign(a.db, &undated, "no"))
		require.Equal(t, []string{"D-2025-1", "D-2027-1"}, []string{*dated.No, *undated.No})
		require.EqualValues(t, 1, a.row("draft:s=7:p=2025").Value)
		require.Zero(t, a.storedDraft(1).Position, "only the named field is filled")
	})
}

func TestAssignAfterARollbackNumbersAfresh(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		drafts := []Draft{{TenantID: 7}, {TenantID: 7}}
		a.migrate(&Draft{}).create(drafts)
		require.ErrorIs(t, a.db.Transaction(func(tx *gorm.DB) error {
			return errors.Join(a.seq.Assign(tx, &drafts[0]), errRollBack)
		}), errRollBack)
		require.NoError(t, a.seq.Assign(a.db, &drafts[1]))
		require.NoError(t, a.seq.Assign(a.db, &drafts[0]))
		require.Equal(t, []string{"D-2026-2", "D-2026-1"}, []string{*drafts[0].No, *drafts[1].No})
	})
}

func TestFailedAssignLeavesNoGapInATransactionThatGoesOn(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		draft := Draft{TenantID: 7}
		a.define(seqplugin.Sequence{Name: "position", Value: 1}).migrate(&Draft{}).create([]*Draft{&draft, {TenantID: 7, Position: 2}})
		a.exec("CREATE UNIQUE INDEX one_position ON drafts (position)")
		require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
			requireError(t, a.seq.Assign(tx, &draft), nil, "Draft.No")
			require.Nil(t, draft.No)
			return a.seq.Assign(tx, &draft, "No")
		}))
		require.Equal(t, "D-2026-1", *draft.No)
	})
}

func TestAssignFillsAnOrdinaryFieldInAnyTable(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		require.NoError(t, a.migrate(&Order{}).db.Table("old_orders").AutoMigrate(&Order{}))
		var order Order
		require.NoError(t, a.db.Table("old_orders").Omit("No").Create(&order).Error)
		require.NoError(t, a.seq.Assign(a.db.Session(&gorm.Session{DryRun: true}), &order))
		require.Empty(t, order.No)
		require.NoError(t, a.seq.Assign(a.db.Table("old_orders"), &order))
		require.NoError(t, a.db.Table("old_orders").Take(&Order{}, "no = '2026122500100000002'").Error)
	})
}

func TestAssignRefusesBadInput(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Draft{}).create([]Draft{{}, {TenantID: 7}})
		require.NoError(t, a.db.Delete(&Draft{ID: 2}).Error)
		requireError(t, a.seq.Assign(a.db, &Draft{ID: 1}), nil, "Draft.No", "TenantID")
		requireError(t, a.seq.Assign(a.db, &Draft{ID: 2}), gorm.ErrRecordNotFound, "Draft.No")
		requireError(t, a.seq.Assign(a.db, &Draft{ID: 3}), gorm.ErrRecordNotFound)
		requireError(t, a.seq.Assign(a.db, &Draft{}), gorm.ErrPrimaryKeyRequired)
		requireError(t, a.seq.Assign(a.db, &LegacyUser{ID: 1}), seqplugin.ErrInvalidTag, "nothing to fill")
		for _, field := range []string{"ID", "TenantID", "Typo"} {
			requireError(t, a.seq.Assign(a.db, &Draft{ID: 1}, field), seqplugin.ErrInvalidTag, "Draft."+field)
		}
		for _, model := range []any{nil, Draft{ID: 1}, (*Draft)(nil), &[]Draft{{ID: 1}}} {
			requireError(t, a.seq.Assign(a.db, model), gorm.ErrInvalidData)
		}
	})
}

func TestAssignWritesToTheTableThatAScopeChooses(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		archive := a.db.Scopes(func(db *gorm.DB) *gorm.DB { return db.Table("archive") }).Session(&gorm.Session{})
		require.NoError(t, a.db.Table("archive").AutoMigrate(&Draft{}))
		require.NoError(t, a.seq.Setup(t.Context(), &Draft{}))
		var draft, stored Draft
		require.NoError(t, archive.Create(&draft).Error)
		require.NoError(t, a.seq.Assign(archive, &draft, "Position"))
		require.NoError(t, archive.Take(&stored).Error)
		require.Equal(t, []int{1, 1}, []int{draft.Position, stored.Position})
	})
}

func TestAssignNamesItsFieldWhenItsTransactionCannotStart(t *testing.T) {
	a := sqliteApp(t).migrate(&Draft{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	requireError(t, a.seq.Assign(a.db.WithContext(ctx), &Draft{ID: 1}), context.Canceled, "Draft.No")
}
