package followers

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

var byOrder = []clause.Column{{Name: "order_key"}}

func updating(columns ...string) clause.OnConflict {
	return clause.OnConflict{Columns: byOrder, DoUpdates: clause.AssignmentColumns(columns)}
}

var conflicts = map[string]clause.OnConflict{
	"nothing":       {Columns: byOrder, DoNothing: true},
	"all":           {Columns: byOrder, UpdateAll: true},
	"other columns": updating("note"),
	"the source":    updating("counter", "note"),
	"followers":     updating("no", "reference"),
	"all three":     updating("counter", "no", "reference"),
}

func TestUpsertKeepsStoredColumnsAndRenumbersTheNewTogether(t *testing.T) {
	for name, conflict := range conflicts {
		t.Run(name, func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, a *apptest.App) {
				create(a, "a", "typed", "blank")
				a.Exec("UPDATE invoices SET no = 'typed over' WHERE order_key = 'typed'")
				a.Exec("UPDATE invoices SET no = NULL, reference = '' WHERE order_key = 'blank'")

				batch := invoices("a", "new", "typed", "blank", "newer")
				require.NoError(t, a.DB.Clauses(conflict).Create(&batch).Error)
				for i, want := range []columns{printed(1), printed(4), {2, "typed over", printed(2).Reference}, {Counter: 3}, printed(5)} {
					requireColumns(a, want, batch[i])
				}

				hit := invoice("blank")
				require.NoError(t, a.DB.Clauses(conflict).Create(&hit).Error)
				requireColumns(a, columns{Counter: 3}, hit)
				requireNumbers(a, create(a, "last"), 6)
			})
		})
	}
}

func TestUpsertFillsTheFollowersOfADraftOnlyWithTheirSource(t *testing.T) {
	for name, fills := range map[string]bool{"all": true, "the source": true, "all three": true, "followers": false, "nothing": false} {
		t.Run(name, func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, a *apptest.App) {
				create(a.AnotherProcess(manual), "draft")
				batch := invoices("draft", "new")
				require.NoError(t, a.DB.Clauses(conflicts[name]).Create(&batch).Error)
				if fills {
					requireNumbers(a, batch, 1, 2)
					return
				}
				requireColumns(a, columns{}, batch[0])
				requireColumns(a, printed(1), batch[1])
			})
		})
	}
}

func TestUpsertOfASourceThatIsSetReprintsOnlyWhatChanges(t *testing.T) {
	for _, name := range []string{"all", "the source", "all three"} {
		t.Run(name, func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, a *apptest.App) {
				create(a, "same", "changed")
				a.Exec("UPDATE invoices SET no = 'typed over' WHERE order_key = 'same'")

				batch := invoices("same", "changed", "new")
				batch[0].Counter, batch[1].Counter, batch[2].Counter = 1, 20, 21
				require.NoError(t, a.DB.Clauses(conflicts[name], seqplugin.AllowPreset()).Create(&batch).Error)
				requireColumns(a, columns{1, "typed over", printed(1).Reference}, batch[0])
				requireNumbers(a, batch[1:], 20, 21)
			})
		})
	}
}

func TestSaveOfASliceStoresAFollowerThatWasTypedOver(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *apptest.App) {
		batch := append(create(a, "a", "b"), invoice("c"))
		batch[0].No, batch[2].ID = "typed over", 100
		require.NoError(t, a.DB.Save(&batch).Error)
		requireColumns(a, columns{1, "typed over", printed(1).Reference}, batch[0])
		requireNumbers(a, batch[1:], 2, 3)
	})
}

func TestUpsertDoesNotTakeATypedStringForItsOwnRecord(t *testing.T) {
	for _, name := range []string{"all", "nothing"} {
		t.Run(name, func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, a *apptest.App) {
				create(a, "a")
				a.Exec("UPDATE invoices SET no = ?", printed(2).No)
				record := invoice("b")
				require.ErrorIs(t, a.DB.Clauses(conflicts[name]).Create(&record).Error, seqplugin.ErrRegressed)
				require.NoError(t, a.DB.Clauses(conflicts[name]).Create(&record).Error)
				requireColumns(a, printed(3), record)
				require.EqualValues(t, 2, a.Count(&Invoice{}))
			})
		})
	}
}

func TestUpsertWithoutAScopeIsAcceptedOnlyForAStoredRecord(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *apptest.App) {
		create(a, "a")
		hit, fresh := invoice("a"), invoice("new")
		hit.TenantID, hit.Counter, hit.Note = 0, 1, "seen"
		fresh.TenantID, fresh.Counter = 0, 2
		upsert := func(record *Invoice) error {
			return a.DB.Clauses(updating("note"), seqplugin.AllowPreset()).Create(record).Error
		}

		require.NoError(t, upsert(&hit))
		requireColumns(a, printed(1), hit)
		apptest.RequireError(t, upsert(&fresh), seqplugin.ErrInvalidTag, "TenantID")
		require.NoError(t, a.DB.Take(&Invoice{}, "note = 'seen'").Error)
		require.EqualValues(t, 1, a.Count(&Invoice{}))
	})
}
