package adoption

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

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
		CREATE VIEW member_counts AS SELECT id, count(*) FROM members GROUP BY id;
		INSERT INTO members VALUES (40, 'b')`)
	return a
}

var waysToMembers = []string{"members", "members_a", "members_seen"}

func TestPertableGivesATableItsPartitionsAndItsViewsOneCounter(t *testing.T) {
	a := withPartitionedMembers(t).Define(seqplugin.Sequence{Name: "member_counts.id"}) // which takes no inserts
	for _, first := range waysToMembers {
		a.Exec("DELETE FROM t_sequence WHERE name <> 'member_counts.id'; DELETE FROM members WHERE id > 40")
		app := a.AnotherProcess()
		require.EqualValues(t, 41, models.CreateMember(app, app.DB.Table(first)), first)
		for _, second := range waysToMembers {
			if second != first {
				err := app.DB.Table(second).Create(&models.Member{}).Error
				apptest.RequireError(t, err, seqplugin.ErrInvalidSequence, second+".id", first+".id", "instead of pertable")
			}
		}
	}

	cured := a.AnotherProcess(seqplugin.WithTag(models.Member{}, "ID", "members_seen.id"))
	cured.Sync(&models.Member{})
	var keys []int64
	for _, table := range waysToMembers {
		keys = append(keys, models.CreateMember(cured, cured.DB.Table(table)))
	}
	apptest.RequireDistinct(t, append(keys, 40, 41))
}

func TestOnlyOneOfRivalCountersStartsInARace(t *testing.T) {
	a := withPartitionedMembers(t).Define()
	for range 10 {
		a.Exec("DELETE FROM t_sequence")
		app := a.AnotherProcess()
		var started atomic.Int64
		apptest.Together(t, len(waysToMembers), func(i int) error {
			if app.DB.Table(waysToMembers[i]).Create(&models.Member{}).Error == nil {
				started.Add(1)
			}
			return nil
		})
		require.EqualValues(t, 1, started.Load())
		require.Len(t, a.Counters(), 1)
		require.NoError(t, app.Seq.Close())
	}
}

func TestRivalCountersThatExistKeepWorkingWithAWarning(t *testing.T) {
	a := withPartitionedMembers(t)
	a.Define(seqplugin.Sequence{Name: "members.id", Value: 100}, seqplugin.Sequence{Name: "members_a.id", Value: 5000})
	require.NoError(t, a.Seq.Setup(t.Context(), &models.Member{}))
	require.Contains(t, fmt.Sprint(a.Warnings.All()), `same records as sequence "members_a.id"`)
	require.EqualValues(t, 101, models.CreateMember(a, a.DB))
	require.EqualValues(t, 5001, models.CreateMember(a, a.DB.Table("members_a")))
}

func TestCounterThatStartsFromAViewAloneSaysSo(t *testing.T) {
	a := apptest.OnServer(t)
	a.Exec("CREATE TABLE kept (id bigint PRIMARY KEY, tenant_id bigint, no varchar(16))")
	a.Exec("CREATE VIEW permits AS SELECT * FROM kept WHERE tenant_id = 1")
	require.NoError(t, a.Seq.Setup(t.Context(), &Permit{}))
	require.Contains(t, fmt.Sprint(a.Warnings.All()), "is a view")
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
