package engines

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/stretchr/testify/require"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/postgres"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/sandbox"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func postgresApp(t *testing.T) *apptest.App {
	t.Helper()
	return apptest.On(t, testdb.NewOnly(t, testdb.Postgres, "the test is about that server's own ways"))
}

// onEachPostgresDriver runs test with pgx and with lib/pq.
func onEachPostgresDriver(t *testing.T, test func(t *testing.T, direct *apptest.App, driver string)) {
	for _, driver := range []string{"pgx", "postgres"} {
		t.Run(driver, func(t *testing.T) { test(t, postgresApp(t), driver) })
	}
}

func postgresAllocator(t *testing.T, driver, dsn string) *seqplugin.Allocator {
	t.Helper()
	pool, err := sql.Open(driver, dsn)
	require.NoError(t, err)
	allocator, err := seqplugin.NewAllocator(pool, seqplugin.WithPostgres())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(allocator.Close(), pool.Close())) })
	return allocator
}

func TestAllocatorWorksWithEachPostgresDriver(t *testing.T) {
	onEachPostgresDriver(t, func(t *testing.T, direct *apptest.App, driver string) {
		allocator := postgresAllocator(t, driver, direct.Server.DSN())
		apptest.RequireError(t, apptest.ErrorOf(allocator.Next(t.Context(), "s")), seqplugin.ErrNotFound)
		requireCallsByNameWork(t, allocator)
	})
}

func TestPluginWorksWithEachPostgresDriver(t *testing.T) {
	onEachPostgresDriver(t, func(t *testing.T, direct *apptest.App, driver string) {
		dialector := gormpostgres.New(gormpostgres.Config{DriverName: driver, DSN: direct.Server.DSN()})
		requireEveryCallWorks(t, direct, apptest.Open(t, dialector, &gorm.Config{}))
	})
}

func TestAllocatorOnPostgresNamesWithPostgres(t *testing.T) {
	allocator, err := seqplugin.NewAllocator(postgresApp(t).Define(seqplugin.Sequence{Name: "s"}).Server.SQL)
	require.NoError(t, err)
	defer allocator.Close()
	apptest.RequireError(t, apptest.ErrorOf(allocator.Next(t.Context(), "s")), nil, "WithPostgres")
}

// PostgreSQL sends a statement's result before it commits.
func TestClaimWhoseCommitFailsGivesNoNumber(t *testing.T) {
	onEachPostgresDriver(t, func(t *testing.T, direct *apptest.App, driver string) {
		direct.Define(seqplugin.Sequence{Name: "s", Step: 1, Max: 999})
		ctx, allocator := t.Context(), postgresAllocator(t, driver, direct.Server.DSN())
		require.NoError(t, apptest.ErrorOf(allocator.Next(ctx, "s")))
		direct.Exec(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not at commit'; END $$;
			CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT OR UPDATE ON t_sequence INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()`)

		for _, err := range []error{
			apptest.ErrorOf(allocator.Next(ctx, "s")), apptest.ErrorOf(allocator.Next(ctx, "s")), allocator.Advance(ctx, "s", 50),
			allocator.Extend(ctx, "s", 1<<40), allocator.Define(ctx, seqplugin.Sequence{Name: "new"}),
		} {
			apptest.RequireError(t, err, nil, "not at commit")
		}
		direct.Exec("DROP FUNCTION refuse CASCADE")
		var n int64
		apptest.Eventually(t, "the pause after two failures is over", func() bool {
			n, _ = allocator.Next(ctx, "s")
			return n > 0
		})
		require.EqualValues(t, 2, n)
	})
}

func TestClaimIsRetriedOnALostConnectionWithEachPostgresDriver(t *testing.T) {
	onEachPostgresDriver(t, func(t *testing.T, direct *apptest.App, driver string) {
		direct.Define(seqplugin.Sequence{Name: "s", Step: 1})
		link := relay.Start(t, direct.Server.Addr)
		allocator := postgresAllocator(t, driver, direct.Server.DSNVia(link.Addr(), "application_name=claims"))
		next := func() int64 {
			n, err := allocator.Next(t.Context(), "s")
			require.NoError(t, err)
			return n
		}
		require.EqualValues(t, 1, next())

		link.LoseReplies(1, direct.ClaimText())
		require.EqualValues(t, 3, next(), "2 was claimed, and its reply lost")

		require.Positive(t, direct.Server.Int(`SELECT COUNT(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity
			WHERE datname = current_database() AND application_name = 'claims'`))
		require.EqualValues(t, 4, next())
	})
}

func TestCrashLosesNoClaimWhenCommitsAreAsynchronous(t *testing.T) {
	testdb.Only(t, testdb.Postgres, "a session cannot make MySQL's commits durable")
	t.Parallel()
	server, err := postgres.Start(postgres.Options{Flags: []string{"--synchronous_commit=off", "--wal_writer_delay=10s"}})
	if errors.Is(err, sandbox.ErrNotInstalled) {
		testdb.SkipWithoutServer(t, err)
	}
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	ctx, allocator := t.Context(), postgresAllocator(t, "pgx", server.DSN(""))
	requireAfterACrash := func(want seqplugin.Sequence) {
		t.Helper()
		require.NoError(t, server.Restart())
		rows, err := postgresAllocator(t, "pgx", server.DSN("")).List(ctx)
		require.NoError(t, err)
		require.Equal(t, []seqplugin.Sequence{want}, rows)
	}

	row := seqplugin.Sequence{Name: "s", Code: "c", Max: 9999, Step: 1}
	require.NoError(t, allocator.CreateTable(ctx))
	require.NoError(t, allocator.Define(ctx, row))
	requireAfterACrash(row)

	for range 200 {
		row.Value, err = allocator.Next(ctx, "s")
		require.NoError(t, err)
	}
	requireAfterACrash(row)

	row.Value = 5000
	require.NoError(t, allocator.Advance(ctx, "s", row.Value))
	requireAfterACrash(row)
}

func TestUnloggedSequenceTableIsRefused(t *testing.T) {
	first := models.WithDockets(postgresApp(t).Define(seqplugin.Sequence{Name: "s"}))
	first.Exec("ALTER TABLE t_sequence SET UNLOGGED")
	a := apptest.On(t, first.Server)
	for _, err := range []error{
		a.NextErr("s"), a.Seq.Setup(t.Context(), &models.Docket{}), a.DB.Create(&models.Docket{ID: 1, TenantID: 7}).Error,
	} {
		apptest.RequireError(t, err, seqplugin.ErrInvalidSequence, "SET LOGGED")
	}
	first.Exec("ALTER TABLE t_sequence SET LOGGED")
	require.EqualValues(t, 1, a.Next("s"))
}

func TestPartialUniqueIndexIsNoKeyForTheSequenceTable(t *testing.T) {
	a := postgresApp(t)
	a.Exec(`CREATE TABLE t_sequence (name text, code text, value bigint, min bigint, max bigint, step int);
		CREATE UNIQUE INDEX ON t_sequence (name) WHERE step > 1`)
	apptest.RequireError(t, a.Seq.Define(t.Context(), seqplugin.Sequence{Name: "s", Step: 1}), seqplugin.ErrInvalidSequence, "unique")
}

func TestSequenceTableOfNarrowIntegersWorks(t *testing.T) {
	a := apptest.OnServer(t)
	a.Exec("CREATE TABLE t_sequence (name varchar(100) PRIMARY KEY, code varchar(5), value int, min int, max int, step smallint)")
	requireEveryCallWorks(t, a, a)
}

func TestProcessesCreateTheTableAtOnce(t *testing.T) {
	server := testdb.New(t)
	apps := make([]*apptest.App, 8)
	for i := range apps {
		apps[i] = apptest.On(t, server)
	}
	for range 3 {
		apptest.Together(t, len(apps), func(i int) error { return apps[i].Seq.CreateTable(t.Context()) })
		server.Exec("DROP TABLE t_sequence")
	}
}

func TestEveryCallWorksBehindPgBouncer(t *testing.T) {
	direct := postgresApp(t)
	requireEveryCallWorks(t, direct, apptest.Via(t, direct.Server, direct.Server.DSNViaBouncer(3)))
}

func TestPreparedStatementsThatPgBouncerMixesUpAreExplained(t *testing.T) {
	server := testdb.NewOnly(t, testdb.Postgres, "PgBouncer")
	require.NoError(t, apptest.Via(t, server, server.DSN()).Seq.CreateTable(t.Context()))
	dsn := server.DSNViaBouncer(1, "default_query_exec_mode=cache_statement") // so both prepare in one session
	require.NoError(t, apptest.Via(t, server, dsn).Seq.CreateTable(t.Context()))
	err := apptest.Via(t, server, dsn).Seq.CreateTable(t.Context())
	apptest.RequireError(t, err, nil, "42P05", "default_query_exec_mode=simple_protocol")
}

func TestNoSessionStateIsLeftBehindPgBouncer(t *testing.T) {
	direct := postgresApp(t)
	direct.Exec("ALTER DATABASE " + direct.Server.Name + " SET synchronous_commit = off")
	a := apptest.Via(t, direct.Server, direct.Server.DSNViaBouncer(1)) // so all share one session
	state := func() (text string) {
		require.NoError(t, a.DB.Raw(`SELECT concat_ws(' ', pg_backend_pid(), pg_my_temp_schema(),
			(SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings),
			(SELECT COUNT(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'),
			(SELECT COUNT(*) FROM pg_prepared_statements))`).Scan(&text).Error)
		return text
	}
	before := state()
	requireCallsByNameWork(t, a.Seq)
	models.WithDockets(a).Create(&models.Docket{ID: 1, TenantID: 7})
	require.Equal(t, before, state())
}

func TestSequenceTableFollowsTheSearchPath(t *testing.T) {
	direct := postgresApp(t)
	direct.Exec(`CREATE SCHEMA "Tenant.One"; CREATE SCHEMA empty`)
	a := apptest.Via(t, direct.Server, direct.Server.DSN(`search_path="Tenant.One"`))
	requireEveryCallWorks(t, a, a)
	require.False(t, direct.DB.Migrator().HasTable(&seqplugin.Sequence{}))

	later := apptest.Via(t, direct.Server, direct.Server.DSN(`search_path=empty,"Tenant.One"`))
	require.NoError(t, later.Seq.Setup(t.Context(), &models.Docket{}))
	later.Create(&models.Docket{TenantID: 8})
	models.RequireDockets(a, 8, 2)
}

func TestTemporaryTableDoesNotHideTheSequenceTable(t *testing.T) {
	a := models.WithDockets(postgresApp(t))
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Exec("CREATE TEMPORARY TABLE t_sequence ON COMMIT DROP AS SELECT * FROM t_sequence").Error)
		return tx.Create(&models.Docket{TenantID: 7}).Error
	}))
	models.RequireDockets(a, 7, 1)
}

func TestClaimPoolKeepsTheDialectorsHooksAndProtocol(t *testing.T) {
	direct := postgresApp(t).Define(seqplugin.Sequence{Name: "s"})
	var simple atomic.Int64
	hook := stdlib.OptionAfterConnect(func(_ context.Context, conn *pgx.Conn) error {
		if conn.Config().DefaultQueryExecMode == pgx.QueryExecModeSimpleProtocol {
			simple.Add(1)
		}
		return nil
	})
	config := gormpostgres.Config{DSN: direct.Server.DSN(), PreferSimpleProtocol: true, OptionOpenDB: []stdlib.OptionOpenDB{hook}}
	apptest.Open(t, gormpostgres.New(config), &gorm.Config{}).Next("s")
	require.EqualValues(t, 2, simple.Load(), "the app's connection and the plugin's")
}

// Such a *sql.DB reports no bound, although the pool behind it has one.
func TestConnFromAPgxPoolNeedsAClaimPool(t *testing.T) {
	direct := postgresApp(t)
	pool, err := pgxpool.New(t.Context(), direct.Server.DSN("pool_max_conns=1"))
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	dialector := gormpostgres.New(gormpostgres.Config{Conn: stdlib.OpenDBFromPool(pool)})
	apptest.RequireError(t, apptest.OpenGORM(t, dialector, &gorm.Config{}).Use(seqplugin.New()), nil, "WithClaimPool")

	requireEveryCallWorks(t, direct, apptest.Open(t, dialector, &gorm.Config{}, seqplugin.WithClaimPool(direct.Server.Open())))
}

func TestOnlyAFirstClaimFailsForAStrictDefaultIsolation(t *testing.T) {
	direct := postgresApp(t).Define(seqplugin.Sequence{Name: "s", Step: 1})
	link := relay.Start(t, direct.Server.Addr)
	apps := make([]*apptest.App, 4)
	for i := range apps {
		apps[i] = apptest.Via(t, direct.Server, direct.Server.DSNVia(link.Addr(), serializable(direct.Server)))
	}
	apptest.Repeatedly(t, 100, func(worker, _ int) error { return apps[worker].NextErr("s") })
	require.LessOrEqual(t, link.Requests(direct.ClaimText()), len(apps)*(100+1))
}
