package tests

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// Lease has no unique key on its room until a test adds one.
type Lease struct {
	ID     int64 `seq:"lease_id"`
	No     int64 `seq:"lease,gapless"`
	Room   int64
	Active bool
}

// serialLease is a Lease none of whose keys holds a generated value.
type serialLease struct {
	ID     int64
	No     int64 `seq:"lease,gapless"`
	Room   int64
	Active bool
}

func (serialLease) TableName() string { return "leases" }

// requireLeases checks that the table holds exactly these, and that their counter has nothing to spare.
func (a *app) requireLeases(want ...Lease) {
	a.t.Helper()
	var stored []Lease
	require.NoError(a.t, a.db.Order("no").Find(&stored).Error)
	require.Equal(a.t, want, stored)
	require.EqualValues(a.t, len(want), a.row("lease").Value)
}

func TestRecordOutsideAPartialKeyIsNotTakenForTheOneInside(t *testing.T) {
	const oneActiveLease = "CREATE UNIQUE INDEX active_room ON leases (room) WHERE active"
	for name, open := range map[string]func(*testing.T) *app{
		"server": func(t *testing.T) *app { return appOn(t, testdb.NewOnly(t, testdb.Postgres, "partial keys")) },
		"sqlite": func(t *testing.T) *app { return sqliteApp(t) },
	} {
		t.Run(name+", generated key", func(t *testing.T) {
			a := open(t).migrate(&Lease{})
			a.exec(oneActiveLease)
			first := Lease{Room: 7, Active: true}
			a.create(&first)

			batch := []Lease{{Room: 7}, {Room: 7, Active: true}}
			require.NoError(t, a.db.Clauses(doNothing).Create(&batch).Error)
			require.Equal(t, first, batch[1])
			a.requireLeases(first, batch[0])
		})
		t.Run(name+", serial key", func(t *testing.T) {
			a := open(t).migrate(&serialLease{})
			a.exec(oneActiveLease)
			first := serialLease{Room: 7, Active: true}
			a.create(&first)

			batch := []serialLease{{Room: 7}, {Room: 8}, {Room: 7, Active: true}}
			require.NoError(t, a.db.Clauses(doNothing).Create(&batch).Error)
			require.Equal(t, first, batch[2])
			a.requireLeases(Lease(first), Lease(batch[0]), Lease(batch[1]))
		})
	}
}

func TestUpsertsGoOnAfterAUniqueKeyIsDropped(t *testing.T) {
	for name, replacement := range map[string]string{
		"for good":    "SELECT 1",
		"and widened": "CREATE UNIQUE INDEX one_room ON leases (room, active DESC)",
	} {
		t.Run(name, func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, a *app) {
				a.migrate(&Lease{}).exec("CREATE UNIQUE INDEX one_room ON leases (room)")
				first := Lease{ID: 900, Room: 7}
				require.NoError(t, a.db.Clauses(doNothing).Create(&first).Error)
				require.NoError(t, a.db.Migrator().DropIndex(&Lease{}, "one_room"))
				a.exec(replacement)

				batch := []Lease{{Room: 7, Active: true}, {ID: first.ID}}
				if a.db.Clauses(doNothing).Create(&batch).Error != nil { // the first may fail
					require.NoError(t, a.db.Clauses(doNothing).Create(&batch).Error)
				}
				a.requireLeases(first, batch[0])
			})
		})
	}
}

func TestUpsertHitsAKeyWhoseNullsAreNotDistinct(t *testing.T) {
	a := appOn(t, testdb.NewOnly(t, testdb.Postgres, "NULLS NOT DISTINCT")).withDockets()
	a.exec("CREATE UNIQUE INDEX one_note ON dockets (note, binder_id) NULLS NOT DISTINCT")
	first := Docket{TenantID: 7, Note: "a"}
	a.create(&first)

	byNote := []clause.Column{{Name: "note"}, {Name: "binder_id"}}
	for i, conflict := range []clause.OnConflict{doNothing, {Columns: byNote, DoUpdates: clause.AssignmentColumns([]string{"ref"})}} {
		batch := []Docket{{TenantID: 7, Note: "a"}, {TenantID: 7, Note: fmt.Sprint(i)}}
		require.NoError(t, a.db.Clauses(conflict).Create(&batch).Error)
		require.Equal(t, first, batch[0])
		a.requireDockets(7, batch[1].No)
	}
}

func TestDoNothingSkipsARecordThatAnExclusionConstraintStops(t *testing.T) {
	type Stay struct {
		ID            int64 `seq:"stay"`
		Arrive, Leave int64
	}
	a := appOn(t, testdb.NewOnly(t, testdb.Postgres, "exclusion constraints")).migrate(&Stay{})
	a.exec("ALTER TABLE stays ADD EXCLUDE USING gist (int8range(arrive, leave) WITH &&)")
	a.create(&Stay{Arrive: 1, Leave: 5})

	batch := []Stay{{Arrive: 4, Leave: 6}, {Arrive: 6, Leave: 8}}
	require.NoError(t, a.db.Clauses(doNothing).Create(&batch).Error)
	require.Equal(t, []Stay{{0, 4, 6}, {3, 6, 8}}, batch)
	require.EqualValues(t, 2, a.count(&Stay{}))
}
