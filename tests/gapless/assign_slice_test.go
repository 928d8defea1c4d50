package gapless

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// Statement is numbered by a month-end run.
type Statement struct {
	ID       int64 `gorm:"primaryKey;autoIncrement:false"`
	TenantID int64
	No       *string `gorm:"size:20" seq:"statement,format=S-{seq},scope=TenantID,gapless,manual"`
	Position *int64  `seq:"statement_position,manual"`
}

// storeStatements stores blank statements of tenant 7, with keys from 1.
func storeStatements(a *apptest.App, count int) []Statement {
	statements := make([]Statement, count)
	for i := range statements {
		statements[i] = Statement{ID: int64(i + 1), TenantID: 7}
	}
	require.NoError(a.T, a.Migrate(&Statement{}).DB.CreateInBatches(statements, 1000).Error)
	return statements
}

func storedStatements(a *apptest.App) (stored []Statement) {
	require.NoError(a.T, a.DB.Order("id").Find(&stored).Error)
	return stored
}

func TestAssignNumbersTheBlankRecordsOfASliceInItsOrder(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		s := storeStatements(a, 8)
		require.NoError(t, a.Seq.Assign(a.DB, &Statement{ID: 2}, "No"))

		twin := Statement{ID: 3}
		require.NoError(t, a.Seq.Assign(a.DB, []*Statement{&s[2], &s[1], &twin, &s[0], &s[2]}))
		require.NoError(t, a.Seq.Assign(a.DB, s[3:5]))
		require.NoError(t, a.Seq.Assign(a.DB, &[]*Statement{&s[6], &s[5]}))
		require.NoError(t, a.Seq.Assign(a.DB, &s))
		require.NoError(t, a.Seq.Assign(a.DB, []Statement{}))

		for i, n := range []int{3, 1, 2, 4, 5, 7, 6, 8} {
			require.Equal(t, fmt.Sprint("S-", n), *s[i].No)
		}
		require.Equal(t, s[2].No, twin.No)
		require.Equal(t, s, storedStatements(a))
		apptest.RequireAllOK(t, a.Audit(a.DB, &Statement{}))
	})
}

func TestAssignFindsASliceByACompositeKey(t *testing.T) {
	type Entry struct {
		Book string `gorm:"primaryKey;size:8"`
		Line int64  `gorm:"primaryKey;autoIncrement:false"`
		No   int64  `seq:"entry,gapless,manual"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		var entries, stored []Entry
		for line := range int64(300) {
			entries = append(entries, Entry{Book: "a?'", Line: line + 1}, Entry{Book: "b", Line: line + 1})
		}
		a.Migrate(&Entry{}).Create(entries)
		require.NoError(t, a.Seq.Assign(a.DB, entries[1:]))
		require.NoError(t, a.DB.Order("line, book").Find(&stored).Error)
		require.Equal(t, entries, stored)
		for i, entry := range stored {
			require.EqualValues(t, i, entry.No)
		}
	})
}

func TestAssignNumbersNoneOfASliceIfARecordIsMissing(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		blank := storeStatements(a, 3)
		statements := append(slices.Clone(blank), Statement{ID: 4})
		apptest.RequireError(t, a.Seq.Assign(a.DB, statements), gorm.ErrRecordNotFound, "record 3")
		apptest.RequireError(t, a.Seq.Assign(a.DB.Where("id = 1").Or("id = 3"), statements[:3]), gorm.ErrRecordNotFound, "record 1")
		require.Equal(t, blank, statements[:3])
		require.Equal(t, blank, storedStatements(a))
	})
}

func TestAssignNumbersNoneOfASliceIfItsLastUpdateFails(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		blank := storeStatements(a, 501)
		updates := 0
		require.NoError(t, a.DB.Callback().Update().Before("gorm:update").Register("fail", func(db *gorm.DB) {
			if updates++; updates%2 == 0 {
				_ = db.AddError(apptest.ErrRollBack)
			}
		}))
		for _, field := range []string{"No", "Position"} {
			statements := slices.Clone(blank)
			require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
				require.ErrorIs(t, a.Seq.Assign(tx, statements, field), apptest.ErrRollBack)
				return nil
			}))
			require.Equal(t, blank, statements)
			require.Equal(t, blank, storedStatements(a))
		}
		require.Equal(t, "S-1", a.PeekAt(a.DB, &blank[0], "No"))
	})
}

func TestAssignNumbersAThousandDraftsInTwentyRoundTrips(t *testing.T) {
	direct := apptest.OnServer(t)
	statements := storeStatements(direct, 1001)
	a, link := direct.ViaRelay()
	require.NoError(t, a.Seq.Assign(a.DB, statements[:1])) // which connects, and describes the tables

	before := apptest.RoundTrips(link)
	require.NoError(t, a.Seq.Assign(a.DB, statements[1:], "No"))
	require.LessOrEqual(t, apptest.RoundTrips(link)-before, 20)
	require.Equal(t, "S-1001", *statements[1000].No)
	require.Equal(t, statements, storedStatements(a))
}

func TestAssignsOfOverlappingSlicesDoNotDeadlock(t *testing.T) {
	for _, count := range []int{6, 1500} {
		a := apptest.OnServer(t)
		blank := storeStatements(a, count)
		apptest.Together(t, 4, func(worker int) error {
			statements, random := slices.Clone(blank), rand.New(rand.NewPCG(32, uint64(worker)))
			random.Shuffle(count, func(i, j int) { statements[i], statements[j] = statements[j], statements[i] })
			if err := a.Seq.Assign(a.DB, statements[:count/3], "No"); err != nil {
				return err
			}
			return a.Seq.Assign(a.DB, statements, "No")
		})
		report := a.Audit(a.DB, &Statement{})
		apptest.RequireAllOK(t, report)
		require.EqualValues(t, count, a.Row(seqplugin.RowName("statement", "7", "")).Value)
	}
}
