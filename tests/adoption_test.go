package tests

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

// javaClaim follows mysql-sequence-generator, which owns the step above the new value.
func javaClaim(a *app) []int64 {
	if a.onPostgres() {
		value := a.server.Int("UPDATE t_sequence SET value = value + step WHERE name = 's' RETURNING value")
		return span(value, value+9)
	}
	result, err := a.server.SQL.Exec("UPDATE t_sequence SET value = LAST_INSERT_ID(value + step) WHERE name = 's'")
	require.NoError(a.t, err)
	value, err := result.LastInsertId()
	require.NoError(a.t, err)
	return span(value, value+9)
}

func TestJavaInteropKeepsClearOfJavasBlocks(t *testing.T) {
	repeats := func(opts ...seqplugin.Option) int {
		a := serverApp(t, opts...).define(seqplugin.Sequence{Name: "s", Step: 10})
		var numbers []int64
		for i := range 50 {
			numbers = slices.Concat(numbers, javaClaim(a), a.nextN("s", 1+i*i%37))
		}
		slices.Sort(numbers)
		return len(numbers) - len(slices.Compact(numbers))
	}
	require.Positive(t, repeats(), "the conventions clash")
	require.Zero(t, repeats(seqplugin.WithJavaInterop()))
}

func TestJavaInteropShrinksTheLastBlockAndNeverTheSkip(t *testing.T) {
	a := serverApp(t, seqplugin.WithJavaInterop(), seqplugin.WithoutCycle()).define(seqplugin.Sequence{Name: "s", Value: 77, Max: 100, Step: 10})
	require.Equal(t, span(87, 96), javaClaim(a))
	require.Equal(t, span(98, 100), a.nextN("s", 3))
	requireError(t, a.nextErr("s"), seqplugin.ErrExhausted)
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
	onEachEngine(t, func(t *testing.T, a *app) {
		require.NoError(t, a.db.AutoMigrate(&LegacyUser{}))
		a.create([]LegacyUser{{ID: 17}, {ID: 5000}})
		require.NoError(t, a.db.Delete(&LegacyUser{ID: 5000}).Error)

		require.NoError(t, a.seq.Setup(t.Context(), &LegacyUserWithTag{}))
		var user LegacyUserWithTag
		a.create(&user)
		require.EqualValues(t, 5001, user.ID)
	})
}

// This is the recipe in docs/adoption.md.
func TestRollingDeployFromAutoIncrement(t *testing.T) {
	const boundary, ceiling = 10_000, 1_000_000
	perTable := seqplugin.WithTag(LegacyUser{}, "ID", "id,pertable")
	tagged := serverApp(t, perTable)
	old := openGORM(t, tagged.server.Dialector(), &gorm.Config{})
	require.NoError(t, old.AutoMigrate(&LegacyUser{}))
	require.NoError(t, old.Create(make([]LegacyUser, 100)).Error)

	tagged.exec(tagged.pick(perEngine{
		mysql:    "ALTER TABLE legacy_users AUTO_INCREMENT = 1000001",
		postgres: "ALTER SEQUENCE legacy_users_id_seq RESTART 1000001",
	}))
	require.NoError(t, old.Create(&LegacyUser{}).Error)
	require.NoError(t, tagged.seq.CreateTable(t.Context()))
	require.NoError(t, tagged.seq.Define(t.Context(), seqplugin.Sequence{Name: "legacy_users.id", Value: boundary, Max: ceiling}))

	require.NoError(t, tagged.seq.Setup(t.Context(), &LegacyUser{}))
	together(t, 8, func(i int) (err error) {
		for n := 0; n < 50 && err == nil; n++ {
			if i%2 == 0 {
				err = old.Create(&LegacyUser{}).Error
			} else {
				err = tagged.db.Create(&LegacyUser{}).Error
			}
		}
		return err
	})
	require.EqualValues(t, 200, tagged.server.Int("SELECT COUNT(*) FROM legacy_users WHERE id BETWEEN ? AND ?", boundary+1, ceiling))

	highest := tagged.server.Int("SELECT MAX(id) FROM legacy_users")
	operator := appOn(t, tagged.server, perTable)
	require.NoError(t, operator.seq.Extend(t.Context(), "legacy_users.id", 1<<53-1))
	operator.sync(&LegacyUser{})
	var below, above LegacyUser
	tagged.create(&below)
	operator.create(&above)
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
	a := serverApp(t, keysPerTable)
	require.NoError(t, a.db.AutoMigrate(&User{}, &Post{}))
	a.holding([]User{{}}).limitToOneConnection()
	if a.onPostgres() {
		a.exec("ALTER TABLE users ALTER id DROP DEFAULT")
	} else {
		a.exec("SET foreign_key_checks = 0")
		a.exec("ALTER TABLE users MODIFY id bigint unsigned NOT NULL")
		a.exec("SET foreign_key_checks = 1")
	}
	require.NoError(t, a.db.AutoMigrate(&User{}, &Post{}))

	user := User{Posts: []Post{{}}}
	a.create(&user)
	require.Equal(t, []uint{2, 2}, []uint{user.ID, user.Posts[0].UserID})
	require.ErrorContains(t, a.bare().Create(&User{}).Error, "id")
}

func TestSyncOfEachSchemaLetsTablesOfOneNameShareASequence(t *testing.T) {
	a := serverApp(t).holding([]Member{{ID: 40}})
	table := otherSchema(t, a.server) + ".members"
	a.exec("CREATE TABLE " + table + " (id bigint PRIMARY KEY, name text)")
	a.exec("INSERT INTO " + table + " VALUES (900, '')")

	a.sync(&Member{})
	require.NoError(t, a.seq.Sync(a.db.Table(table), &Member{}))
	require.EqualValues(t, 901, a.createMember(a.db))
	require.EqualValues(t, 902, a.createMember(a.db.Table(table)))
}
