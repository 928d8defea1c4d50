package upsert

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

// Permit's number cannot be updated, so a struct need not carry it.
type Permit struct {
	ID       int64 `seq:"permit_id"`
	TenantID int64
	No       int64 `gorm:"<-:create" seq:"permit,scope=TenantID,gapless"`
	Note     string
}

func TestSameSaveTwiceKeepsAStoredGaplessNumber(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Permit{}).Create(&Permit{TenantID: 7})
		for range 2 { // MySQL reports no change for the second, and GORM then upserts
			require.NoError(t, a.DB.Save(&Permit{ID: 1, TenantID: 7, Note: "paid"}).Error)
		}
		batch := []Permit{{TenantID: 7}, {ID: 1, TenantID: 7, Note: "paid"}, {TenantID: 7}}
		require.NoError(t, a.DB.Save(&batch).Error)

		var stored []Permit
		require.NoError(t, a.DB.Order("id").Find(&stored).Error)
		require.Equal(t, []Permit{{1, 7, 1, "paid"}, {2, 7, 2, ""}, {3, 7, 3, ""}}, stored)
		require.ElementsMatch(t, stored, batch)
		require.EqualValues(t, 3, a.Row("permit:s=7").Value)
	})
}

func TestStoredGaplessRecordIsLinkedByItsIDAlone(t *testing.T) {
	type Site struct {
		ID      int64
		Name    string
		Permits []Permit `gorm:"many2many:site_permits"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Permit{}, &Site{}).Create([]Permit{{TenantID: 7}, {TenantID: 7}, {TenantID: 7}})
		site := Site{Permits: []Permit{{ID: 1}, {TenantID: 7}}}
		a.Create(&site)
		require.NoError(t, a.DB.Model(&site).Association("Permits").Append(&Permit{ID: 2}, &Permit{ID: 3, TenantID: 7}))

		var linked []Permit
		require.NoError(t, a.DB.Model(&site).Order("id").Association("Permits").Find(&linked))
		require.Equal(t, []Permit{{1, 7, 1, ""}, {2, 7, 2, ""}, {3, 7, 3, ""}, {4, 7, 4, ""}}, linked)
		require.EqualValues(t, 4, a.Row("permit:s=7").Value)
	})
}

func TestRacingGaplessUpsertsLeaveNoGap(t *testing.T) {
	for name, conflict := range map[string]clause.OnConflict{
		"DoNothing": apptest.DoNothing, "UpdateAll": {Columns: apptest.ByRef, UpdateAll: true},
	} {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				models.WithDockets(a)
				apptest.Repeatedly(t, 10, func(worker, round int) error {
					batch := []models.Docket{
						{TenantID: 7, Ref: apptest.Ptr(fmt.Sprint("shared ", round))}, {TenantID: 7, Ref: apptest.Ptr(fmt.Sprint(worker, round))},
					}
					if err := a.DB.Clauses(conflict).Create(&batch).Error; err != nil {
						return err
					}
					for _, docket := range batch {
						if err := a.DB.Take(&models.Docket{}, "id = ? AND no = ? AND ref = ?", docket.ID, docket.No, docket.Ref).Error; err != nil {
							return fmt.Errorf("%+v is in memory: %w", docket, err)
						}
					}
					return nil
				})
				models.RequireDockets(a, 7, 10+4*10)
			})
		})
	}
}

func TestEmptyTextIsUnsetOnEveryPath(t *testing.T) {
	type Label struct {
		ID      int64
		Pointer *string        `seq:"pointer,format=P{seq},gapless"`
		Null    sql.NullString `seq:"null,format=N{seq},gapless"`
		Cached  *string        `seq:"cached,format=C{seq}"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		shared := ""
		blank := Label{Pointer: &shared, Null: sql.NullString{Valid: true}, Cached: &shared}
		a.Migrate(&Label{}).Create([]Label{blank})
		require.NoError(t, a.DB.Save([]Label{blank}).Error)
		require.NoError(t, a.DB.Model(&Label{}).Create(apptest.Entries{"Pointer": &shared, "Null": blank.Null, "Cached": ""}).Error)
		for range 2 {
			require.NoError(t, a.WithoutPlugin().Create([]Label{blank}).Error)
		}
		require.NoError(t, a.Seq.Assign(a.DB, &Label{ID: 4}))
		require.NoError(t, a.DB.Save([]Label{{ID: 5}}).Error)

		var stored []Label
		require.NoError(t, a.DB.Order("id").Find(&stored).Error)
		require.Len(t, stored, 5)
		for _, label := range stored {
			require.Equal(t, fmt.Sprintf("P%[1]d N%[1]d C%[1]d", label.ID), *label.Pointer+" "+label.Null.String+" "+*label.Cached)
		}
		require.Empty(t, shared, "the caller's variable is not written through")
	})
}

func TestOnePresetAddsNoPlaceholdersToAnUpsert(t *testing.T) {
	type Seat struct {
		ID   int64 `seq:"seat_id"`
		Room int64
		No   int64 `seq:"seat,scope=Room"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		seats := make([]Seat, 14000)
		if a.Server == nil {
			seats = seats[:500] // SQLite's driver binds in quadratic time
		}
		for i := range seats {
			seats[i] = Seat{ID: int64(i + 1), Room: int64(1 + i%3)}
		}
		seats[0].No = 99999
		var placeholders int
		require.NoError(t, a.DB.Callback().Create().After("gorm:create").Register("count", func(db *gorm.DB) {
			placeholders = len(db.Statement.Vars)
		}))

		require.NoError(t, a.Migrate(&Seat{}).DB.Save(&seats).Error)
		require.InDelta(t, 3*len(seats), placeholders, 10)
		var stored []Seat
		require.NoError(t, a.DB.Order("id").Find(&stored).Error)
		require.Equal(t, stored, seats)
	})
}

func TestUpsertThatLeavesANullNumberAloneGivesItsNumberBack(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		models.WithDockets(a).Exec("INSERT INTO dockets (id, tenant_id, ref) VALUES (500, 7, 'legacy')")
		docket := models.Docket{TenantID: 7, Ref: apptest.Ptr("legacy")}
		conflict := clause.OnConflict{Columns: apptest.ByRef, DoUpdates: clause.AssignmentColumns([]string{"note"})}
		require.NoError(t, a.DB.Clauses(conflict).Create(&docket).Error)
		require.Equal(t, models.Docket{ID: 500, TenantID: 7, Ref: apptest.Ptr("legacy")}, docket)
		models.RequireDockets(a, 7, 0)
	})
}

func TestUpsertThatHitsTheSameNumberOfAnotherCounterLeavesNoGap(t *testing.T) {
	type Chit struct {
		ID       int64
		TenantID int64
		No       int64  `seq:"chit,scope=TenantID,gapless"`
		Ref      string `gorm:"size:8;unique"`
		Note     string
	}
	setNote := clause.OnConflict{Columns: apptest.ByRef, DoUpdates: clause.AssignmentColumns([]string{"note"})}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		models.WithDockets(a).Create(&models.Docket{TenantID: 7, Ref: apptest.Ptr("a")})
		for _, conflict := range []clause.OnConflict{apptest.DoNothing, setNote} {
			require.NoError(t, a.DB.Clauses(conflict).Create(&models.Docket{TenantID: 8, Ref: apptest.Ptr("a"), Note: "paid"}).Error)
			models.RequireDockets(a, 8, 0)
		}
		a.Migrate(&Chit{}).Create(&Chit{TenantID: 7, Ref: "a"})
		require.NoError(t, a.DB.Clauses(a.InsertIgnore()).Create(&Chit{TenantID: 8, Ref: "a"}).Error)
		require.Zero(t, a.Row("chit:s=8").Value, "the key is the server's, so only the count of records tells")

		require.NoError(t, a.DB.Clauses(setNote).Create([]Chit{{TenantID: 8, Ref: "a", Note: "paid"}, {TenantID: 8, Ref: "b"}}).Error)
		require.EqualValues(t, 1, a.Row("chit:s=8").Value, "here only the stored scope tells")
		require.NoError(t, a.DB.Take(&Chit{}, "ref = 'b' AND no = 1").Error)
	})
}
