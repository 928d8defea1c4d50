package tests

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// Permit's number cannot be updated, so a struct need not carry it.
type Permit struct {
	ID       int64 `seq:"permit_id"`
	TenantID int64
	No       int64 `gorm:"<-:create" seq:"permit,scope=TenantID,gapless"`
	Note     string
}

func TestSameSaveTwiceKeepsAStoredGaplessNumber(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Permit{}).create(&Permit{TenantID: 7})
		for range 2 { // MySQL reports no change for the second, and GORM then upserts
			require.NoError(t, a.db.Save(&Permit{ID: 1, TenantID: 7, Note: "paid"}).Error)
		}
		batch := []Permit{{TenantID: 7}, {ID: 1, TenantID: 7, Note: "paid"}, {TenantID: 7}}
		require.NoError(t, a.db.Save(&batch).Error)

		var stored []Permit
		require.NoError(t, a.db.Order("id").Find(&stored).Error)
		require.Equal(t, []Permit{{1, 7, 1, "paid"}, {2, 7, 2, ""}, {3, 7, 3, ""}}, stored)
		require.ElementsMatch(t, stored, batch)
		require.EqualValues(t, 3, a.row("permit:s=7").Value)
	})
}

func TestStoredGaplessRecordIsLinkedByItsIDAlone(t *testing.T) {
	type Site struct {
		ID      int64
		Name    string
		Permits []Permit `gorm:"many2many:site_permits"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Permit{}, &Site{}).create([]Permit{{TenantID: 7}, {TenantID: 7}, {TenantID: 7}})
		site := Site{Permits: []Permit{{ID: 1}, {TenantID: 7}}}
		a.create(&site)
		require.NoError(t, a.db.Model(&site).Association("Permits").Append(&Permit{ID: 2}, &Permit{ID: 3, TenantID: 7}))

		var linked []Permit
		require.NoError(t, a.db.Model(&site).Order("id").Association("Permits").Find(&linked))
		require.Equal(t, []Permit{{1, 7, 1, ""}, {2, 7, 2, ""}, {3, 7, 3, ""}, {4, 7, 4, ""}}, linked)
		require.EqualValues(t, 4, a.row("permit:s=7").Value)
	})
}

func TestRacingGaplessUpsertsLeaveNoGap(t *testing.T) {
	for name, conflict := range map[string]clause.OnConflict{"DoNothing": doNothing, "UpdateAll": {Columns: byRef, UpdateAll: true}} {
		t.Run(name, func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, a *app) {
				a.withDockets()
				repeatedly(t, 10, func(worker, round int) error {
					batch := []Docket{{TenantID: 7, Ref: ptr(fmt.Sprint("shared ", round))}, {TenantID: 7, Ref: ptr(fmt.Sprint(worker, round))}}
					if err := a.db.Clauses(conflict).Create(&batch).Error; err != nil {
						return err
					}
					for _, docket := range batch {
						if err := a.db.Take(&Docket{}, "id = ? AND no = ? AND ref = ?", docket.ID, docket.No, docket.Ref).Error; err != nil {
							return fmt.Errorf("%+v is in memory: %w", docket, err)
						}
					}
					return nil
				})
				a.requireDockets(7, 10+4*10)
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
	onEachEngine(t, func(t *testing.T, a *app) {
		shared := ""
		blank := Label{Pointer: &shared, Null: sql.NullString{Valid: true}, Cached: &shared}
		a.migrate(&Label{}).create([]Label{blank})
		require.NoError(t, a.db.Save([]Label{blank}).Error)
		require.NoError(t, a.db.Model(&Label{}).Create(entries{"Pointer": &shared, "Null": blank.Null, "Cached": ""}).Error)
		for range 2 {
			require.NoError(t, a.withoutPlugin().Create([]Label{blank}).Error)
		}
		require.NoError(t, a.seq.Assign(a.db, &Label{ID: 4}))
		require.NoError(t, a.db.Save([]Label{{ID: 5}}).Error)

		var stored []Label
		require.NoError(t, a.db.Order("id").Find(&stored).Error)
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
	onEachEngine(t, func(t *testing.T, a *app) {
		seats := make([]Seat, 14000)
		if a.server == nil {
			seats = seats[:500] // SQLite's driver binds in quadratic time
		}
		for i := range seats {
			seats[i] = Seat{ID: int64(i + 1), Room: int64(1 + i%3)}
		}
		seats[0].No = 99999
		var placeholders int
		require.NoError(t, a.db.Callback().Create().After("gorm:create").Register("count", func(db *gorm.DB) { placeholders = len(db.Statement.Vars) }))

		require.NoError(t, a.migrate(&Seat{}).db.Save(&seats).Error)
		require.InDelta(t, 3*len(seats), placeholders, 10)
		var stored []Seat
		require.NoError(t, a.db.Order("id").Find(&stored).Error)
		require.Equal(t, stored, seats)
	})
}

func TestUpsertThatLeavesANullNumberAloneGivesItsNumberBack(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.withDockets().exec("INSERT INTO dockets (id, tenant_id, ref) VALUES (500, 7, 'legacy')")
		docket := Docket{TenantID: 7, Ref: ptr("legacy")}
		conflict := clause.OnConflict{Columns: byRef, DoUpdates: clause.AssignmentColumns([]string{"note"})}
		require.NoError(t, a.db.Clauses(conflict).Create(&docket).Error)
		require.Equal(t, Docket{ID: 500, TenantID: 7, Ref: ptr("legacy")}, docket)
		a.requireDockets(7, 0)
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
	setNote := clause.OnConflict{Columns: byRef, DoUpdates: clause.AssignmentColumns([]string{"note"})}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.withDockets().create(&Docket{TenantID: 7, Ref: ptr("a")})
		for _, conflict := range []clause.OnConflict{doNothing, setNote} {
			require.NoError(t, a.db.Clauses(conflict).Create(&Docket{TenantID: 8, Ref: ptr("a"), Note: "paid"}).Error)
			a.requireDockets(8, 0)
		}
		a.migrate(&Chit{}).create(&Chit{TenantID: 7, Ref: "a"})
		require.NoError(t, a.db.Clauses(a.insertIgnore()).Create(&Chit{TenantID: 8, Ref: "a"}).Error)
		require.Zero(t, a.row("chit:s=8").Value, "the key is the server's, so only the count of records tells")

		require.NoError(t, a.db.Clauses(setNote).Create([]Chit{{TenantID: 8, Ref: "a", Note: "paid"}, {TenantID: 8, Ref: "b"}}).Error)
		require.EqualValues(t, 1, a.row("chit:s=8").Value, "here only the stored scope tells")
		require.NoError(t, a.db.Take(&Chit{}, "ref = 'b' AND no = 1").Error)
	})
}
