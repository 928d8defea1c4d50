package tests

import (
	"errors"
	"fmt"
	"testing"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

var (
	doNothing        = clause.OnConflict{DoNothing: true}
	updateAll        = clause.OnConflict{UpdateAll: true}
	updateAllByEmail = clause.OnConflict{Columns: []clause.Column{{Name: "email"}}, UpdateAll: true}
	byRef            = []clause.Column{{Name: "ref"}}
)

// proposed returns the SQL for a column of the record that an upsert proposes.
func (a *app) proposed(column string) string {
	return a.pick(perEngine{mysql: "VALUES(" + column + ")", postgres: "excluded." + column, sqlite: "excluded." + column})
}

// upsertForm is one way to write an upsert. MySQL ignores its key.
type upsertForm struct {
	name    string
	updates bool // the name and the number of a row that is hit
	clause  func(a *app, key string) clause.Expression
}

func conflictOn(conflict clause.OnConflict) func(*app, string) clause.Expression {
	return func(_ *app, key string) clause.Expression {
		keyed := conflict
		keyed.Columns = []clause.Column{{Name: key}}
		return keyed
	}
}

var upsertForms = []upsertForm{
	{"DoNothing", false, func(*app, string) clause.Expression { return doNothing }},
	{"INSERT IGNORE", false, func(a *app, _ string) clause.Expression { return a.insertIgnore() }},
	{"UpdateAll", true, conflictOn(updateAll)},
	{"DoUpdates", true, conflictOn(clause.OnConflict{DoUpdates: clause.AssignmentColumns([]string{"no", "name"})})},
}

func TestUpsertKeepsStoredNumbersAndReadsThemBack(t *testing.T) {
	onEachPath(t, upsertPaths[autoItem], upsertPaths[plainItem])
}

func upsertPaths[T keyStyle](p paths) {
	old := item{ID: 5, No: "old", Email: ptr("taken"), Name: "before"}
	for _, form := range upsertForms {
		// requireHit checks a batch whose middle row, or only row, hit old.
		requireHit := func(a *app, batch []T, want ...item) {
			require.Equal(a.t, as[T](want...), batch, "in memory")
			if !form.updates {
				want[len(want)/2] = old
			}
			require.ElementsMatch(a.t, want, a.items(), "in the table")
		}
		after := item{ID: 5, No: "old", Email: ptr("taken"), Name: "after"}
		for key, hit := range map[string]item{
			"id":    {ID: 5, Email: ptr("taken"), Name: "after"},
			"email": {Email: ptr("taken"), Name: "after"},
			"no":    {No: "old", Email: ptr("taken"), Name: "after"},
		} {
			p.run(form.name+" by "+key, func(t *testing.T, a *app) {
				a.seed(old)
				single := one[T](hit)
				require.NoError(t, a.db.Clauses(form.clause(a, key)).Create(single).Error)
				requireHit(a, []T{*single}, after)

				batch := as[T](item{Email: ptr("new")}, hit, item{})
				require.NoError(t, a.db.Clauses(form.clause(a, key)).Create(&batch).Error)
				first, last := item(batch[0]), item(batch[2])
				require.Greater(t, min(first.ID, last.ID), int64(1000))
				require.Regexp(t, `^N\dN\d$`, first.No+last.No)
				requireHit(a, batch, first, after, last)
			})
		}
		p.run(form.name+" with the caller's number", func(t *testing.T, a *app) {
			a.seed(old)
			batch := as[T](item{}, item{ID: 5, No: "mine", Email: ptr("taken"), Name: "after"}, item{})
			require.NoError(t, a.db.Clauses(form.clause(a, "id")).Create(&batch).Error)
			hit := after
			if form.updates {
				hit.No = "mine"
			}
			requireHit(a, batch, item{ID: 1001, No: "N1"}, hit, item{ID: 1002, No: "N2"})
		})
		p.run(form.name+" of two rows with one key", func(t *testing.T, a *app) {
			if form.updates {
				a.skipOnPostgres("one statement cannot update a record twice")
			}
			batch := as[T](item{Email: ptr("same")}, item{Email: ptr("same")})
			require.NoError(t, a.db.Clauses(form.clause(a, "email")).Create(&batch).Error)
			require.Equal(t, batch[0], batch[1])
			requireItems(a, batch[:1], item{ID: 1001, No: "N1", Email: ptr("same")})
		})
		for name, stored := range map[string]item{"key": {ID: 1001, No: "old"}, "number": {ID: 5, No: "N1"}} {
			for _, email := range []*string{nil, ptr("new")} {
				p.run(fmt.Sprint(form.name, " whose generated ", name, " is stored, other key ", email != nil), func(t *testing.T, a *app) {
					a.seed(stored)
					fresh := one[T](item{Email: email, Name: "intruder"})
					requireError(t, a.db.Clauses(form.clause(a, "id")).Create(fresh).Error, seqplugin.ErrRegressed, "Item.ID", "Advance")
					require.Equal(t, one[T](item{Email: email, Name: "intruder"}), fresh)
					require.Equal(t, []item{stored}, a.items())
				})
			}
		}
	}

	p.run("Save of a slice that mixes old and new rows", func(t *testing.T, a *app) {
		a.seed(item{ID: 5, No: "five"}, item{ID: 6, No: "six"})
		batch := as[T](item{Name: "a"}, item{ID: 5, Name: "b"}, item{Name: "c"}, item{ID: 6, No: "mine", Name: "d"})
		require.NoError(t, a.db.Save(&batch).Error)
		requireItems(a, batch, item{ID: 1001, No: "N1", Name: "a"}, item{ID: 5, No: "five", Name: "b"},
			item{ID: 1002, No: "N3", Name: "c"}, item{ID: 6, No: "mine", Name: "d"})
	})
	p.run("a stored blank is filled", func(t *testing.T, a *app) {
		a.seed(item{ID: 5})
		batch := as[T](item{ID: 5})
		require.NoError(t, a.db.Save(&batch).Error)
		requireItems(a, batch, item{ID: 5, No: "N1"})
	})
	p.run("a stored blank stays when nothing is updated", func(t *testing.T, a *app) {
		a.seed(item{ID: 5})
		batch := as[T](item{ID: 5})
		require.NoError(t, a.db.Clauses(doNothing).Create(&batch).Error)
		requireItems(a, batch, item{ID: 5})
	})
	p.run("the caller's own assignment is written", func(t *testing.T, a *app) {
		for i, assigned := range []any{"value", gorm.Expr("LOWER(?)", "EXPRESSION")} {
			a.exec("DELETE FROM items")
			a.seed(item{ID: 5, No: "old"})
			batch := as[T](item{ID: 5})
			conflict := conflictOn(clause.OnConflict{DoUpdates: clause.Assignments(entries{"no": assigned})})
			require.NoError(t, a.db.Clauses(conflict(a, "id")).Create(&batch).Error)
			requireItems(a, batch, item{ID: 5, No: []string{"value", "expression"}[i]})
		}
	})
	p.run("an expression cannot bring in a generated number", func(t *testing.T, a *app) {
		a.seed(item{ID: 5, No: "old"})
		proposed := gorm.Expr(a.proposed("no"))
		batch := as[T](item{ID: 5})
		conflict := conflictOn(clause.OnConflict{DoUpdates: clause.Assignments(entries{"no": proposed})})
		require.NoError(t, a.db.Clauses(conflict(a, "id")).Create(&batch).Error)
		requireItems(a, batch, item{ID: 5, No: "old"})
	})
	p.run("an assignment cannot replace the key", func(t *testing.T, a *app) {
		a.seed(old)
		batch := as[T](item{Email: ptr("taken"), Name: "before"})
		conflict := conflictOn(clause.OnConflict{DoUpdates: clause.AssignmentColumns([]string{"id", "no"})})
		require.NoError(t, a.db.Clauses(conflict(a, "email")).Create(&batch).Error)
		requireItems(a, batch, old)
	})
	p.run("a shared session is not changed", func(t *testing.T, a *app) {
		upserts := a.db.Clauses(updateAllByEmail).Session(&gorm.Session{})
		require.NoError(t, upserts.Create(new(T)).Error)
		for range 2 {
			again := one[T](item{Email: ptr("same")})
			require.NoError(t, upserts.Create(again).Error)
			require.Equal(t, item{ID: 1002, No: "N2", Email: ptr("same")}, item(*again))
		}
	})
	p.run("a large batch", func(t *testing.T, a *app) {
		var first, second []T
		for i := range 700 {
			second = append(second, T(item{Email: ptr(fmt.Sprint(i))}))
			if i%2 == 0 {
				first = append(first, second[i])
			}
		}
		a.create(&first)
		require.NoError(t, a.db.Clauses(updateAllByEmail).Create(&second).Error)
		require.Subset(t, second, first)
		require.ElementsMatch(t, second, as[T](a.items()...))
	})
}

func TestUpsertGoesByTheTablesKeysAndNotTheModels(t *testing.T) {
	type Member struct {
		ID    int64  `seq:"id"`
		Email string `gorm:"size:32"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Member{})
		upsert := func() (Member, error) {
			member := Member{Email: "same"}
			err := a.db.Clauses(doNothing).Create(&member).Error
			return member, err
		}
		first, err := upsert()
		require.NoError(t, err)

		a.exec("CREATE UNIQUE INDEX added_later ON members (email)")
		_, err = upsert()
		requireError(t, err, nil, "Member.ID", "try again")
		again, err := upsert()
		require.NoError(t, err)
		require.Equal(t, first, again)
	})
}

func TestUpsertFindsTheRowByTheServersCollation(t *testing.T) {
	a := withItems[autoItem](serverApp(t))
	if a.onPostgres() { // MySQL ignores case by default
		a.exec("CREATE EXTENSION citext; ALTER TABLE items ALTER email TYPE citext")
	}
	a.seed(item{ID: 5, No: "old", Email: ptr("ann")})
	shouted := autoItem{Email: ptr("ANN")}
	require.NoError(t, a.db.Clauses(doNothing).Create(&shouted).Error)
	require.Equal(t, autoItem{ID: 5, No: "old", Email: ptr("ANN")}, shouted)
}

func TestUpsertFindsARowNewerThanItsSnapshot(t *testing.T) {
	a := withItems[autoItem](serverApp(t))
	late := autoItem{Email: ptr("taken")}
	require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Find(&[]item{}).Error)
		a.seed(item{ID: 5, No: "old", Email: ptr("taken")})
		return tx.Clauses(doNothing).Create(&late).Error
	}))
	require.Equal(t, autoItem{ID: 5, No: "old", Email: ptr("taken")}, late)
}

func TestRacingUpsertsAgreeOnOneRow(t *testing.T) {
	a := withItems[autoItem](serverApp(t))
	racers := make([]autoItem, 8)
	together(t, len(racers), func(i int) error {
		racers[i].Email = ptr("same")
		for { // MySQL 5.7 lets such inserts deadlock, and a retry must start from a cleared struct
			if err := a.db.Clauses(updateAllByEmail).Create(&racers[i]).Error; !errors.Is(err, &mysqldriver.MySQLError{Number: 1213}) {
				return err
			}
		}
	})
	for i := range racers {
		require.Equal(t, as[autoItem](a.items()...), racers[i:i+1])
	}
}

func TestUpsertReadsBackAnAutoIncrementKey(t *testing.T) {
	type Parcel struct {
		ID    int64
		No    string `seq:"no,format=N{seq}"`
		Email string `gorm:"size:32;unique"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Parcel{}).create(&Parcel{ID: 5, No: "old", Email: "taken"})
		batch := []Parcel{{Email: "a"}, {Email: "taken"}, {Email: "z"}}
		require.NoError(t, a.db.Clauses(updateAllByEmail).Create(&batch).Error)
		var stored []Parcel
		require.NoError(t, a.db.Order("email").Find(&stored).Error)
		require.Equal(t, stored, batch)
		require.Equal(t, Parcel{5, "old", "taken"}, batch[1])
	})
}

func TestUpsertTellsAGeneratedNumberFromTheCallersInAnotherScope(t *testing.T) {
	type Seat struct {
		ID   int64
		Room int64
		No   int64 `seq:"seat,scope=Room"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Seat{}).create([]Seat{{1, 7, 50}, {2, 8, 60}})
		batch := []Seat{{ID: 1, Room: 7}, {ID: 2, Room: 8, No: 1}}
		require.NoError(t, a.db.Save(&batch).Error)
		var stored []Seat
		require.NoError(t, a.db.Order("id").Find(&stored).Error)
		require.Equal(t, []Seat{{1, 7, 50}, {2, 8, 1}}, stored)
		require.Equal(t, stored, batch)
	})
}

type Reading struct {
	ID    int64     `seq:"id"`
	Meter string    `gorm:"size:8;uniqueIndex:meter_at"`
	At    time.Time `gorm:"uniqueIndex:meter_at"`
}

func TestUpsertOnACompositeKey(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Reading{}).create(&Reading{Meter: "m", At: christmas})
		batch := []Reading{{Meter: "n", At: christmas}, {Meter: "m", At: christmas}}
		require.NoError(t, a.db.Clauses(doNothing).Create(&batch).Error)
		require.Equal(t, []Reading{{2, "n", christmas}, {1, "m", christmas}}, batch)
	})
}

func TestUpsertOnAKeyThatTheServerRoundsLeavesNoFalseID(t *testing.T) {
	a := serverApp(t).migrate(&Reading{})
	if a.onPostgres() { // as GORM makes it on MySQL
		a.exec("ALTER TABLE readings ALTER at TYPE timestamptz(3)")
	}
	tooFine := christmas.Add(123456 * time.Microsecond)
	a.create(&Reading{At: tooFine})
	again := Reading{At: tooFine}
	require.NoError(t, a.db.Clauses(doNothing).Create(&again).Error)
	require.Zero(t, again.ID)
	updateAllByKey := clause.OnConflict{Columns: []clause.Column{{Name: "meter"}, {Name: "at"}}, UpdateAll: true}
	err := a.db.Clauses(updateAllByKey).Create(&again).Error
	if a.onPostgres() { // which returns the record that it updates
		require.NoError(t, err)
		require.EqualValues(t, 1, again.ID)
		return
	}
	requireError(t, err, nil, "Reading.ID", "cannot find the record")
	require.Zero(t, again.ID)
}

func TestUpsertCollisionIsRegressedWhenGORMTranslatesErrors(t *testing.T) {
	a := withItems[autoItem](newApp(t, testdb.New(t).Dialector(), &gorm.Config{TranslateError: true}))
	a.seed(item{ID: 1001})
	require.ErrorIs(t, a.db.Save(&[]autoItem{{}}).Error, seqplugin.ErrRegressed)
}

func TestUpsertFillsAStoredZeroUnlessTheFieldCanHoldOne(t *testing.T) {
	type Queue struct {
		ID       int64
		Plain    int64  `seq:"s"`
		Nullable *int64 `seq:"s"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Queue{}).exec("INSERT INTO queues VALUES (5, 0, 0)")
		batch := []Queue{{ID: 5}}
		require.NoError(t, a.db.Save(&batch).Error)
		require.Equal(t, []Queue{{5, 1, new(int64)}}, batch)
	})
}

func TestReturningThatDropsSkippedRowsMixesUpNoIDs(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		withItems[autoItem](a).seed(item{ID: 5, No: "old", Email: ptr("taken")})
		batch := []autoItem{{Email: ptr("taken")}, {Email: ptr("new")}}
		require.NoError(t, a.db.Clauses(a.insertIgnore(), clause.Returning{}).Create(&batch).Error)
		require.Subset(t, as[autoItem](a.items()...), batch)
		require.Equal(t, ptr("new"), batch[len(batch)-1].Email)
	})
}
