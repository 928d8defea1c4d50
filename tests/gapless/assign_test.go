package gapless

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

type Draft struct {
	ID       int64 `seq:"draft_id"`
	TenantID int64
	IssuedAt *time.Time
	No       *string `gorm:"<-:create" seq:"draft,format=D-{yyyy}-{seq},reset=yearly,scope=TenantID,date=IssuedAt,gapless,manual"`
	Position int     `seq:"position,manual"`
	Deleted  gorm.DeletedAt
}

func firstDraft(a *apptest.App) (draft Draft) {
	a.T.Helper()
	require.NoError(a.T, a.DB.Take(&draft, 1).Error)
	return draft
}

func TestDraftFinalisedByFourRequestsGetsOneNumber(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		draft := Draft{TenantID: 7}
		a.Migrate(&Draft{}).Create(&draft)
		require.Equal(t, Draft{ID: 1, TenantID: 7}, firstDraft(a), "Create leaves manual fields alone")

		copies := []Draft{draft, draft, draft, draft}
		apptest.Together(t, len(copies), func(i int) error {
			return a.DB.Transaction(func(tx *gorm.DB) error { return a.Seq.Assign(tx, &copies[i]) })
		})
		for _, got := range append(copies, firstDraft(a)) {
			require.Equal(t, Draft{ID: 1, TenantID: 7, No: apptest.Ptr("D-2026-1"), Position: 1}, got)
		}
		require.EqualValues(t, 1, a.Row("draft:s=7:p=2026").Value)
	})
}

func TestAssignGoesByTheStoredRow(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		lastYear, nextYear := apptest.Christmas.AddDate(-1, 0, 0), apptest.Christmas.AddDate(1, 0, 0)
		a.Migrate(&Draft{}).Create([]Draft{{TenantID: 7, IssuedAt: &lastYear}, {TenantID: 7, No: apptest.Ptr("")}})

		dated, undated := Draft{ID: 1, No: apptest.Ptr("stale")}, Draft{ID: 2, IssuedAt: &nextYear}
		require.NoError(t, a.Seq.Assign(a.DB, &dated, "No"))
		require.NoError(t, a.Seq.Assign(a.DB, &undated, "no"))
		require.Equal(t, []string{"D-2025-1", "D-2027-1"}, []string{*dated.No, *undated.No})
		require.EqualValues(t, 1, a.Row("draft:s=7:p=2025").Value)
		require.Zero(t, firstDraft(a).Position, "only the named field is filled")
	})
}

func TestAssignAfterARollbackNumbersAfresh(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		drafts := []Draft{{TenantID: 7}, {TenantID: 7}}
		a.Migrate(&Draft{}).Create(drafts)
		require.ErrorIs(t, a.DB.Transaction(func(tx *gorm.DB) error {
			return errors.Join(a.Seq.Assign(tx, &drafts[0]), apptest.ErrRollBack)
		}), apptest.ErrRollBack)
		require.NoError(t, a.Seq.Assign(a.DB, &drafts[1]))
		require.NoError(t, a.Seq.Assign(a.DB, &drafts[0]))
		require.Equal(t, []string{"D-2026-2", "D-2026-1"}, []string{*drafts[0].No, *drafts[1].No})
	})
}

func TestFailedAssignLeavesNoGapInATransactionThatGoesOn(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		draft := Draft{TenantID: 7}
		a.Define(seqplugin.Sequence{Name: "position", Value: 1}).Migrate(&Draft{}).Create([]*Draft{&draft, {TenantID: 7, Position: 2}})
		a.Exec("CREATE UNIQUE INDEX one_position ON drafts (position)")
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
			apptest.RequireError(t, a.Seq.Assign(tx, &draft), nil, "Draft.No")
			require.Nil(t, draft.No)
			return a.Seq.Assign(tx, &draft, "No")
		}))
		require.Equal(t, "D-2026-1", *draft.No)
	})
}

func TestAssignFillsAnOrdinaryFieldInAnyTable(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.Migrate(&models.Order{}).DB.Table("old_orders").AutoMigrate(&models.Order{}))
		var order models.Order
		require.NoError(t, a.DB.Table("old_orders").Omit("No").Create(&order).Error)
		require.NoError(t, a.Seq.Assign(a.DB.Session(&gorm.Session{DryRun: true}), &order))
		require.Empty(t, order.No)
		require.NoError(t, a.Seq.Assign(a.DB.Table("old_orders"), &order))
		require.NoError(t, a.DB.Table("old_orders").Take(&models.Order{}, "no = '2026122500100000002'").Error)
	})
}

func TestAssignRefusesBadInput(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Draft{}).Create([]Draft{{}, {TenantID: 7}})
		require.NoError(t, a.DB.Delete(&Draft{ID: 2}).Error)
		apptest.RequireError(t, a.Seq.Assign(a.DB, &Draft{ID: 1}), nil, "Draft.No", "TenantID")
		apptest.RequireError(t, a.Seq.Assign(a.DB, &Draft{ID: 2}), gorm.ErrRecordNotFound, "Draft.No")
		apptest.RequireError(t, a.Seq.Assign(a.DB, &Draft{ID: 3}), gorm.ErrRecordNotFound)
		apptest.RequireError(t, a.Seq.Assign(a.DB, &Draft{}), gorm.ErrPrimaryKeyRequired)
		apptest.RequireError(t, a.Seq.Assign(a.DB, &models.Binder{ID: 1}), seqplugin.ErrInvalidTag, "nothing to fill")
		for _, field := range []string{"ID", "TenantID", "Typo"} {
			apptest.RequireError(t, a.Seq.Assign(a.DB, &Draft{ID: 1}, field), seqplugin.ErrInvalidTag, "Draft."+field)
		}
		for _, model := range []any{nil, Draft{ID: 1}, (*Draft)(nil), []*Draft{{ID: 1}, nil}, [1]Draft{{ID: 1}}, []any{&Draft{ID: 1}}, make([]Draft, 10_001)} {
			apptest.RequireError(t, a.Seq.Assign(a.DB, model), gorm.ErrInvalidData)
		}
	})
}

func TestAssignWritesToTheTableThatAScopeChooses(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		archive := a.DB.Scopes(func(db *gorm.DB) *gorm.DB { return db.Table("archive") }).Session(&gorm.Session{})
		require.NoError(t, a.DB.Table("archive").AutoMigrate(&Draft{}))
		require.NoError(t, a.Seq.Setup(t.Context(), &Draft{}))
		var draft, stored Draft
		require.NoError(t, archive.Create(&draft).Error)
		require.NoError(t, a.Seq.Assign(archive, &draft, "Position"))
		require.NoError(t, archive.Take(&stored).Error)
		require.Equal(t, []int{1, 1}, []int{draft.Position, stored.Position})
	})
}

func TestAssignNamesItsFieldWhenItsTransactionCannotStart(t *testing.T) {
	a := apptest.OnSQLite(t).Migrate(&Draft{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	apptest.RequireError(t, a.Seq.Assign(a.DB.WithContext(ctx), &Draft{ID: 1}), context.Canceled, "Draft.No")
}

func TestAssignRefusesAScopeOrDateThatIsNotSaved(t *testing.T) {
	for _, mode := range []string{"", ",gapless"} {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			december := apptest.Christmas.Add(123456789) // finer than any column
			january := december.AddDate(0, 1, 0)
			draft := Draft{TenantID: 7, IssuedAt: &december}
			a.Migrate(&Draft{}).Create(&draft)

			apptest.RequireError(t, a.Seq.Assign(a.DB, &Draft{ID: 1, IssuedAt: &january}), seqplugin.ErrInvalidTag, "Draft.No", "IssuedAt", "save")
			apptest.RequireError(t, a.Seq.Assign(a.DB, &Draft{ID: 1, TenantID: 8}), seqplugin.ErrInvalidTag, "Draft.No", "TenantID", "save")
			require.Nil(t, firstDraft(a).No)

			require.NoError(t, a.Seq.Assign(a.DB, &draft))
			require.Equal(t, "D-2026-1", *draft.No)
		}, seqplugin.WithTag(Draft{}, "No", "draft,format=D-{yyyy}-{seq},reset=yearly,scope=TenantID,date=IssuedAt,manual"+mode))
	}
}

func TestUnknownFieldNameIsEscapedInErrors(t *testing.T) {
	a := apptest.OnSQLite(t).Migrate(&Draft{})
	for _, err := range []error{a.Seq.Assign(a.DB, &Draft{ID: 1}, "a\nb"), a.Seq.SetNext(a.DB, &Draft{}, "a\nb", 1)} {
		apptest.RequireError(t, err, seqplugin.ErrInvalidTag, `Draft.a\nb`)
	}
}

func TestAssignChangesAnEmbeddedPointerOnlyOnSuccess(t *testing.T) {
	type Filing struct {
		TenantID int64
		No       int64 `gorm:"check:no < 2" seq:"filing,scope=TenantID,gapless,manual"`
	}
	type Deed struct {
		ID     int64
		Filing *Filing `gorm:"embedded"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		if a.Server != nil && a.Server.MySQL57 {
			t.Skip("MySQL 5.7 ignores CHECK")
		}
		deeds := []Deed{{1, &Filing{TenantID: 7}}, {2, &Filing{TenantID: 7}}, {3, &Filing{TenantID: 8}}}
		a.Migrate(&Deed{}).Create(deeds)
		filing, bare := deeds[0].Filing, Deed{ID: 3}
		require.NoError(t, a.Seq.Assign(a.DB, &deeds[0]))
		require.Equal(t, &Filing{7, 1}, filing)
		require.NoError(t, a.Seq.Assign(a.DB, &bare))
		require.EqualValues(t, 1, bare.Filing.No)

		apptest.RequireError(t, a.Seq.Assign(a.DB, &Deed{2, &Filing{TenantID: 9}}), seqplugin.ErrInvalidTag, "differs from the stored one")
		require.ErrorContains(t, a.Seq.Assign(a.DB, &deeds[1]), "chk_deeds_no")
		require.Equal(t, &Filing{TenantID: 7}, deeds[1].Filing)
		require.Equal(t, map[string]int64{"filing": 0, "filing:s=7": 1, "filing:s=8": 1}, a.Counters())
	})
}

func TestAssignRefusesAMap(t *testing.T) {
	a := apptest.OnSQLite(t).Migrate(&Draft{})
	a.Create(&Draft{TenantID: 7})
	for _, value := range []any{apptest.Entries{"id": 1}, &apptest.Entries{"id": 1}, []apptest.Entries{{"id": 1}}} {
		apptest.RequireError(t, a.Seq.Assign(a.DB.Model(&Draft{}), value), gorm.ErrInvalidData)
	}
	require.Nil(t, firstDraft(a).No)
}
