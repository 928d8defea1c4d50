package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// These batches have a record that may be stored before a new one of the same gapless counter.

type Delivery struct {
	ID       int64
	TenantID int64
	No       int64  `seq:"delivery,scope=TenantID,gapless"`
	Ref      string `gorm:"size:16;unique"`
	Quantity int64
}

var byRef = []clause.Column{{Name: "ref"}}

func TestSavingStoredAndNewGaplessRecordsNeverDeadlocks(t *testing.T) {
	const rounds = 40
	a := serverApp(t).migrate(&Permit{})
	a.create([]Permit{{TenantID: 1}, {TenantID: 2}, {TenantID: 3}, {TenantID: 4}})
	save := func(db *gorm.DB, newID func(worker, round int) int64) {
		repeatedly(t, rounds, func(worker, round int) error {
			tenant := int64(worker + 1)
			return db.Save([]Permit{{ID: tenant, TenantID: tenant}, {ID: newID(worker, round), TenantID: tenant}}).Error
		})
	}
	save(a.db, func(int, int) int64 { return 0 })
	require.EqualValues(t, 1+rounds, a.row("permit:s=1").Value)
	save(a.withoutPlugin(), func(worker, round int) int64 { return int64(1000 + 4*round + worker) })
}

func TestNewGaplessRecordsAreNumberedInOrderWhateverTheirKeys(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Permit{})
		for i, conflict := range []clause.Expression{updateAll, doNothing, a.insertIgnore()} {
			tenant := int64(i + 1)
			batch := []Permit{{ID: 500 + tenant, TenantID: tenant}, {TenantID: tenant}}
			require.NoError(t, a.db.Clauses(conflict).Create(&batch).Error)
			var stored []Permit
			require.NoError(t, a.db.Order("no").Find(&stored, "tenant_id = ?", tenant).Error)
			require.Equal(t, stored, batch)
		}
	})
}

func TestMixedGaplessUpsertAppliesItsUpdateOnce(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		proposed := a.pick(perEngine{mysql: "VALUES(quantity)", postgres: "excluded.quantity", sqlite: "excluded.quantity"})
		add := clause.OnConflict{Columns: byRef, DoUpdates: clause.Assignments(entries{"quantity": gorm.Expr("deliveries.quantity + " + proposed)})}
		a.migrate(&Delivery{}).create(&Delivery{TenantID: 7, Ref: "old", Quantity: 10})

		named := clause.Returning{Columns: []clause.Column{{Name: "id"}, {Name: "quantity"}}}
		require.NoError(t, a.db.Clauses(add, named).Create(&[]Delivery{{TenantID: 7, Ref: "old", Quantity: 5}, {TenantID: 7, Ref: "a"}}).Error)
		require.NoError(t, a.db.Clauses(add, clause.Returning{}).Create(&[]Delivery{{TenantID: 7, Ref: "old", Quantity: 5}, {TenantID: 7, Ref: "b"}}).Error)
		pointers := []*Delivery{{TenantID: 7, Ref: "old", Quantity: 5}, {TenantID: 7, Ref: "c"}}
		require.NoError(t, a.db.Clauses(add, clause.Returning{}).Create(&pointers).Error)

		var stored []Delivery
		require.NoError(t, a.db.Order("no").Find(&stored).Error)
		require.Len(t, stored, 4)
		require.EqualValues(t, 25, stored[0].Quantity)
		require.Equal(t, stored[3], *pointers[1])
		require.EqualValues(t, 4, stored[3].No)
		require.EqualValues(t, 4, a.row("delivery:s=7").Value)
	})
}

func TestMixedGaplessUpsertReturnsTheRecordsThatItStored(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.withDockets().create(&Docket{TenantID: 7, Ref: ptr("old")})
		values := []Docket{{TenantID: 7, Ref: ptr("old")}, {TenantID: 7, Ref: ptr("a")}}
		require.NoError(t, a.db.Clauses(doNothing, clause.Returning{}).Create(&values).Error)
		require.EqualValues(t, 2, values[len(values)-1].No)

		pointers := []*Docket{{TenantID: 7, Ref: ptr("old")}, {TenantID: 7, Ref: ptr("b")}}
		require.NoError(t, a.db.Clauses(doNothing, clause.Returning{}).Create(&pointers).Error)
		require.EqualValues(t, 3, pointers[len(pointers)-1].No)
		a.requireDockets(7, 3)
	})
}
