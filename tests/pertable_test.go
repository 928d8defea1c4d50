package tests

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

var keysPerTable = seqplugin.WithTag(gorm.Model{}, "ID", "id,pertable")

// Member has its tag in the struct, so that it needs no option.
type Member struct {
	ID   int64 `seq:"id,pertable"`
	Name string
}

func (a *app) createMember(db *gorm.DB) int64 {
	a.t.Helper()
	var member Member
	require.NoError(a.t, db.Create(&member).Error)
	return member.ID
}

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
	onEachEngine(t, func(t *testing.T, a *app) {
		old := a.bare()
		require.NoError(t, old.AutoMigrate(&User{}, &Post{}))
		require.NoError(t, old.Create([]User{
			{Model: key(7), Team: &Team{key(20)}, Posts: []Post{{Model: key(300)}}, Skills: []Skill{{key(4000)}}},
			{Model: key(9)},
		}).Error)
		require.NoError(t, old.Delete(&User{Model: key(9)}).Error)
		a.limitToOneConnection()

		user := User{Team: &Team{}, Posts: []Post{{}, {}}, Skills: []Skill{{key(4000)}, {}}}
		a.create(&user)

		var stored User
		require.NoError(t, old.Preload("Posts").Preload("Skills").Take(&stored, 10).Error)
		require.EqualValues(t, 21, *stored.TeamID)
		require.ElementsMatch(t, []uint{301, 302}, []uint{stored.Posts[0].ID, stored.Posts[1].ID})
		require.ElementsMatch(t, []uint{4000, 4001}, []uint{stored.Skills[0].ID, stored.Skills[1].ID})
		counters := a.counters()
		require.Len(t, counters, 4)
		require.Zero(t, a.stats("users.id").Failures, "finding the row missing is no failure")
		for row, used := range map[string]int64{"users.id": 10, "teams.id": 21, "posts.id": 302, "skills.id": 4001} {
			require.GreaterOrEqual(t, counters[row], used, row)
		}
	}, keysPerTable)
}

func TestPertableFollowsTheTableThatIsWritten(t *testing.T) {
	type MemberDTO struct {
		ID int64 `seq:"id,pertable"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding([]Member{{ID: 40}})
		require.NoError(t, a.db.Table("former_members").AutoMigrate(&Member{}))
		require.NoError(t, a.bare().Table("former_members").Create(&Member{ID: 700}).Error)

		var dto MemberDTO
		require.NoError(t, a.db.Table("members").Create(&dto).Error)
		require.EqualValues(t, 41, dto.ID)
		require.EqualValues(t, 42, a.createMember(a.db))
		require.EqualValues(t, 701, a.createMember(a.db.Table("former_members")))
		require.EqualValues(t, 43, a.createMember(a.db.Table(a.db.Statement.Quote("members"))))
		require.EqualValues(t, 702, a.createMember(a.db.Scopes(func(db *gorm.DB) *gorm.DB { return db.Table("former_members") })))

		require.NoError(t, a.db.Model(&Member{}).Create(map[string]any{"Name": "from a map"}).Error)
		var fromMap Member
		require.NoError(t, a.db.Take(&fromMap, "name = 'from a map'").Error)
		require.EqualValues(t, 44, fromMap.ID)
		require.Len(t, a.counters(), 2)
	})
}

func TestPertableLeavesTheDatabaseOutOfTheName(t *testing.T) {
	a := serverApp(t)
	table := otherSchema(t, a.server) + ".members"
	a.exec("CREATE TABLE " + table + " (id bigint PRIMARY KEY, name text)")
	a.exec("INSERT INTO " + table + " VALUES (40, '')")

	require.EqualValues(t, 41, a.createMember(a.db.Table(table)))
	require.EqualValues(t, 42, a.createMember(a.db.Table(a.db.Statement.Quote(table))))
	require.EqualValues(t, 43, a.next("members.id"))
	require.Len(t, a.counters(), 1)
}

func TestPertableMakesTheRowThatSetupWould(t *testing.T) {
	type Small struct {
		ID int16 `seq:"id,pertable"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding([]Small{{ID: 12}}).create(&Small{})
		byCreate := a.row("smalls.id")
		a.exec("DELETE FROM t_sequence")
		bySetup := a.anotherProcess().migrate(&Small{}).row("smalls.id")

		require.EqualValues(t, 13, bySetup.Value)
		bySetup.Value = byCreate.Value
		require.Equal(t, bySetup, byCreate)
	})
}

func TestPertableStartsAboveWhatTheTransactionHasStored(t *testing.T) {
	check := func(t *testing.T, a *app) {
		require.NoError(t, a.db.AutoMigrate(&Member{}))
		a.limitToOneConnection().create(&Member{ID: 40})
		require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Exec("INSERT INTO members (id) VALUES (500)").Error)
			require.EqualValues(t, 501, a.createMember(tx))
			return nil
		}))
		require.EqualValues(t, 502, a.createMember(a.db))
	}
	onEachEngine(t, check)
	t.Run("sqlite in memory", func(t *testing.T) { check(t, sqlitePoolOfOne(t, sqlite.Open(":memory:"))) })
}

func TestPertableStartsAboveWhatTheTransactionCannotSee(t *testing.T) {
	a := serverApp(t).holding([]Member{{ID: 40}})
	require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Find(&[]Member{}).Error, "this fixes the snapshot")
		a.holding([]Member{{ID: 900}})
		require.EqualValues(t, 901, a.createMember(tx))
		return nil
	}, &sql.TxOptions{Isolation: sql.LevelRepeatableRead}))
}

func TestPertableInAMigrationThatHasLockedItsTable(t *testing.T) {
	testdb.Only(t, testdb.Postgres, "elsewhere DDL ends the transaction")
	a := serverApp(t).holding([]Member{{ID: 40}})
	require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Exec("ALTER TABLE members ADD note text").Error)
		require.EqualValues(t, 41, a.createMember(tx))
		return nil
	}))
}

func TestPertableStartsAboveATemporaryTable(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.limitToOneConnection().exec("CREATE TEMPORARY TABLE members (id bigint PRIMARY KEY, name text)")
		a.exec("INSERT INTO members VALUES (40, '')")
		require.EqualValues(t, 41, a.createMember(a.db))
	})
}

func TestPertableSurvivesARollbackOfItsFirstCreate(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding([]Member{{ID: 40}}).limitToOneConnection()
		undo := errors.New("undo")
		require.ErrorIs(t, a.db.Transaction(func(tx *gorm.DB) error {
			require.EqualValues(t, 41, a.createMember(tx))
			return undo
		}), undo)
		require.EqualValues(t, 1, a.count(&Member{}), "making the sequence table must not commit the transaction")

		ids := []int64{a.createMember(a.db), a.createMember(a.db), a.createMember(a.anotherProcess().db)}
		requireDistinct(t, ids)
		require.Greater(t, slices.Min(ids), int64(40))
	})
}

func TestPertableFromManyGoroutinesAtOnce(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding([]Member{{ID: 40}}).limitToOneConnection()
		together(t, 16, func(int) error { return a.db.Create(&Member{}).Error })
		require.EqualValues(t, 17, a.count(&Member{}))
	})
}

func createMembers(db *gorm.DB, _ *seqplugin.Plugin, _ int) (ids []int64, err error) {
	for range 10 {
		var member Member
		if err := db.Create(&member).Error; err != nil {
			return nil, err
		}
		ids = append(ids, member.ID)
	}
	return ids, nil
}

func TestTenProcessesAdoptAtOnceWithNoSequenceTable(t *testing.T) {
	a := serverApp(t).holding([]Member{{ID: 40}})
	ids := inProcesses(t, 10, "members", a.server.DSN())
	require.Len(t, ids, 10*2*10)
	requireDistinct(t, ids)
	require.Greater(t, slices.Min(ids), int64(40))
	require.Len(t, a.counters(), 1)
}

func TestPertableCostsNothingOnceTheRowExists(t *testing.T) {
	type Named struct {
		ID   int64 `seq:"named"`
		Name string
	}
	first := serverApp(t).migrate(&Member{}, &Named{})
	requestsOf := func(record func() any) int {
		link := relay.Start(t, first.server.Addr)
		a := appVia(t, first.server, first.server.DSNVia(link.Addr()))
		for range 3 {
			a.create(record())
		}
		return link.Requests("")
	}
	require.Equal(t, requestsOf(func() any { return &Named{} }), requestsOf(func() any { return &Member{} }))
}

func TestPertableKeepsToTheTimeout(t *testing.T) {
	a := serverApp(t, seqplugin.WithTimeout(300*time.Millisecond)).holding([]Member{{ID: 40}})
	a.anotherProcess().define()
	rival := a.bare().Begin()
	require.NoError(t, rival.Create(&seqplugin.Sequence{Name: "members.id"}).Error)

	err := a.db.Create(&Member{}).Error
	require.NoError(t, rival.Rollback().Error)
	requireError(t, err, context.DeadlineExceeded, "members.id")
	require.EqualValues(t, 41, a.createMember(a.anotherProcess().db))
}

func TestPertableStartsAboveEveryShard(t *testing.T) {
	first, second := serverApp(t).holding([]Member{{ID: 40}}), serverApp(t).holding([]Member{{ID: 900}})
	require.NoError(t, second.bare().Use(first.seq))
	require.EqualValues(t, 901, first.createMember(first.db))
}

func TestPertableStartsAboveASerialThatRanAhead(t *testing.T) {
	testdb.Only(t, testdb.Postgres, "a serial column has a sequence of its own")
	a := serverApp(t).holding(make([]Member, 10))
	a.exec("DELETE FROM members WHERE id > 7")
	require.EqualValues(t, 11, a.createMember(a.db))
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
	onEachEngine(t, func(t *testing.T, a *app) {
		require.NoError(t, a.define().db.AutoMigrate(&Text{}, &Scoped{}, &Typo{}, &Member{}))
		requireError(t, a.db.Create(&Text{}).Error, seqplugin.ErrNotFound, "texts.no", "Setup")
		requireError(t, a.db.Create(&Scoped{TenantID: 7}).Error, seqplugin.ErrNotFound, "scopeds.n", "Setup")
		requireError(t, a.db.Create(&Typo{}).Error, seqplugin.ErrNotFound, "typos.id", "Setup")
		requireError(t, a.nextErr("members.id"), seqplugin.ErrNotFound)
		require.Empty(t, a.counters())

		text, scoped := Text{}, Scoped{TenantID: 7}
		a.migrate(&text, &scoped).create(&text)
		a.create(&scoped)
		require.Equal(t, "T0001", text.No)
		require.Positive(t, a.row("scopeds.n:s=7").Value)
	})
}

func TestPertableMakesNoRowForATableThatIsMissing(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		require.NoError(t, a.db.Session(&gorm.Session{DryRun: true}).Create(&Member{}).Error)
		require.Error(t, a.db.Create(&Member{}).Error)
		require.Empty(t, a.counters(), "a row at 0 would be behind a table that is restored later")
	})
}

// Fixtures that choose their own keys, between creates that do not, are common in an app's tests.
func TestSyncAfterFixturesGivesTheKeysOfAutoIncrement(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		require.NoError(t, a.db.AutoMigrate(&Member{}))
		a.limitToOneConnection()
		require.EqualValues(t, 1, a.createMember(a.db))
		for _, fixture := range []int64{2, 5, 50_000} {
			a.create(&Member{ID: fixture})
			a.sync(&Member{})
			require.Equal(t, fixture+1, a.createMember(a.db))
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
			onEachEngine(t, func(t *testing.T, old *app) {
				own := config
				a := newApp(t, old.holding([]Member{{ID: 40}}).db.Dialector, &own).limitToOneConnection()
				require.EqualValues(t, 41, a.createMember(a.db))
				a.create([]Member{{ID: 5000}, {ID: 5001}})
				a.sync(&Member{})
				require.Equal(t, "5002", a.peekAt(a.db, &Member{}, "ID"))

				var member Member
				require.NoError(t, gorm.G[Member](a.db).Create(t.Context(), &member))
				require.EqualValues(t, 5002, member.ID)
				requireAllOK(t, a.audit(a.db, &Member{}))
			})
		})
	}
}
