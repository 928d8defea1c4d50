package upsert

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// Waybill moves to another depot when an upsert updates all its columns.
type Waybill struct {
	ID    int64
	Depot int64
	No    string `gorm:"size:16"`
	Ref   string `gorm:"size:16;unique"`
}

// onWaybills runs the test with W-1 to W-3 in depot 1, whose refs are a to c, and W-1 in depot 2.
func onWaybills(t *testing.T, test func(t *testing.T, a *apptest.App, updateAll *gorm.DB)) {
	for _, option := range []string{"", ",gapless"} {
		for _, indexed := range []bool{false, true} {
			t.Run(fmt.Sprint("tag", option, ", index ", indexed), func(t *testing.T) {
				apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
					require.NoError(t, a.DB.AutoMigrate(&Waybill{}))
					if indexed {
						a.Exec("CREATE UNIQUE INDEX waybill_no ON waybills (depot, no)")
					}
					require.NoError(t, a.Seq.Setup(t.Context(), &Waybill{}))
					a.Create([]Waybill{{Depot: 1, Ref: "a"}, {Depot: 1, Ref: "b"}, {Depot: 1, Ref: "c"}, {Depot: 2, Ref: "d"}})
					test(t, a, a.DB.Clauses(clause.OnConflict{Columns: apptest.ByRef, UpdateAll: true}).Session(&gorm.Session{}))

					var numbers []string
					require.NoError(t, a.DB.Model(&Waybill{}).Where("depot = 2").Pluck("no", &numbers).Error)
					apptest.RequireDistinct(t, numbers)
				}, seqplugin.WithTag(&Waybill{}, "No", "waybill,scope=Depot,format=W-{seq}"+option))
			})
		}
	}
}

func TestCounterPassesTheNumberOfARecordThatMovedIn(t *testing.T) {
	onWaybills(t, func(t *testing.T, a *apptest.App, updateAll *gorm.DB) {
		moved := Waybill{Depot: 2, Ref: "c"}
		require.NoError(t, updateAll.Create(&moved).Error)
		require.Equal(t, "W-3", moved.No)
		for i := range 3 {
			a.Create(&Waybill{Depot: 2, Ref: fmt.Sprint(i)})
		}
	})
}

func TestRecordIsNotMovedOntoANumberThatIsTaken(t *testing.T) {
	onWaybills(t, func(t *testing.T, a *apptest.App, updateAll *gorm.DB) {
		var loaded Waybill
		require.NoError(t, a.DB.Take(&loaded, "ref = 'a'").Error)
		require.Error(t, updateAll.Create(&Waybill{Depot: 2, Ref: "a"}).Error)
		require.Error(t, a.DB.Save([]Waybill{{loaded.ID, 2, loaded.No, "a"}}).Error)
		require.NoError(t, a.DB.Take(&Waybill{}, loaded).Error)
		require.NoError(t, updateAll.Create(&Waybill{Depot: 1, Ref: "a"}).Error, "it stays where it is")
	})
}

func TestNewRecordsOfABatchPassTheNumberThatAnotherBringsAlong(t *testing.T) {
	onWaybills(t, func(t *testing.T, a *apptest.App, updateAll *gorm.DB) {
		batch := []Waybill{{Depot: 2, Ref: "c"}, {Depot: 2, Ref: "e"}, {Depot: 2, Ref: "f"}}
		if err := updateAll.Create(batch).Error; err != nil {
			require.NotContains(t, t.Name(), "gapless", "only gapless numbers are ordered after a look-up: %v", err)
			require.NoError(t, updateAll.Create(batch[:1]).Error)
			require.NoError(t, updateAll.Create(batch[1:]).Error)
		}
		require.Equal(t, "W-3", batch[0].No)
		require.EqualValues(t, 6, a.Count(&Waybill{}))
	})
}

func TestBatchThatRepeatsANewRecordGivesBothOneNumber(t *testing.T) {
	onWaybills(t, func(t *testing.T, a *apptest.App, updateAll *gorm.DB) {
		a.SkipOnPostgres("one statement cannot update a record that it inserted")
		batch := []Waybill{{Depot: 2, Ref: "e"}, {Depot: 2, Ref: "e"}}
		require.NoError(t, updateAll.Create(batch).Error)
		require.Equal(t, []string{"W-2", "W-2"}, []string{batch[0].No, batch[1].No})
		require.EqualValues(t, 5, a.Count(&Waybill{}))
	})
}

func TestBatchDoesNotMoveItsOwnNewRecordOntoANumberThatIsTaken(t *testing.T) {
	onWaybills(t, func(t *testing.T, a *apptest.App, updateAll *gorm.DB) {
		a.SkipOnPostgres("one statement cannot update a record that it inserted")
		err := updateAll.Create([]Waybill{{Depot: 2, Ref: "e"}, {Depot: 1, Ref: "e"}}).Error
		require.Error(t, err)
		require.Zero(t, a.DB.Find(&[]Waybill{}, "ref = 'e'").RowsAffected)
	})
}
