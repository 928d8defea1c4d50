package adoption

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// withPartitionedMembers stores the key 40 outside the partition members_a and the view members_seen.
func withPartitionedMembers(t *testing.T) *apptest.App {
	a := apptest.On(t, testdb.NewOnly(t, testdb.Postgres, "a partition is a table of its own"))
	a.Exec(`CREATE TABLE members (id bigint, name text, PRIMARY KEY (id, name)) PARTITION BY LIST (name);
		CREATE TABLE members_a PARTITION OF members FOR VALUES IN ('');
		CREATE TABLE members_b PARTITION OF members DEFAULT;
		CREATE VIEW members_seen AS SELECT * FROM members WHERE name = '';
		INSERT INTO members VALUES (40, 'b')`)
	return a
}

func TestPertableGivesNoCounterToAPartitionOrAView(t *testing.T) {
	a := withPartitionedMembers(t)
	for _, part := range []string{"members_a", "members_seen"} {
		for _, err := range []error{a.DB.Table(part).Create(&models.Member{}).Error, a.Seq.Sync(a.DB.Table(part), &models.Member{})} {
			apptest.RequireError(t, err, seqplugin.ErrInvalidSequence, part+".id", "instead of pertable")
		}
	}
	require.Empty(t, a.Counters())
	require.EqualValues(t, 41, models.CreateMember(a, a.DB))

	cured := a.AnotherProcess(seqplugin.WithTag(models.Member{}, "ID", "member"))
	cured.Sync(&models.Member{})
	for i, table := range []string{"members", "members_a", "members_seen"} {
		require.EqualValues(t, 42+i, models.CreateMember(cured, cured.DB.Table(table)))
	}
}

func TestCounterOfAPartitionThatExistsKeepsWorking(t *testing.T) {
	a := withPartitionedMembers(t).Define(seqplugin.Sequence{Name: "members_a.id", Value: 5000})
	require.EqualValues(t, 5001, models.CreateMember(a, a.DB.Table("members_a")))
}

func TestModelOnAViewStartsFromTheWholeTable(t *testing.T) {
	a := apptest.OnServer(t, seqplugin.WithTag(models.Member{}, "ID", "member"))
	a.Exec("CREATE TABLE kept (id bigint PRIMARY KEY, name varchar(16))")
	a.Exec("INSERT INTO kept VALUES (40, 'hidden')")
	a.Exec("CREATE VIEW members AS SELECT * FROM kept WHERE name = ''")
	apptest.RequireError(t, a.Seq.Setup(t.Context(), &models.Member{}), seqplugin.ErrInvalidSequence, "is a view", "Sync")

	require.NoError(t, a.Seq.Sync(a.DB.Table("kept"), &models.Member{}))
	require.NoError(t, a.Seq.Setup(t.Context(), &models.Member{}))
	require.EqualValues(t, 41, models.CreateMember(a, a.DB))
}

func withSearchPath(t *testing.T, server *testdb.Database, schema string, opts ...seqplugin.Option) *apptest.App {
	server.Exec("CREATE SCHEMA IF NOT EXISTS " + schema)
	return apptest.Via(t, server, server.DSN("search_path="+schema+",public"), opts...)
}

func TestAppsWithTheirOwnSearchPathsDoNotNumberOneTableTwice(t *testing.T) {
	for _, schemas := range [][2]string{{"a", "b"}, {"a", "public"}} {
		server := testdb.NewOnly(t, testdb.Postgres, "search_path")
		apptest.On(t, server).Holding([]models.Member{{ID: 40}})
		first, second := withSearchPath(t, server, schemas[0]), withSearchPath(t, server, schemas[1])

		require.EqualValues(t, 41, models.CreateMember(first, first.DB))
		apptest.RequireError(t, second.DB.Create(&models.Member{}).Error, seqplugin.ErrInvalidSequence,
			"search_path", `WithTable("a.t_sequence")`)
		apptest.RequireError(t, second.Seq.Setup(t.Context(), &models.Member{}), seqplugin.ErrInvalidSequence, "search_path")

		cured := withSearchPath(t, server, schemas[1], seqplugin.WithTable("a.t_sequence"))
		apptest.RequireDistinct(t, []int64{41, models.CreateMember(cured, cured.DB), models.CreateMember(first, first.DB)})
	}
}

func TestSchemasWithTheirOwnTablesKeepTheirOwnCounters(t *testing.T) {
	server := testdb.NewOnly(t, testdb.Postgres, "search_path")
	for _, schema := range []string{"a", "b"} {
		a := withSearchPath(t, server, schema).Holding([]models.Member{{ID: 40}})
		require.EqualValues(t, 41, models.CreateMember(a, a.DB))
	}
}

// memberTags are tags for a Member's key, each with the name of its row.
var memberTags = map[string]string{"member": "member", "member,gapless": "member", "id,pertable": "members.id"}

func TestShardsInAnotherOrderDoNotStartASecondCounter(t *testing.T) {
	for tag, row := range memberTags {
		t.Run(tag, func(t *testing.T) {
			tagged := seqplugin.WithTag(models.Member{}, "ID", tag)
			first, second := apptest.OnServer(t, tagged), apptest.OnServer(t, tagged)
			require.NoError(t, second.DB.AutoMigrate(&models.Member{}))
			require.NoError(t, second.WithoutPlugin().Use(first.Seq))
			require.EqualValues(t, 1, models.CreateMember(first.Migrate(&models.Member{}), first.DB))

			require.NoError(t, first.WithoutPlugin().Use(second.Seq))
			for _, err := range []error{second.Seq.Setup(t.Context(), &models.Member{}), second.Seq.Sync(second.DB, &models.Member{})} {
				apptest.RequireError(t, err, seqplugin.ErrInvalidSequence, "t_sequence", "db.Use in one order")
			}
			require.Error(t, second.DB.Create(&models.Member{}).Error)
			require.Empty(t, second.Counters())
			require.Empty(t, first.Migrate(&models.Member{}).Warnings.All())

			second.Define(first.Row(row))
			err := first.Seq.Setup(t.Context(), &models.Member{})
			require.Contains(t, fmt.Sprint(err, first.Warnings.All()), "db.Use in one order")
			require.Equal(t, first.OnPostgres(), err == nil, "two tables of one name may be two nodes of a cluster, so it only warns")
		})
	}
}

func TestAppsWithTheirOwnDefaultDatabasesDoNotNumberOneTableTwice(t *testing.T) {
	for tag, row := range memberTags {
		t.Run(tag, func(t *testing.T) {
			tagged := seqplugin.WithTag(models.Member{}, "ID", tag)
			owner := apptest.On(t, testdb.NewOnly(t, testdb.MySQL, "default databases"), tagged).Migrate(&models.Member{})
			guest := apptest.OnServer(t, tagged)
			shared := guest.DB.Table(owner.Server.Name + ".members").Session(&gorm.Session{})
			apptest.RequireError(t, guest.Seq.Sync(shared, &models.Member{}), seqplugin.ErrInvalidSequence, owner.Server.Name, "WithTable")
			require.Error(t, shared.Create(&models.Member{}).Error)
			require.Empty(t, guest.Counters())

			guest.Define(owner.Row(row))
			apptest.RequireError(t, guest.Seq.Sync(shared, &models.Member{}), seqplugin.ErrInvalidSequence, "WithTable")

			cured := guest.AnotherProcess(tagged, seqplugin.WithTable(owner.Server.Name+".t_sequence"))
			shared = cured.DB.Table(owner.Server.Name + ".members").Session(&gorm.Session{})
			require.NoError(t, cured.Seq.Sync(shared, &models.Member{}))
			require.NotEqual(t, models.CreateMember(owner, owner.DB), models.CreateMember(cured, shared))
		})
	}
}
