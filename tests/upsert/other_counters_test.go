package upsert

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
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
func slipUpserts(a *apptest.App) (forms [][]clause.Expression, visits []int64) {
	visit := clause.Assignments(apptest.Entries{"visits": gorm.Expr("slips.visits + 1")})
	return [][]clause.Expression{
		{apptest.DoNothing},
		{a.InsertIgnore()},
		{clause.OnConflict{Columns: apptest.ByRef, DoUpdates: visit}},
		{clause.OnConflict{Columns: apptest.ByRef, DoUpdates: append(clause.AssignmentColumns([]string{"no"}), visit...)}},
	}, []int64{0, 0, 1, 1}
}

func TestGaplessUpsertsAcrossCountersMatchAModel(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Slip{})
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
				require.NoError(t, a.DB.Transaction(upsert))
			} else {
				require.NoError(t, upsert(a.DB))
			}
			for ref, v := range want {
				var stored Slip
				require.NoError(t, a.DB.Omit("id").Take(&stored, "ref = ?", ref).Error)
				require.Equal(t, v, stored)
				require.Equal(t, counters[v.Branch], a.Row(seqplugin.RowName("slip", v.Branch, "")).Value)
			}
		}
	})
}

func TestUpsertThatHitsLastYearsNumberLeavesNoGap(t *testing.T) {
	type Receipt struct {
		ID   int64  `seq:"receipt_id"`
		No   int64  `seq:"receipt,reset=yearly,gapless"`
		Ref  string `gorm:"size:16;unique"`
		Note string
	}
	now := apptest.NewClock()
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		now.Set(time.Date(2030, 6, 1, 0, 0, 0, 0, time.UTC))
		a.Migrate(&Receipt{}).Create([]Receipt{{Ref: "a"}, {Ref: "b"}})
		now.Set(time.Date(2031, 6, 1, 0, 0, 0, 0, time.UTC))
		byRefAll := clause.OnConflict{Columns: apptest.ByRef, UpdateAll: true}

		receipt := Receipt{Ref: "a", Note: "paid"}
		require.NoError(t, a.DB.Clauses(byRefAll).Create(&receipt).Error)
		require.Equal(t, Receipt{1, 1, "a", "paid"}, receipt)
		require.NoError(t, a.DB.Model(&Receipt{}).Clauses(byRefAll).Create(apptest.Entries{"Ref": "a", "Note": "paid"}).Error)

		// The loaded record rightly hits 1, beside one that gets 1 and one that hits 2 with 2.
		batch := []Receipt{receipt, {Ref: "c"}, {Ref: "b", Note: "paid"}, {Ref: "d"}}
		require.NoError(t, a.DB.Clauses(byRefAll).Create(&batch).Error)
		var stored []Receipt
		require.NoError(t, a.DB.Order("ref").Find(&stored).Error)
		require.ElementsMatch(t, stored, batch)
		require.Equal(t, []int64{1, 2, 1, 2}, []int64{stored[0].No, stored[1].No, stored[2].No, stored[3].No})

		next := Receipt{Ref: "e"}
		a.Create(&next)
		require.EqualValues(t, 3, next.No)
	}, seqplugin.WithClock(now.Now))
}

// A rival's record from last year could pass for a new one, since nothing but the number is compared.
func TestUpsertIsRefusedIfANewRecordCouldNotBeToldFromAnotherCounters(t *testing.T) {
	type Voucher struct {
		ID  int64
		No  int64  `seq:"voucher,reset=yearly,gapless"`
		Ref string `gorm:"size:16;unique"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Voucher{}).Create(&Voucher{Ref: "old"})
		updateAll := a.DB.Clauses(clause.OnConflict{Columns: apptest.ByRef, UpdateAll: true}).Session(&gorm.Session{})
		require.NoError(t, updateAll.Create(&Voucher{Ref: "old"}).Error)

		voucher := Voucher{Ref: "new"}
		if err := updateAll.Create(&voucher).Error; a.Server == nil {
			require.NoError(t, err, "SQLite has no rivals")
		} else {
			apptest.RequireError(t, err, seqplugin.ErrInvalidTag, "Voucher.No", "date=")
			a.Create(&voucher)
		}
		require.EqualValues(t, 2, voucher.No)
	})
}

func TestLoadedRecordDoesNotHideAnotherThatHitsItsNumber(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		stored := []Slip{{Branch: "x", Ref: "a"}, {Branch: "y", Ref: "b"}}
		a.Migrate(&Slip{}).Create(&stored)
		forms, _ := slipUpserts(a)
		for _, form := range forms {
			require.NoError(t, a.DB.Clauses(form...).Create([]Slip{stored[0], {Branch: "z", Ref: "b"}}).Error)
			require.Zero(t, a.Row("slip:s=z").Value)
		}
	})
}

func TestBatchThatHitsItsOwnRecordOfAnotherCounterLeavesNoGap(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		forms, _ := slipUpserts(a.Migrate(&Slip{}))
		if a.OnPostgres() { // which refuses to update a record twice
			forms = forms[:1]
		}
		spellings := []string{"a"}
		if a.DB.Name() == "mysql" {
			forms = forms[:3] // the records share one key and differ in another, so the number may not be updated
			spellings = append(spellings, "A")
		}
		id := int64(500)
		for _, form := range forms {
			for _, spelling := range spellings {
				id += 2
				first, second := fmt.Sprint("x", id), fmt.Sprint("y", id)
				batch := []Slip{{ID: id, Branch: first, Ref: fmt.Sprint("a", id)}, {ID: id + 1, Branch: second, Ref: fmt.Sprint(spelling, id)}}
				require.NoError(t, a.DB.Clauses(form...).Create(batch).Error)
				require.NoError(t, a.DB.Take(&Slip{}, "branch = ? AND no = 1", first).Error)
				require.EqualValues(t, 1, a.Row("slip:s="+first).Value)
				require.Zero(t, a.Row("slip:s="+second).Value)
			}
		}
	})
}

func TestUpsertThatMovesTheSameNumberToItsCounterUsesIt(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		models.WithDockets(a).Create(&models.Docket{TenantID: 7, Ref: apptest.Ptr("a")})
		batch := []models.Docket{{TenantID: 8, Ref: apptest.Ptr("a")}, {TenantID: 8, Ref: apptest.Ptr("b")}}
		require.NoError(t, a.DB.Clauses(clause.OnConflict{Columns: apptest.ByRef, UpdateAll: true}).Create(batch).Error)
		models.RequireDockets(a, 8, 2)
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
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Token{}).Create(tokens("x"))
		for _, conflict := range []clause.OnConflict{
			apptest.DoNothing, {Columns: apptest.ByRef, DoUpdates: clause.AssignmentColumns([]string{"ref"})},
		} {
			batch := tokens("y")
			require.NoError(t, a.DB.Clauses(conflict).Create(batch).Error)
			require.EqualValues(t, 100, batch[99].No)
			require.Zero(t, a.Row("token:s=y").Value)
		}
	})
}

// GORM counts a record whose returned field is set as written, even if it was skipped.
func TestSkippedRecordWithAKeyAndTheSameNumberLeavesNoGap(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Slip{}).Create(&Slip{ID: 500, Branch: "x", Ref: "a"})
		batch := []Slip{{ID: 500, Branch: "y", Ref: "a"}, {ID: 501, Branch: "y", Ref: "b"}}
		require.NoError(t, a.DB.Clauses(apptest.DoNothing).Create(&batch).Error)
		require.NoError(t, a.DB.Take(&Slip{}, "ref = 'b' AND no = 1").Error)
		require.EqualValues(t, 1, a.Row("slip:s=y").Value)
	})
}

func TestGaplessUpsertOnACounterThatIsBehindIsRegressed(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Slip{}).Create(&Slip{Branch: "x", Ref: "first"})
		forms, _ := slipUpserts(a)
		for i, form := range forms {
			stored := int64(2*i + 2)
			a.Exec("INSERT INTO slips (id, branch, no, ref, visits) VALUES (?, 'x', ?, ?, 0)", 500*stored, stored, fmt.Sprint("legacy", i))
			slip := Slip{Branch: "x", Ref: fmt.Sprint("new", i)}
			require.ErrorIs(t, a.DB.Clauses(form...).Create(&slip).Error, seqplugin.ErrRegressed, "form %d", i)
			require.Zero(t, slip.No)
			require.Equal(t, stored, a.Count(&Slip{}))
			require.NoError(t, a.DB.Clauses(form...).Create(&slip).Error, "form %d", i)
			require.EqualValues(t, stored+1, slip.No)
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
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		stored := Stub{Branch: "x", Ref: "a"}
		a.Migrate(&Stub{}).Create(&stored)
		for _, column := range []string{"no", "ref"} {
			stub := Stub{Branch: "y", Ref: "a"}
			require.NoError(t, a.DB.Clauses(clause.OnConflict{
				Columns: apptest.ByRef, DoUpdates: clause.AssignmentColumns([]string{column}),
			}).Create(&stub).Error)
			require.NoError(t, a.DB.Take(&Stub{}, stored).Error)
			require.Equal(t, stored.No, stub.No)
			require.Zero(t, a.Row("stub:s=y").Value)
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
	a := apptest.On(t, apptest.MariaDB(t, "it can index a TEXT column whole, and garbles one that is assigned twice"))
	stored := Stub{Branch: "x", Ref: "a"}
	a.Migrate(&Stub{}).Create(&stored)
	for _, conflict := range []clause.OnConflict{apptest.DoNothing, updating("no")} {
		stub := Stub{Branch: "x", Ref: "a"}
		require.NoError(t, a.DB.Clauses(conflict).Create(&stub).Error)
		require.NoError(t, a.DB.Take(&Stub{}, stored).Error)
		require.Equal(t, stored, stub)
	}

	a.Exec("INSERT INTO stubs (branch, no, ref) VALUES ('x', '', 'blank')")
	require.NoError(t, a.DB.Clauses(updating("no")).Create(&Stub{Branch: "x", Ref: "blank"}).Error)
	require.NoError(t, a.DB.Take(&Stub{}, "ref = 'blank' AND no = 'x-2'").Error)
}

func TestImportedRecordDoesNotHideASkippedOneWithTheSameNumber(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		models.WithDockets(a)
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Create(&models.Docket{TenantID: 7, Ref: apptest.Ptr("a")}).Error)
			batch := []models.Docket{{TenantID: 9, No: 77, Ref: apptest.Ptr("imported")}, {TenantID: 8, Ref: apptest.Ptr("a")}}
			return tx.Clauses(a.InsertIgnore(), seqplugin.AllowPreset()).Create(batch).Error
		}))
		models.RequireDockets(a, 8, 0)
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
		Columns: apptest.ByRef, TargetWhere: clause.Where{Exprs: []clause.Expression{gorm.Expr("live")}},
		DoUpdates: clause.AssignmentColumns([]string{"live"}),
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		if a.DB.Name() == "mysql" {
			t.Skip("MySQL has no partial keys")
		}
		live := []Tenancy{{Branch: "x", Ref: "a", Live: true}, {Branch: "x", Ref: "b", Live: true}, {Branch: "x", Ref: "c", Live: true}}
		a.Migrate(&Tenancy{}).Create(&live)
		for _, batch := range [][]Tenancy{
			{{Branch: "y", Ref: "a"}},
			{{Branch: "z", Ref: "a"}, {Branch: "z", Ref: "b"}, {Branch: "z", Ref: "c", Live: true}},
			{{Branch: "w", Ref: "a"}, live[0]},
		} {
			require.NoError(t, a.DB.Clauses(conflict).Create(&batch).Error)
			var stored []Tenancy
			require.NoError(t, a.DB.Find(&stored, "branch = ?", batch[0].Branch).Error)
			require.Subset(t, batch, stored)
			require.Len(t, stored, int(a.Row("tenancy:s="+batch[0].Branch).Value))
		}
	})
}
