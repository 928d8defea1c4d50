package adoption

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

// javaClaim follows mysql-sequence-generator, which owns the step above the new value.
func javaClaim(a *apptest.App) []int64 {
	if a.OnPostgres() {
		value := a.Server.Int("UPDATE t_sequence SET value = value + step WHERE name = 's' RETURNING value")
		return apptest.Span(value, value+9)
	}
	result, err := a.Server.SQL.Exec("UPDATE t_sequence SET value = LAST_INSERT_ID(value + step) WHERE name = 's'")
	require.NoError(a.T, err)
	value, err := result.LastInsertId()
	require.NoError(a.T, err)
	return apptest.Span(value, value+9)
}

func TestJavaInteropKeepsClearOfJavasBlocks(t *testing.T) {
	repeats := func(opts ...seqplugin.Option) int {
		a := apptest.OnServer(t, opts...).Define(seqplugin.Sequence{Name: "s", Step: 10})
		var numbers []int64
		for i := range 50 {
			numbers = slices.Concat(numbers, javaClaim(a), a.NextN("s", 1+i*i%37))
		}
		slices.Sort(numbers)
		return len(numbers) - len(slices.Compact(numbers))
	}
	require.Positive(t, repeats(), "the conventions clash")
	require.Zero(t, repeats(seqplugin.WithJavaInterop()))
}

func TestJavaInteropShrinksTheLastBlockAndNeverTheSkip(t *testing.T) {
	a := apptest.OnServer(t, seqplugin.WithJavaInterop(),
		seqplugin.WithoutCycle()).Define(seqplugin.Sequence{Name: "s", Value: 77, Max: 100, Step: 10})
	require.Equal(t, apptest.Span(87, 96), javaClaim(a))
	require.Equal(t, apptest.Span(98, 100), a.NextN("s", 3))
	apptest.RequireError(t, a.NextErr("s"), seqplugin.ErrExhausted)
}

// The two releases of an app that moves its key from AUTO_INCREMENT to a tag.
type (
	LegacyUser struct {
		ID      int64
		Deleted gorm.DeletedAt
	}
	LegacyUserWithTag struct {
		ID      int64 `seq:"user_id"`
		Deleted gorm.DeletedAt
	}
)

func (LegacyUserWithTag) TableName() string { return "legacy_users" }

func TestSetupContinuesAfterAutoIncrement(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&LegacyUser{}))
		a.Create([]LegacyUser{{ID: 17}, {ID: 5000}})
		require.NoError(t, a.DB.Delete(&LegacyUser{ID: 5000}).Error)

		require.NoError(t, a.Seq.Setup(t.Context(), &LegacyUserWithTag{}))
		var user LegacyUserWithTag
		a.Create(&user)
		require.EqualValues(t, 5001, user.ID)
	})
}

// This is the recipe in docs/adoption.md.
func TestRollingDeployFromAutoIncrement(t *testing.T) {
	const boundary, ceiling = 10_000, 1_000_000
	perTable := seqplugin.WithTag(LegacyUser{}, "ID", "id,pertable")
	tagged := apptest.OnServer(t, perTable)
	old := apptest.OpenGORM(t, tagged.Server.Dialector(), &gorm.Config{})
	require.NoError(t, old.AutoMigrate(&LegacyUser{}))
	require.NoError(t, old.Create(make([]LegacyUser, 100)).Error)

	tagged.Exec(tagged.Pick(apptest.PerEngine{
		MySQL:    "ALTER TABLE legacy_users AUTO_INCREMENT = 1000001",
		Postgres: "ALTER SEQUENCE legacy_users_id_seq RESTART 1000001",
	}))
	require.NoError(t, old.Create(&LegacyUser{}).Error)
	require.NoError(t, tagged.Seq.CreateTable(t.Context()))
	require.NoError(t, tagged.Seq.Define(t.Context(), seqplugin.Sequence{Name: "legacy_users.id", Value: boundary, Max: ceiling}))

	require.NoError(t, tagged.Seq.Setup(t.Context(), &LegacyUser{}))
	apptest.Together(t, 8, func(i int) (err error) {
		for n := 0; n < 50 && err == nil; n++ {
			if i%2 == 0 {
				err = old.Create(&LegacyUser{}).Error
			} else {
				err = tagged.DB.Create(&LegacyUser{}).Error
			}
		}
		return err
	})
	require.EqualValues(t, 200, tagged.Server.Int("SELECT COUNT(*) FROM legacy_users WHERE id BETWEEN ? AND ?", boundary+1, ceiling))

	highest := tagged.Server.Int("SELECT MAX(id) FROM legacy_users")
	operator := apptest.On(t, tagged.Server, perTable)
	require.NoError(t, operator.Seq.Extend(t.Context(), "legacy_users.id", 1<<53-1))
	operator.Sync(&LegacyUser{})
	var below, above LegacyUser
	tagged.Create(&below)
	operator.Create(&above)
	require.LessOrEqual(t, below.ID, int64(ceiling), "a block from before stays good")
	require.Greater(t, above.ID, highest)
}

// These are the statements in docs/adoption.md.
func TestKeyWithoutItsDefaultStaysSoAndRefusesOtherWriters(t *testing.T) {
	type Post struct {
		gorm.Model
		UserID uint
	}
	type User struct {
		gorm.Model
		Posts []Post
	}
	a := apptest.OnServer(t, models.KeysPerTable)
	require.NoError(t, a.DB.AutoMigrate(&User{}, &Post{}))
	a.Holding([]User{{}}).LimitToOneConnection()
	if a.OnPostgres() {
		a.Exec("ALTER TABLE users ALTER id DROP DEFAULT")
	} else {
		a.Exec("SET foreign_key_checks = 0")
		a.Exec("ALTER TABLE users MODIFY id bigint unsigned NOT NULL")
		a.Exec("SET foreign_key_checks = 1")
	}
	require.NoError(t, a.DB.AutoMigrate(&User{}, &Post{}))

	user := User{Posts: []Post{{}}}
	a.Create(&user)
	require.Equal(t, []uint{2, 2}, []uint{user.ID, user.Posts[0].UserID})
	require.ErrorContains(t, a.WithoutPlugin().Create(&User{}).Error, "id")
}

func TestSyncOfEachSchemaLetsTablesOfOneNameShareASequence(t *testing.T) {
	a := apptest.OnServer(t).Holding([]models.Member{{ID: 40}})
	table := apptest.OtherSchema(t, a.Server) + ".members"
	a.Exec("CREATE TABLE " + table + " (id bigint PRIMARY KEY, name text)")
	a.Exec("INSERT INTO " + table + " VALUES (900, '')")

	a.Sync(&models.Member{})
	require.NoError(t, a.Seq.Sync(a.DB.Table(table), &models.Member{}))
	require.EqualValues(t, 901, models.CreateMember(a, a.DB))
	require.EqualValues(t, 902, models.CreateMember(a, a.DB.Table(table)))
}
