package upsert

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
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestUpsertKeepsStoredNumbersAndReadsThemBack(t *testing.T) {
	models.OnEachPath(t, upsertPaths[models.AutoItem], upsertPaths[models.PlainItem])
}

func upsertPaths[T models.KeyStyle](p models.Paths) {
	old := models.Item{ID: 5, No: "old", Email: apptest.Ptr("taken"), Name: "before"}
	for _, form := range models.UpsertForms {
		// requireHit checks a batch whose middle row, or only row, hit old.
		requireHit := func(a *apptest.App, batch []T, want ...models.Item) {
			require.Equal(a.T, models.As[T](want...), batch, "in memory")
			if !form.Updates {
				want[len(want)/2] = old
			}
			require.ElementsMatch(a.T, want, models.StoredItems(a), "in the table")
		}
		after := models.Item{ID: 5, No: "old", Email: apptest.Ptr("taken"), Name: "after"}
		for key, hit := range map[string]models.Item{
			"id":    {ID: 5, Email: apptest.Ptr("taken"), Name: "after"},
			"email": {Email: apptest.Ptr("taken"), Name: "after"},
			"no":    {No: "old", Email: apptest.Ptr("taken"), Name: "after"},
		} {
			p.Run(form.Name+" by "+key, func(t *testing.T, a *apptest.App) {
				models.SeedItems(a, old)
				single := models.One[T](hit)
				require.NoError(t, a.DB.Clauses(form.Clause(a, key)).Create(single).Error)
				requireHit(a, []T{*single}, after)

				batch := models.As[T](models.Item{Email: apptest.Ptr("new")}, hit, models.Item{})
				require.NoError(t, a.DB.Clauses(form.Clause(a, key)).Create(&batch).Error)
				first, last := models.Item(batch[0]), models.Item(batch[2])
				require.Greater(t, min(first.ID, last.ID), int64(1000))
				require.Regexp(t, `^N\dN\d$`, first.No+last.No)
				requireHit(a, batch, first, after, last)
			})
		}
		p.Run(form.Name+" with the caller's number", func(t *testing.T, a *apptest.App) {
			models.SeedItems(a, old)
			batch := models.As[T](models.Item{}, models.Item{ID: 5, No: "mine", Email: apptest.Ptr("taken"), Name: "after"}, models.Item{})
			require.NoError(t, a.DB.Clauses(form.Clause(a, "id")).Create(&batch).Error)
			hit := after
			if form.Updates {
				hit.No = "mine"
			}
			requireHit(a, batch, models.Item{ID: 1001, No: "N1"}, hit, models.Item{ID: 1002, No: "N2"})
		})
		p.Run(form.Name+" of two rows with one key", func(t *testing.T, a *apptest.App) {
			if form.Updates {
				a.SkipOnPostgres("one statement cannot update a record twice")
			}
			batch := models.As[T](models.Item{Email: apptest.Ptr("same")}, models.Item{Email: apptest.Ptr("same")})
			require.NoError(t, a.DB.Clauses(form.Clause(a, "email")).Create(&batch).Error)
			require.Equal(t, batch[0], batch[1])
			models.RequireItems(a, batch[:1], models.Item{ID: 1001, No: "N1", Email: apptest.Ptr("same")})
		})
		for name, stored := range map[string]models.Item{"key": {ID: 1001, No: "old"}, "number": {ID: 5, No: "N1"}} {
			for _, email := range []*string{nil, apptest.Ptr("new")} {
				p.Run(fmt.Sprint(form.Name, " whose generated ", name, " is stored, other key ", email != nil), func(t *testing.T, a *apptest.App) {
					models.SeedItems(a, stored)
					fresh := models.One[T](models.Item{Email: email, Name: "intruder"})
					err := a.DB.Clauses(form.Clause(a, "id")).Create(fresh).Error
					if a.Server == nil && name == "key" { // SQLite catches up before the insert
						require.NoError(t, err)
						require.Equal(t, []models.Item{stored, {ID: 1002, No: "N1", Email: email, Name: "intruder"}}, models.StoredItems(a))
						return
					}
					if name == "number" { // A counter's first use asks the table.
						require.NoError(t, err)
						require.Equal(t, []models.Item{stored, {ID: 1001, No: "N2", Email: email, Name: "intruder"}}, models.StoredItems(a))
						return
					}
					apptest.RequireError(t, err, seqplugin.ErrRegressed, "Item.ID", "try again")
					require.Equal(t, models.One[T](models.Item{Email: email, Name: "intruder"}), fresh)
					require.Equal(t, []models.Item{stored}, models.StoredItems(a))
				})
			}
		}
	}

	p.Run("Save of a slice that mixes old and new rows", func(t *testing.T, a *apptest.App) {
		models.SeedItems(a, models.Item{ID: 5, No: "five"}, models.Item{ID: 6, No: "six"})
		batch := models.As[T](models.Item{Name: "a"}, models.Item{ID: 5, Name: "b"},
			models.Item{Name: "c"}, models.Item{ID: 6, No: "mine", Name: "d"})
		require.NoError(t, a.DB.Save(&batch).Error)
		models.RequireItems(a, batch, models.Item{ID: 1001, No: "N1", Name: "a"}, models.Item{ID: 5, No: "five", Name: "b"},
			models.Item{ID: 1002, No: "N3", Name: "c"}, models.Item{ID: 6, No: "mine", Name: "d"})
	})
	p.Run("a stored blank is filled", func(t *testing.T, a *apptest.App) {
		models.SeedItems(a, models.Item{ID: 5})
		batch := models.As[T](models.Item{ID: 5})
		require.NoError(t, a.DB.Save(&batch).Error)
		models.RequireItems(a, batch, models.Item{ID: 5, No: "N1"})
	})
	p.Run("a stored blank stays when nothing is updated", func(t *testing.T, a *apptest.App) {
		models.SeedItems(a, models.Item{ID: 5})
		batch := models.As[T](models.Item{ID: 5})
		require.NoError(t, a.DB.Clauses(apptest.DoNothing).Create(&batch).Error)
		models.RequireItems(a, batch, models.Item{ID: 5})
	})
	p.Run("the caller's own assignment is written", func(t *testing.T, a *apptest.App) {
		for i, assigned := range []any{"value", gorm.Expr("LOWER(?)", "EXPRESSION")} {
			a.Exec("DELETE FROM items")
			models.SeedItems(a, models.Item{ID: 5, No: "old"})
			batch := models.As[T](models.Item{ID: 5})
			conflict := models.ConflictOn(clause.OnConflict{DoUpdates: clause.Assignments(apptest.Entries{"no": assigned})})
			require.NoError(t, a.DB.Clauses(conflict(a, "id")).Create(&batch).Error)
			models.RequireItems(a, batch, models.Item{ID: 5, No: []string{"value", "expression"}[i]})
		}
	})
	p.Run("an expression cannot bring in a generated number", func(t *testing.T, a *apptest.App) {
		models.SeedItems(a, models.Item{ID: 5, No: "old"})
		proposed := gorm.Expr(a.Proposed("no"))
		batch := models.As[T](models.Item{ID: 5})
		conflict := models.ConflictOn(clause.OnConflict{DoUpdates: clause.Assignments(apptest.Entries{"no": proposed})})
		require.NoError(t, a.DB.Clauses(conflict(a, "id")).Create(&batch).Error)
		models.RequireItems(a, batch, models.Item{ID: 5, No: "old"})
	})
	p.Run("an assignment cannot replace the key", func(t *testing.T, a *apptest.App) {
		models.SeedItems(a, old)
		batch := models.As[T](models.Item{Email: apptest.Ptr("taken"), Name: "before"})
		conflict := models.ConflictOn(clause.OnConflict{DoUpdates: clause.AssignmentColumns([]string{"id", "no"})})
		require.NoError(t, a.DB.Clauses(conflict(a, "email")).Create(&batch).Error)
		models.RequireItems(a, batch, old)
	})
	p.Run("a shared session is not changed", func(t *testing.T, a *apptest.App) {
		upserts := a.DB.Clauses(apptest.UpdateAllByEmail).Session(&gorm.Session{})
		require.NoError(t, upserts.Create(new(T)).Error)
		for range 2 {
			again := models.One[T](models.Item{Email: apptest.Ptr("same")})
			require.NoError(t, upserts.Create(again).Error)
			require.Equal(t, models.Item{ID: 1002, No: "N2", Email: apptest.Ptr("same")}, models.Item(*again))
		}
	})
	p.Run("a large batch", func(t *testing.T, a *apptest.App) {
		var first, second []T
		for i := range 700 {
			second = append(second, T(models.Item{Email: apptest.Ptr(fmt.Sprint(i))}))
			if i%2 == 0 {
				first = append(first, second[i])
			}
		}
		a.Create(&first)
		require.NoError(t, a.DB.Clauses(apptest.UpdateAllByEmail).Create(&second).Error)
		require.Subset(t, second, first)
		require.ElementsMatch(t, second, models.As[T](models.StoredItems(a)...))
	})
}

func TestUpsertGoesByTheTablesKeysAndNotTheModels(t *testing.T) {
	type Member struct {
		ID    int64  `seq:"id"`
		Email string `gorm:"size:32"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Member{})
		upsert := func() (Member, error) {
			member := Member{Email: "same"}
			err := a.DB.Clauses(apptest.DoNothing).Create(&member).Error
			return member, err
		}
		first, err := upsert()
		require.NoError(t, err)

		a.Exec("CREATE UNIQUE INDEX added_later ON members (email)")
		_, err = upsert()
		apptest.RequireError(t, err, nil, "Member.ID", "try again")
		again, err := upsert()
		require.NoError(t, err)
		require.Equal(t, first, again)
	})
}

func TestUpsertFindsTheRowByTheServersCollation(t *testing.T) {
	a := models.WithItems[models.AutoItem](apptest.OnServer(t))
	if a.OnPostgres() { // MySQL ignores case by default
		a.Exec("CREATE EXTENSION citext; ALTER TABLE items ALTER email TYPE citext")
	}
	models.SeedItems(a, models.Item{ID: 5, No: "old", Email: apptest.Ptr("ann")})
	shouted := models.AutoItem{Email: apptest.Ptr("ANN")}
	require.NoError(t, a.DB.Clauses(apptest.DoNothing).Create(&shouted).Error)
	require.Equal(t, models.AutoItem{ID: 5, No: "old", Email: apptest.Ptr("ANN")}, shouted)
}

func TestUpsertFindsARowNewerThanItsSnapshot(t *testing.T) {
	a := models.WithItems[models.AutoItem](apptest.OnServer(t))
	late := models.AutoItem{Email: apptest.Ptr("taken")}
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Find(&[]models.Item{}).Error)
		models.SeedItems(a, models.Item{ID: 5, No: "old", Email: apptest.Ptr("taken")})
		return tx.Clauses(apptest.DoNothing).Create(&late).Error
	}))
	require.Equal(t, models.AutoItem{ID: 5, No: "old", Email: apptest.Ptr("taken")}, late)
}

func TestRacingUpsertsAgreeOnOneRow(t *testing.T) {
	a := models.WithItems[models.AutoItem](apptest.OnServer(t))
	racers := make([]models.AutoItem, 8)
	apptest.Together(t, len(racers), func(i int) error {
		racers[i].Email = apptest.Ptr("same")
		for { // MySQL 5.7 lets such inserts deadlock, and a retry must start from a cleared struct
			if err := a.DB.Clauses(apptest.UpdateAllByEmail).Create(&racers[i]).Error; !errors.Is(err, &mysqldriver.MySQLError{Number: 1213}) {
				return err
			}
		}
	})
	for i := range racers {
		require.Equal(t, models.As[models.AutoItem](models.StoredItems(a)...), racers[i:i+1])
	}
}

func TestUpsertReadsBackAnAutoIncrementKey(t *testing.T) {
	type Parcel struct {
		ID    int64
		No    string `seq:"no,format=N{seq}"`
		Email string `gorm:"size:32;unique"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Parcel{}).Create(&Parcel{ID: 5, No: "old", Email: "taken"})
		batch := []Parcel{{Email: "a"}, {Email: "taken"}, {Email: "z"}}
		require.NoError(t, a.DB.Clauses(apptest.UpdateAllByEmail).Create(&batch).Error)
		var stored []Parcel
		require.NoError(t, a.DB.Order("email").Find(&stored).Error)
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
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Seat{}).Create([]Seat{{1, 7, 50}, {2, 8, 60}})
		batch := []Seat{{ID: 1, Room: 7}, {ID: 2, Room: 8, No: 1}}
		require.NoError(t, a.DB.Save(&batch).Error)
		var stored []Seat
		require.NoError(t, a.DB.Order("id").Find(&stored).Error)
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
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Reading{}).Create(&Reading{Meter: "m", At: apptest.Christmas})
		batch := []Reading{{Meter: "n", At: apptest.Christmas}, {Meter: "m", At: apptest.Christmas}}
		require.NoError(t, a.DB.Clauses(apptest.DoNothing).Create(&batch).Error)
		require.Equal(t, []Reading{{2, "n", apptest.Christmas}, {1, "m", apptest.Christmas}}, batch)
	})
}

func TestUpsertOnAKeyThatTheServerRoundsLeavesNoFalseID(t *testing.T) {
	a := apptest.OnServer(t).Migrate(&Reading{})
	if a.OnPostgres() { // as GORM makes it on MySQL
		a.Exec("ALTER TABLE readings ALTER at TYPE timestamptz(3)")
	}
	tooFine := apptest.Christmas.Add(123456 * time.Microsecond)
	a.Create(&Reading{At: tooFine})
	alone := Reading{At: tooFine}
	require.NoError(t, a.DB.Clauses(apptest.DoNothing).Create(&alone).Error)
	require.Contains(t, []int64{0, 1}, alone.ID, "unset, unless the server reports the key that it hit")
	batch := func() []Reading { return []Reading{{At: tooFine}, {Meter: "n", At: apptest.Christmas}} }
	again := batch()
	require.NoError(t, a.DB.Clauses(apptest.DoNothing).Create(again).Error)
	require.Zero(t, again[0].ID)
	again = batch()
	updateAllByKey := clause.OnConflict{Columns: []clause.Column{{Name: "meter"}, {Name: "at"}}, UpdateAll: true}
	err := a.DB.Clauses(updateAllByKey).Create(&again).Error
	if a.OnPostgres() { // which returns the record that it updates
		require.NoError(t, err)
		require.EqualValues(t, 1, again[0].ID)
		return
	}
	apptest.RequireError(t, err, nil, "Reading.ID", "cannot find the record")
	require.Zero(t, again[0].ID)
}

func TestUpsertCollisionIsRegressedWhenGORMTranslatesErrors(t *testing.T) {
	a := models.WithItems[models.AutoItem](apptest.Open(t, testdb.New(t).Dialector(), &gorm.Config{TranslateError: true}))
	models.SeedItems(a, models.Item{ID: 1001})
	require.ErrorIs(t, a.DB.Save(&[]models.AutoItem{{}}).Error, seqplugin.ErrRegressed)
}

func TestUpsertFillsAStoredZeroUnlessTheFieldCanHoldOne(t *testing.T) {
	type Queue struct {
		ID       int64
		Plain    int64  `seq:"s"`
		Nullable *int64 `seq:"s"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Queue{}).Exec("INSERT INTO queues VALUES (5, 0, 0)")
		batch := []Queue{{ID: 5}}
		require.NoError(t, a.DB.Save(&batch).Error)
		require.Equal(t, []Queue{{5, 1, new(int64)}}, batch)
	})
}

func TestReturningThatDropsSkippedRowsMixesUpNoIDs(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		models.SeedItems(models.WithItems[models.AutoItem](a), models.Item{ID: 5, No: "old", Email: apptest.Ptr("taken")})
		batch := []models.AutoItem{{Email: apptest.Ptr("taken")}, {Email: apptest.Ptr("new")}}
		require.NoError(t, a.DB.Clauses(a.InsertIgnore(), clause.Returning{}).Create(&batch).Error)
		require.Subset(t, models.As[models.AutoItem](models.StoredItems(a)...), batch)
		require.Equal(t, apptest.Ptr("new"), batch[len(batch)-1].Email)
	})
}

func TestNewRecordDoesNotOverwriteOneOfItsBatchThatBringsTheNextKey(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.EqualValues(t, 1, models.CreateMember(a.Migrate(&models.Member{}), a.DB))
		batch := []models.Member{{Name: "new"}, {ID: 2, Name: "imported"}}
		require.ErrorIs(t, a.DB.Save(&batch).Error, seqplugin.ErrRegressed)
		require.NoError(t, a.DB.Save(&batch).Error)
		var stored []models.Member
		require.NoError(t, a.DB.Find(&stored, "id > 1").Error)
		require.ElementsMatch(t, batch, stored)
	})
}

func TestUpsertTellsAGeneratedNumberFromTheCallersInAKeyWithATime(t *testing.T) {
	type Reading struct {
		At    time.Time `gorm:"primaryKey"`
		No    int64     `gorm:"primaryKey;autoIncrement:false" seq:"reading,step=1"`
		Value string
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		at := apptest.Christmas
		a.Migrate(&Reading{}).Create(&Reading{At: at})
		a.Holding([]Reading{{at, 2, "imported"}})
		batch := []Reading{{at, 1, "changed"}, {at, 0, "new"}}
		require.ErrorIs(t, a.DB.Save(&batch).Error, seqplugin.ErrRegressed)
		require.NoError(t, a.DB.Save(&batch).Error)
		var values []string
		require.NoError(t, a.DB.Model(&Reading{}).Order("no").Pluck("value", &values).Error)
		require.Equal(t, []string{"changed", "imported", "new"}, values)
	})
}
