package tests

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
)

// These upserts hit records of another counter that hold the very number that was taken.

type Slip struct {
	ID     int64
	Branch string `gorm:"size:8;uniqueIndex:slip_no"`
	No     int64  `gorm:"uniqueIndex:slip_no" seq:"slip,scope=Branch,gapless"`
	Ref    string `gorm:"size:16;unique"`
	Visits int64
}

// slipUpserts are the forms of an upsert that leave a stored record in its branch, and the visits that each adds.
func slipUpserts(a *app) (forms [][]clause.Expression, visits []int64) {
	visit := clause.Assignments(entries{"visits": gorm.Expr("slips.visits + 1")})
	return [][]clause.Expression{
		{doNothing},
		{a.insertIgnore()},
		{clause.OnConflict{Columns: byRef, DoUpdates: visit}},
		{clause.OnConflict{Columns: byRef, DoUpdates: append(clause.AssignmentColumns([]string{"no"}), visit...)}},
	}, []int64{0, 0, 1, 1}
}

func TestGaplessUpsertsAcrossCountersMatchAModel(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Slip{})
		forms, visits := slipUpserts(a)
		random := rand.New(rand.NewPCG(1, 2))
		for round := range 40 {
			want, counters := map[string]Slip{}, map[string]int64{}
			upsert := func(db *gorm.DB) error {
				for step := range 5 {
					form, batch := random.IntN(len(forms)), []Slip{}
					for _, ref := range random.Perm(6)[:1+random.IntN(4)] {
						v := Slip{Branch: fmt.Sprint(round, "-", random.IntN(3)), Ref: fmt.Sprint(round, "-", ref)}
						stored, hits := want[v.Ref]
						if hits {
							stored.Visits += visits[form]
						} else {
							counters[v.Branch]++
							stored, stored.No = v, counters[v.Branch]
						}
						want[v.Ref], batch = stored, append(batch, v)
					}
					require.NoError(t, db.Clauses(forms[form]...).Create(&batch).Error, "round %d, step %d", round, step)
					for _, v := range batch {
						require.Equal(t, want[v.Ref].No, v.No, "round %d, step %d, in memory", round, step)
					}
				}
				return nil
			}
			if round%2 == 0 {
				require.NoError(t, a.db.Transaction(upsert))
			} else {
				require.NoError(t, upsert(a.db))
			}
			for ref, v := range want {
				var stored Slip
				require.NoError(t, a.db.Omit("id").Take(&stored, "ref = ?", ref).Error)
				require.Equal(t, v, stored)
				require.Equal(t, counters[v.Branch], a.row(seqplugin.RowName("slip", v.Branch, "")).Value)
			}
		}
	})
}

func TestUpsertThatHitsLastYearsNumberLeavesNoGap(t *testing.T) {
	type Receipt struct {
		ID   int64
		No   int64  `seq:"receipt,reset=yearly,gapless"`
		Ref  string `gorm:"size:16;unique"`
		Note string
	}
	now := newClock()
	onEachEngine(t, func(t *testing.T, a *app) {
		now.Set(time.Date(2030, 6, 1, 0, 0, 0, 0, time.UTC))
		a.migrate(&Receipt{}).create([]Receipt{{Ref: "a"}, {Ref: "b"}})
		now.Set(time.Date(2031, 6, 1, 0, 0, 0, 0, time.UTC))
		byRefAll := clause.OnConflict{Columns: byRef, UpdateAll: true}

		receipt := Receipt{Ref: "a", Note: "paid"}
		require.NoError(t, a.db.Clauses(byRefAll).Create(&receipt).Error)
		require.Equal(t, Receipt{1, 1, "a", "paid"}, receipt)
		require.NoError(t, a.db.Model(&Receipt{}).Clauses(byRefAll).Create(entries{"Ref": "a", "Note": "paid"}).Error)

		// The loaded record rightly hits 1, beside one that is dealt 1 and one that hits 2 with 2.
		batch := []Receipt{receipt, {Ref: "c"}, {Ref: "b", Note: "paid"}, {Ref: "d"}}
		require.NoError(t, a.db.Clauses(byRefAll).Create(&batch).Error)
		var stored []Receipt
		require.NoError(t, a.db.Order("ref").Find(&stored).Error)
		require.ElementsMatch(t, stored, batch)
		require.Equal(t, []int64{1, 2, 1, 2}, []int64{stored[0].No, stored[1].No, stored[2].No, stored[3].No})

		next := Receipt{Ref: "e"}
		a.create(&next)
		require.EqualValues(t, 3, next.No)
	}, seqplugin.WithClock(now.Now))
}

func TestLoadedRecordDoesNotHideAnotherThatHitsItsNumber(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		stored := []Slip{{Branch: "x", Ref: "a"}, {Branch: "y", Ref: "b"}}
		a.migrate(&Slip{}).create(&stored)
		forms, _ := slipUpserts(a)
		for _, form := range forms {
			require.NoError(t, a.db.Clauses(form...).Create([]Slip{stored[0], {Branch: "z", Ref: "b"}}).Error)
			require.Zero(t, a.row("slip:s=z").Value)
		}
	})
}

func TestBatchThatHitsItsOwnRecordOfAnotherCounterLeavesNoGap(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		forms, _ := slipUpserts(a.migrate(&Slip{}))
		if a.onPostgres() { // which refuses to update a record twice
			forms = forms[:1]
		}
		spellings := []string{"a"}
		if a.db.Name() == "mysql" {
			spellings = append(spellings, "A")
		}
		id := int64(500)
		for _, form := range forms {
			for _, spelling := range spellings {
				id += 2
				first, second := fmt.Sprint("x", id), fmt.Sprint("y", id)
				batch := []Slip{{ID: id, Branch: first, Ref: fmt.Sprint("a", id)}, {ID: id + 1, Branch: second, Ref: fmt.Sprint(spelling, id)}}
				require.NoError(t, a.db.Clauses(form...).Create(batch).Error)
				require.NoError(t, a.db.Take(&Slip{}, "branch = ? AND no = 1", first).Error)
				require.EqualValues(t, 1, a.row("slip:s="+first).Value)
				require.Zero(t, a.row("slip:s="+second).Value)
			}
		}
	})
}

func TestUpsertThatMovesTheSameNumberToItsCounterUsesIt(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.withDockets().create(&Docket{TenantID: 7, Ref: ptr("a")})
		batch := []Docket{{TenantID: 8, Ref: ptr("a")}, {TenantID: 8, Ref: ptr("b")}}
		require.NoError(t, a.db.Clauses(clause.OnConflict{Columns: byRef, UpdateAll: true}).Create(batch).Error)
		a.requireDockets(8, 2)
	})
}

func TestBatchThatOnlyHitsItsNumbersStaysWithinTheColumn(t *testing.T) {
	type Token struct {
		ID     int64
		Branch string `gorm:"size:8;uniqueIndex:token_no"`
		No     int8   `gorm:"uniqueIndex:token_no" seq:"token,scope=Branch,gapless"`
		Ref    string `gorm:"size:16;unique"`
	}
	tokens := func(branch string) (batch []Token) {
		for i := range 100 {
			batch = append(batch, Token{Branch: branch, Ref: fmt.Sprint(i)})
		}
		return batch
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Token{}).create(tokens("x"))
		for _, conflict := range []clause.OnConflict{doNothing, {Columns: byRef, DoUpdates: clause.AssignmentColumns([]string{"ref"})}} {
			batch := tokens("y")
			require.NoError(t, a.db.Clauses(conflict).Create(batch).Error)
			require.EqualValues(t, 100, batch[99].No)
			require.Zero(t, a.row("token:s=y").Value)
		}
	})
}

// GORM counts a record whose returned field is set as written, even if it was skipped.
func TestSkippedRecordWithAKeyAndTheSameNumberLeavesNoGap(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Slip{}).create(&Slip{ID: 500, Branch: "x", Ref: "a"})
		batch := []Slip{{ID: 500, Branch: "y", Ref: "a"}, {ID: 501, Branch: "y", Ref: "b"}}
		require.NoError(t, a.db.Clauses(doNothing).Create(&batch).Error)
		require.NoError(t, a.db.Take(&Slip{}, "ref = 'b' AND no = 1").Error)
		require.EqualValues(t, 1, a.row("slip:s=y").Value)
	})
}

func TestGaplessUpsertOnACounterThatIsBehindKeepsNoSpareNumber(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Slip{}).exec("INSERT INTO slips (id, branch, no, ref, visits) VALUES (500, 'x', 1, 'legacy', 0)")
		forms, _ := slipUpserts(a)
		for i, form := range forms {
			slip := Slip{Branch: "x", Ref: "new"}
			require.ErrorIs(t, a.db.Clauses(form...).Create(&slip).Error, seqplugin.ErrRegressed, "form %d", i)
			require.Zero(t, slip.No)
			require.EqualValues(t, 1, a.count(&Slip{}))
		}
	})
}

// MariaDB garbles a TEXT column that one upsert assigns twice.
func TestUpsertThatHitsTheSameTextOfAnotherCounterKeepsIt(t *testing.T) {
	type Stub struct {
		ID     int64
		Branch string
		No     string `seq:"stub,string,scope=Branch,gapless"`
		Ref    string `gorm:"size:16;unique"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		stored := Stub{Branch: "x", Ref: "a"}
		a.migrate(&Stub{}).create(&stored)
		for _, column := range []string{"no", "ref"} {
			stub := Stub{Branch: "y", Ref: "a"}
			require.NoError(t, a.db.Clauses(clause.OnConflict{Columns: byRef, DoUpdates: clause.AssignmentColumns([]string{column})}).Create(&stub).Error)
			require.NoError(t, a.db.Take(&Stub{}, stored).Error)
			require.Equal(t, stored.No, stub.No)
			require.Zero(t, a.row("stub:s=y").Value)
		}
	})
}

func TestUpsertKeepsATextNumberThatIsAUniqueKey(t *testing.T) {
	type Stub struct {
		ID     int64
		Branch string
		No     string `gorm:"type:text;unique" seq:"stub,format={.Branch}-{seq},scope=Branch,gapless"`
		Ref    string `gorm:"size:16;unique"`
	}
	a := appOn(t, mariaDB(t, "it can index a TEXT column whole, and garbles one that is assigned twice"))
	stored := Stub{Branch: "x", Ref: "a"}
	a.migrate(&Stub{}).create(&stored)
	for _, conflict := range []clause.OnConflict{doNothing, updating("no")} {
		stub := Stub{Branch: "x", Ref: "a"}
		require.NoError(t, a.db.Clauses(conflict).Create(&stub).Error)
		require.NoError(t, a.db.Take(&Stub{}, stored).Error)
		require.Equal(t, stored, stub)
	}

	a.exec("INSERT INTO stubs (branch, no, ref) VALUES ('x', '', 'blank')")
	require.NoError(t, a.db.Clauses(updating("no")).Create(&Stub{Branch: "x", Ref: "blank"}).Error)
	require.NoError(t, a.db.Take(&Stub{}, "ref = 'blank' AND no = 'x-2'").Error)
}

func TestImportedRecordDoesNotHideASkippedOneWithTheSameNumber(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.withDockets()
		require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Create(&Docket{TenantID: 7, Ref: ptr("a")}).Error)
			batch := []Docket{{TenantID: 9, No: 77, Ref: ptr("imported")}, {TenantID: 8, Ref: ptr("a")}}
			return tx.Clauses(a.insertIgnore(), seqplugin.AllowPreset()).Create(batch).Error
		}))
		a.requireDockets(8, 0)
	})
}

func TestRecordsOutsideAPartialKeyAreNotTakenForThoseWithTheirNumbers(t *testing.T) {
	type Tenancy struct {
		ID     int64
		Branch string `gorm:"uniqueIndex:tenancy_no"`
		No     int64  `gorm:"uniqueIndex:tenancy_no" seq:"tenancy,scope=Branch,gapless"`
		Ref    string `gorm:"uniqueIndex:,where:live"`
		Live   bool
	}
	conflict := clause.OnConflict{
		Columns: byRef, TargetWhere: clause.Where{Exprs: []clause.Expression{gorm.Expr("live")}},
		DoUpdates: clause.AssignmentColumns([]string{"live"}),
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		if a.db.Name() == "mysql" {
			t.Skip("MySQL has no partial keys")
		}
		live := []Tenancy{{Branch: "x", Ref: "a", Live: true}, {Branch: "x", Ref: "b", Live: true}, {Branch: "x", Ref: "c", Live: true}}
		a.migrate(&Tenancy{}).create(&live)
		for _, batch := range [][]Tenancy{
			{{Branch: "y", Ref: "a"}},
			{{Branch: "z", Ref: "a"}, {Branch: "z", Ref: "b"}, {Branch: "z", Ref: "c", Live: true}},
			{{Branch: "w", Ref: "a"}, live[0]},
		} {
			require.NoError(t, a.db.Clauses(conflict).Create(&batch).Error)
			var stored []Tenancy
			require.NoError(t, a.db.Find(&stored, "branch = ?", batch[0].Branch).Error)
			require.Subset(t, batch, stored)
			require.Len(t, stored, int(a.row("tenancy:s="+batch[0].Branch).Value))
		}
	})
}
