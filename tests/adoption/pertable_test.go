package adoption

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestOneStatementAdoptsAnAppWithStoredRecords(t *testing.T) {
	type Team struct{ gorm.Model }
	type Skill struct{ gorm.Model }
	type Post struct {
		gorm.Model
		UserID uint
	}
	type User struct {
		gorm.Model
		TeamID *uint
		Team   *Team
		Posts  []Post
		Skills []Skill `gorm:"many2many:user_skills"`
	}
	key := func(id uint) gorm.Model { return gorm.Model{ID: id} }
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		old := a.WithoutPlugin()
		require.NoError(t, old.AutoMigrate(&User{}, &Post{}))
		require.NoError(t, old.Create([]User{
			{Model: key(7), Team: &Team{key(20)}, Posts: []Post{{Model: key(300)}}, Skills: []Skill{{key(4000)}}},
			{Model: key(9)},
		}).Error)
		require.NoError(t, old.Delete(&User{Model: key(9)}).Error)
		a.LimitToOneConnection()

		user := User{Team: &Team{}, Posts: []Post{{}, {}}, Skills: []Skill{{key(4000)}, {}}}
		a.Create(&user)

		var stored User
		require.NoError(t, old.Preload("Posts").Preload("Skills").Take(&stored, 10).Error)
		require.EqualValues(t, 21, *stored.TeamID)
		require.ElementsMatch(t, []uint{301, 302}, []uint{stored.Posts[0].ID, stored.Posts[1].ID})
		require.ElementsMatch(t, []uint{4000, 4001}, []uint{stored.Skills[0].ID, stored.Skills[1].ID})
		counters := a.Counters()
		require.Len(t, counters, 4)
		require.Zero(t, a.Stats("users.id").Failures, "finding the row missing is no failure")
		for row, used := range map[string]int64{"users.id": 10, "teams.id": 21, "posts.id": 302, "skills.id": 4001} {
			require.GreaterOrEqual(t, counters[row], used, row)
		}
	}, models.KeysPerTable)
}

func TestPertableFollowsTheTableThatIsWritten(t *testing.T) {
	type MemberDTO struct {
		ID int64 `seq:"id,pertable"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]models.Member{{ID: 40}})
		require.NoError(t, a.DB.Table("former_members").AutoMigrate(&models.Member{}))
		require.NoError(t, a.WithoutPlugin().Table("former_members").Create(&models.Member{ID: 700}).Error)

		var dto MemberDTO
		require.NoError(t, a.DB.Table("members").Create(&dto).Error)
		require.EqualValues(t, 41, dto.ID)
		require.EqualValues(t, 42, models.CreateMember(a, a.DB))
		require.EqualValues(t, 701, models.CreateMember(a, a.DB.Table("former_members")))
		require.EqualValues(t, 43, models.CreateMember(a, a.DB.Table(a.DB.Statement.Quote("members"))))
		require.EqualValues(t, 702, models.CreateMember(a, a.DB.Scopes(func(db *gorm.DB) *gorm.DB { return db.Table("former_members") })))

		require.NoError(t, a.DB.Model(&models.Member{}).Create(map[string]any{"Name": "from a map"}).Error)
		var fromMap models.Member
		require.NoError(t, a.DB.Take(&fromMap, "name = 'from a map'").Error)
		require.EqualValues(t, 44, fromMap.ID)
		require.Len(t, a.Counters(), 2)
	})
}

func TestPertableLeavesTheDatabaseOutOfTheName(t *testing.T) {
	a := apptest.OnServer(t)
	table := apptest.OtherSchema(t, a.Server) + ".members"
	a.Exec("CREATE TABLE " + table + " (id bigint PRIMARY KEY, name text)")
	a.Exec("INSERT INTO " + table + " VALUES (40, '')")

	require.EqualValues(t, 41, models.CreateMember(a, a.DB.Table(table)))
	require.EqualValues(t, 42, models.CreateMember(a, a.DB.Table(a.DB.Statement.Quote(table))))
	require.EqualValues(t, 43, a.Next("members.id"))
	require.Len(t, a.Counters(), 1)
}

func TestPertableMakesTheRowThatSetupWould(t *testing.T) {
	type Small struct {
		ID int16 `seq:"id,pertable"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]Small{{ID: 12}}).Create(&Small{})
		byCreate := a.Row("smalls.id")
		a.Exec("DELETE FROM t_sequence")
		bySetup := a.AnotherProcess().Migrate(&Small{}).Row("smalls.id")

		require.EqualValues(t, 13, bySetup.Value)
		bySetup.Value = byCreate.Value
		require.Equal(t, bySetup, byCreate)
	})
}

func TestPertableStartsAboveWhatTheTransactionHasStored(t *testing.T) {
	check := func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&models.Member{}))
		a.LimitToOneConnection().Create(&models.Member{ID: 40})
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Exec("INSERT INTO members (id) VALUES (500)").Error)
			require.EqualValues(t, 501, models.CreateMember(a, tx))
			return nil
		}))
		require.EqualValues(t, 502, models.CreateMember(a, a.DB))
	}
	apptest.OnEachEngine(t, check)
	t.Run("sqlite in memory", func(t *testing.T) { check(t, apptest.SQLitePoolOfOne(t, sqlite.Open(":memory:"))) })
}

func TestPertableStartsAboveWhatTheTransactionCannotSee(t *testing.T) {
	a := apptest.OnServer(t).Holding([]models.Member{{ID: 40}})
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Find(&[]models.Member{}).Error, "this fixes the snapshot")
		a.Holding([]models.Member{{ID: 900}})
		require.EqualValues(t, 901, models.CreateMember(a, tx))
		return nil
	}, &sql.TxOptions{Isolation: sql.LevelRepeatableRead}))
}

func TestPertableInAMigrationThatHasLockedItsTable(t *testing.T) {
	testdb.Only(t, testdb.Postgres, "elsewhere DDL ends the transaction")
	a := apptest.OnServer(t).Holding([]models.Member{{ID: 40}})
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Exec("ALTER TABLE members ADD note text").Error)
		require.EqualValues(t, 41, models.CreateMember(a, tx))
		return nil
	}))
}

func TestPertableStartsAboveATemporaryTable(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.LimitToOneConnection().Exec("CREATE TEMPORARY TABLE members (id bigint PRIMARY KEY, name text)")
		a.Exec("INSERT INTO members VALUES (40, '')")
		require.EqualValues(t, 41, models.CreateMember(a, a.DB))
	})
}

func TestPertableSurvivesARollbackOfItsFirstCreate(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]models.Member{{ID: 40}}).LimitToOneConnection()
		undo := errors.New("undo")
		require.ErrorIs(t, a.DB.Transaction(func(tx *gorm.DB) error {
			require.EqualValues(t, 41, models.CreateMember(a, tx))
			return undo
		}), undo)
		require.EqualValues(t, 1, a.Count(&models.Member{}), "making the sequence table must not commit the transaction")

		ids := []int64{models.CreateMember(a, a.DB), models.CreateMember(a, a.DB), models.CreateMember(a, a.AnotherProcess().DB)}
		apptest.RequireDistinct(t, ids)
		require.Greater(t, slices.Min(ids), int64(40))
	})
}

func TestPertableFromManyGoroutinesAtOnce(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]models.Member{{ID: 40}}).LimitToOneConnection()
		apptest.Together(t, 16, func(int) error { return a.DB.Create(&models.Member{}).Error })
		require.EqualValues(t, 17, a.Count(&models.Member{}))
	})
}

func createMembers(db *gorm.DB, _ *seqplugin.Plugin, _ int) (ids []int64, err error) {
	for range 10 {
		var member models.Member
		if err := db.Create(&member).Error; err != nil {
			return nil, err
		}
		ids = append(ids, member.ID)
	}
	return ids, nil
}

func TestTenProcessesAdoptAtOnceWithNoSequenceTable(t *testing.T) {
	a := apptest.OnServer(t).Holding([]models.Member{{ID: 40}})
	ids := apptest.InProcesses(t, 10, "members", a.Server.DSN())
	require.Len(t, ids, 10*2*10)
	apptest.RequireDistinct(t, ids)
	require.Greater(t, slices.Min(ids), int64(40))
	require.Len(t, a.Counters(), 1)
}

func TestPertableCostsNothingOnceTheRowExists(t *testing.T) {
	type Named struct {
		ID   int64 `seq:"named"`
		Name string
	}
	first := apptest.OnServer(t).Migrate(&models.Member{}, &Named{})
	requestsOf := func(record func() any) int {
		link := relay.Start(t, first.Server.Addr)
		a := apptest.Via(t, first.Server, first.Server.DSNVia(link.Addr()))
		for range 3 {
			a.Create(record())
		}
		return link.Requests("")
	}
	require.Equal(t, requestsOf(func() any { return &Named{} }), requestsOf(func() any { return &models.Member{} }))
}

func TestPertableKeepsToTheTimeout(t *testing.T) {
	a := apptest.OnServer(t, seqplugin.WithTimeout(300*time.Millisecond)).Holding([]models.Member{{ID: 40}})
	a.AnotherProcess().Define()
	rival := a.WithoutPlugin().Begin()
	require.NoError(t, rival.Create(&seqplugin.Sequence{Name: "members.id"}).Error)

	err := a.DB.Create(&models.Member{}).Error
	require.NoError(t, rival.Rollback().Error)
	apptest.RequireError(t, err, context.DeadlineExceeded, "members.id")
	require.EqualValues(t, 41, models.CreateMember(a, a.AnotherProcess().DB))
}

func TestPertableStartsAboveEveryShard(t *testing.T) {
	first, second := apptest.OnServer(t).Holding([]models.Member{{ID: 40}}), apptest.OnServer(t).Holding([]models.Member{{ID: 900}})
	require.NoError(t, second.WithoutPlugin().Use(first.Seq))
	require.EqualValues(t, 901, models.CreateMember(first, first.DB))
}

func TestOnlyAPlainIntegerPertableFieldMakesItsRow(t *testing.T) {
	type Text struct {
		ID int64
		No string `gorm:"size:16" seq:"no,pertable,format=T{seq:4}"`
	}
	type Scoped struct {
		ID, TenantID int64
		N            int64 `seq:"n,pertable,scope=TenantID"`
	}
	type Typo struct {
		ID int64 `seq:"typos.id"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.Define().DB.AutoMigrate(&Text{}, &Scoped{}, &Typo{}, &models.Member{}))
		apptest.RequireError(t, a.DB.Create(&Text{}).Error, seqplugin.ErrNotFound, "texts.no", "Setup")
		apptest.RequireError(t, a.DB.Create(&Scoped{TenantID: 7}).Error, seqplugin.ErrNotFound, "scopeds.n", "Setup")
		apptest.RequireError(t, a.DB.Create(&Typo{}).Error, seqplugin.ErrNotFound, "typos.id", "Setup")
		apptest.RequireError(t, a.NextErr("members.id"), seqplugin.ErrNotFound)
		require.Empty(t, a.Counters())

		text, scoped := Text{}, Scoped{TenantID: 7}
		a.Migrate(&text, &scoped).Create(&text)
		a.Create(&scoped)
		require.Equal(t, "T0001", text.No)
		require.Positive(t, a.Row("scopeds.n:s=7").Value)
	})
}

func TestPertableMakesNoRowForATableThatIsMissing(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.Session(&gorm.Session{DryRun: true}).Create(&models.Member{}).Error)
		require.Error(t, a.DB.Create(&models.Member{}).Error)
		require.Empty(t, a.Counters(), "a row at 0 would be behind a table that is restored later")
	})
}

// Fixtures that choose their own keys, between creates that do not, are common in an app's tests.
func TestSyncAfterFixturesGivesTheKeysOfAutoIncrement(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&models.Member{}))
		a.LimitToOneConnection()
		require.EqualValues(t, 1, models.CreateMember(a, a.DB))
		for _, fixture := range []int64{2, 5, 50_000} {
			a.Create(&models.Member{ID: fixture})
			a.Sync(&models.Member{})
			require.Equal(t, fixture+1, models.CreateMember(a, a.DB))
		}
	})
}

func TestAdoptionUnderEachGORMConfig(t *testing.T) {
	for name, config := range map[string]gorm.Config{
		"prepared statements":    {PrepareStmt: true},
		"no default transaction": {SkipDefaultTransaction: true},
		"translated errors":      {TranslateError: true, QueryFields: true, CreateBatchSize: 1},
	} {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, old *apptest.App) {
				own := config
				a := apptest.Open(t, old.Holding([]models.Member{{ID: 40}}).DB.Dialector, &own).LimitToOneConnection()
				require.EqualValues(t, 41, models.CreateMember(a, a.DB))
				a.Create([]models.Member{{ID: 5000}, {ID: 5001}})
				a.Sync(&models.Member{})
				require.Equal(t, "5002", a.PeekAt(a.DB, &models.Member{}, "ID"))

				var member models.Member
				require.NoError(t, gorm.G[models.Member](a.DB).Create(t.Context(), &member))
				require.EqualValues(t, 5002, member.ID)
				apptest.RequireAllOK(t, a.Audit(a.DB, &models.Member{}))
			})
		})
	}
}

func TestRenamedTableDoesNotGiveTheKeysOfDeletedRecordsAgain(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		for _, table := range []string{"members", "guests", "empties"} {
			a.Exec("CREATE TABLE " + table + " (id bigint PRIMARY KEY, name text)")
		}
		a.Create(make([]models.Member, 3))
		a.Exec("DELETE FROM members WHERE id = 3")
		a.Exec("INSERT INTO guests (id) VALUES (1)")
		require.EqualValues(t, 2, models.CreateMember(a, a.DB.Table("guests")), "the table members is not gone")
		a.Exec("ALTER TABLE members RENAME TO people")

		a = a.AnotherProcess()
		preview := a.PeekAt(a.DB.Table("people"), &models.Member{}, "ID")
		key := models.CreateMember(a, a.DB.Table("people"))
		require.Greater(t, key, int64(3))
		require.Equal(t, fmt.Sprint(key), preview)
		require.EqualValues(t, 1, models.CreateMember(a, a.DB.Table("empties")))
	})
}

func TestCounterOfADroppedTableDoesNotUseUpANarrowKey(t *testing.T) {
	type Small struct {
		ID int16 `seq:"id,pertable"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		var small Small
		a.Define(seqplugin.Sequence{Name: "dropped.id", Value: 32_000}).Holding([]Small{{ID: 12}}).Create(&small)
		require.EqualValues(t, 13, small.ID)
	})
}

func TestPertableFollowsTheTableOfAnInsertClause(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		former := a.Holding([]models.Member{{ID: 40}}).WithoutPlugin().Table("former_members").Session(&gorm.Session{})
		require.NoError(t, former.AutoMigrate(&models.Member{}))
		require.NoError(t, former.Create(&models.Member{ID: 700}).Error)

		into := clause.Insert{Table: clause.Table{Name: "former_members"}}
		require.EqualValues(t, 701, models.CreateMember(a, a.DB.Clauses(into)))
		require.NoError(t, a.DB.Clauses(into, apptest.UpdateAll).Create([]models.Member{{ID: 700, Name: "hit"}, {Name: "new"}}).Error)
		var stored []models.Member
		require.NoError(t, former.Order("id").Find(&stored).Error)
		require.Equal(t, []models.Member{{ID: 700, Name: "hit"}, {ID: 701}, {ID: 702, Name: "new"}}, stored)
		require.EqualValues(t, 41, models.CreateMember(a, a.DB))
	})
}
