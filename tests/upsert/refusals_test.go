package upsert

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// These batches mislead their own look-up, so running them again would not help.

// requireSeparateCalls checks that the batch is refused with its cause, not as a conflict, and that its records work one by one.
func requireSeparateCalls[T any](a *apptest.App, form clause.Expression, batch []T, cause string) {
	a.T.Helper()
	stored, counters, sent := a.Count(new(T)), a.Counters(), slices.Clone(batch)
	err := a.DB.Clauses(form).Create(batch).Error
	apptest.RequireError(a.T, err, nil, cause, "separate calls")
	require.False(a.T, errors.As(err, new(interface{ SQLState() string })), "a retry loop would catch it")
	require.Equal(a.T, sent, batch)
	require.Equal(a.T, stored, a.Count(new(T)))
	require.Equal(a.T, counters, a.Counters())
	for i := range batch {
		require.NoError(a.T, a.DB.Clauses(form).Create(&batch[i]).Error)
	}
}

func TestBatchWithTwoSpellingsOfOneKeyIsRefused(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Exec(a.Pick(apptest.PerEngine{
			MySQL:    "CREATE TABLE enrolments (id BIGINT PRIMARY KEY AUTO_INCREMENT, no BIGINT, email VARCHAR(8) UNIQUE, phone TEXT)",
			Postgres: "CREATE EXTENSION citext; CREATE TABLE enrolments (id bigserial PRIMARY KEY, no bigint, email citext UNIQUE, phone text)",
			SQLite:   "CREATE TABLE enrolments (id INTEGER PRIMARY KEY, no INTEGER, email TEXT COLLATE NOCASE UNIQUE, phone TEXT)",
		}))
		a.Define(seqplugin.Sequence{Name: "enrolment"})
		requireSeparateCalls(a, apptest.DoNothing, []Enrolment{{Email: "a"}, {Email: "A"}, {Email: "b"}}, "records 0 and 1")
		require.EqualValues(t, 2, a.Row("enrolment").Value)
	})
}

func TestBatchThatFreesAKeyAndInsertsItIsRefused(t *testing.T) {
	a := enrolmentApp(t)
	a.Create(&Enrolment{Email: "a", Phone: "1"})
	requireSeparateCalls(a, updating("phone"), []Enrolment{{Email: "a", Phone: "2"}, {Email: "b", Phone: "1"}}, "records 0 and 1")
	require.EqualValues(t, 2, a.Row("enrolment").Value)
}

func TestBatchThatRenamesARecordByAPrefixKeyIsRefused(t *testing.T) {
	a := enrolmentApp(t)
	a.Exec("ALTER TABLE enrolments ADD UNIQUE (phone(2))")
	a.Create(&Enrolment{Email: "a", Phone: "111"})
	requireSeparateCalls(a, updating("email"), []Enrolment{{Email: "b", Phone: "112"}, {Email: "c", Phone: "2"}}, "prefix")
	require.EqualValues(t, 2, a.Row("enrolment").Value)
}

func TestBatchWithARecordOutsideAPartialKeyIsRefused(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		if a.DB.Name() == "mysql" {
			t.Skip("MySQL has no partial keys")
		}
		a.Migrate(&Lease{}).Exec("CREATE UNIQUE INDEX active_room ON leases (room) WHERE active")
		a.Create(&Lease{Room: 7, Active: true})
		requireSeparateCalls(a, apptest.DoNothing, []Lease{{Room: 7, Active: true}, {Room: 7}}, "partial")
		require.EqualValues(t, 2, a.Row("lease").Value)
	})
}

func TestBatchWhoseUpdateLeavesABlankNumberIsRefused(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Slip{}).Exec("INSERT INTO slips (id, branch, no, ref, visits) VALUES (500, 'x', 0, 'blank', 0)")
		a.Create(&Slip{Branch: "x", Ref: "first"})
		keep := clause.OnConflict{Columns: apptest.ByRef, DoUpdates: clause.Assignments(apptest.Entries{"no": gorm.Expr("slips.no")})}
		requireSeparateCalls(a, keep, []Slip{{Branch: "x", Ref: "blank"}, {Branch: "x", Ref: "new"}}, "blank number")
		require.EqualValues(t, 2, a.Row("slip:s=x").Value)
	})
}

// Stamp is embedded in a stampedSlip by a pointer.
type Stamp struct {
	No     int64 `seq:"slip,gapless"`
	Visits int64
}

type stampedSlip struct {
	ID    int64
	Ref   string `gorm:"size:16;unique"`
	Stamp *Stamp `gorm:"embedded"`
}

// withBlankSlip stores a stampedSlip that has no number, and whose ref is "blank".
func withBlankSlip(a *apptest.App) {
	a.Migrate(&stampedSlip{}).Exec("INSERT INTO stamped_slips (id, ref, visits) VALUES (500, 'blank', 9)")
}

func TestRefusedBatchLeavesMapsAndEmbeddedPointersAsTheyWere(t *testing.T) {
	keep := clause.OnConflict{Columns: apptest.ByRef, DoUpdates: clause.Assignments(apptest.Entries{"no": gorm.Expr("stamped_slips.no")})}
	visits := clause.Returning{Columns: []clause.Column{{Name: "id"}, {Name: "visits"}}}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		withBlankSlip(a)
		for _, newBatch := range []func() any{
			func() any {
				return &[]stampedSlip{{Ref: "blank", Stamp: &Stamp{Visits: 1}}, {Ref: "new", Stamp: &Stamp{Visits: 2}}}
			},
			func() any { return &[]apptest.Entries{{"ref": "blank", "visits": 1}, {"ref": "new", "visits": 2}} },
		} {
			for _, db := range []*gorm.DB{a.DB, a.DB.Clauses(visits)} {
				batch := newBatch()
				apptest.RequireError(t, db.Model(&stampedSlip{}).Clauses(keep).Create(batch).Error, nil, "separate calls")
				require.Equal(t, newBatch(), batch)
			}
		}
		require.Equal(t, []int64{1, 0}, []int64{a.Count(&stampedSlip{}), a.Row("slip").Value})
	})
}

func TestMapOrEmbeddedPointerThatHitsANullNumberHoldsNone(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		withBlankSlip(a)
		slip, entries := stampedSlip{Ref: "blank"}, apptest.Entries{"ref": "blank"}
		require.NoError(t, a.DB.Clauses(apptest.DoNothing).Create(&slip).Error)
		require.NoError(t, a.DB.Model(&stampedSlip{}).Clauses(apptest.DoNothing).Create(entries).Error)
		require.Equal(t, stampedSlip{ID: 500, Ref: "blank", Stamp: &Stamp{}}, slip)
		require.Nil(t, entries["no"])
		require.Zero(t, a.Row("slip").Value)
	})
}

// yearlyLeases makes a number that does not show its period, so only the count of inserts tells that a record is new.
var yearlyLeases = seqplugin.WithTag(serialLease{}, "No", "lease,reset=yearly,gapless")

func TestYearlyBatchWithARecordOutsideAPartialKeyIsRefused(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		if a.DB.Name() == "mysql" {
			t.Skip("MySQL has no partial keys")
		}
		a.Migrate(&serialLease{}).Exec("CREATE UNIQUE INDEX active_room ON leases (room) WHERE active")
		a.Create(&serialLease{Room: 7, Active: true})
		requireSeparateCalls(a, apptest.DoNothing, []serialLease{{Room: 7}, {Room: 8}, {Room: 7, Active: true}}, "partial")
		require.Equal(t, []int64{3, 3}, []int64{a.Count(&serialLease{}), a.Row("lease:p=2026").Value})
	}, yearlyLeases)
}
