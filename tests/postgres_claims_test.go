package tests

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
	"github.com/seqplugin/seqplugin/tests/testkit/postgres"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/sandbox"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func postgresApp(t *testing.T) *app {
	t.Helper()
	return appOn(t, testdb.NewOnly(t, testdb.Postgres, "the test is about that server's own ways"))
}

// onEachPostgresDriver runs test with pgx and with lib/pq.
func onEachPostgresDriver(t *testing.T, test func(t *testing.T, direct *app, driver string)) {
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
	onEachPostgresDriver(t, func(t *testing.T, direct *app, driver string) {
		allocator := postgresAllocator(t, driver, direct.server.DSN())
		requireError(t, errorOf(allocator.Next(t.Context(), "s")), seqplugin.ErrNotFound)
		requireCallsByNameWork(t, allocator)
	})
}

func TestPluginWorksWithEachPostgresDriver(t *testing.T) {
	onEachPostgresDriver(t, func(t *testing.T, direct *app, driver string) {
		dialector := gormpostgres.New(gormpostgres.Config{DriverName: driver, DSN: direct.server.DSN()})
		requireEveryCallWorks(t, direct, newApp(t, dialector, &gorm.Config{}))
	})
}

func TestAllocatorOnPostgresNamesWithPostgres(t *testing.T) {
	allocator, err := seqplugin.NewAllocator(postgresApp(t).define(seqplugin.Sequence{Name: "s"}).server.SQL)
	require.NoError(t, err)
	defer allocator.Close()
	requireError(t, errorOf(allocator.Next(t.Context(), "s")), nil, "WithPostgres")
}

// PostgreSQL sends a statement's result before it commits.
func TestClaimWhoseCommitFailsGivesNoNumber(t *testing.T) {
	onEachPostgresDriver(t, func(t *testing.T, direct *app, driver string) {
		direct.define(seqplugin.Sequence{Name: "s", Step: 1})
		ctx, allocator := t.Context(), postgresAllocator(t, driver, direct.server.DSN())
		require.NoError(t, errorOf(allocator.Next(ctx, "s")))
		direct.exec(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not at commit'; END $$;
			CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT OR UPDATE ON t_sequence INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()`)

		for _, err := range []error{
			errorOf(allocator.Next(ctx, "s")), errorOf(allocator.Next(ctx, "s")), allocator.Advance(ctx, "s", 50),
			allocator.Extend(ctx, "s", 1<<40), allocator.Define(ctx, seqplugin.Sequence{Name: "new"}),
		} {
			requireError(t, err, nil, "not at commit")
		}
		direct.exec("DROP FUNCTION refuse CASCADE")
		n, err := allocator.Next(ctx, "s")
		require.NoError(t, err)
		require.EqualValues(t, 2, n)
	})
}

func TestClaimIsRetriedOnALostConnectionWithEachPostgresDriver(t *testing.T) {
	onEachPostgresDriver(t, func(t *testing.T, direct *app, driver string) {
		direct.define(seqplugin.Sequence{Name: "s", Step: 1})
		link := relay.Start(t, direct.server.Addr)
		allocator := postgresAllocator(t, driver, direct.server.DSNVia(link.Addr(), "application_name=claims"))
		next := func() int64 {
			n, err := allocator.Next(t.Context(), "s")
			require.NoError(t, err)
			return n
		}
		require.EqualValues(t, 1, next())

		link.LoseReplies(1, direct.claimText())
		require.EqualValues(t, 3, next(), "2 was claimed, and its reply lost")

		require.Positive(t, direct.server.Int(`SELECT COUNT(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity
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
	first := postgresApp(t).define(seqplugin.Sequence{Name: "s"}).withDockets()
	first.exec("ALTER TABLE t_sequence SET UNLOGGED")
	a := appOn(t, first.server)
	for _, err := range []error{a.nextErr("s"), a.seq.Setup(t.Context(), &Docket{}), a.db.Create(&Docket{ID: 1, TenantID: 7}).Error} {
		requireError(t, err, seqplugin.ErrInvalidSequence, "SET LOGGED")
	}
	first.exec("ALTER TABLE t_sequence SET LOGGED")
	require.EqualValues(t, 1, a.next("s"))
}

func TestPartialUniqueIndexIsNoKeyForTheSequenceTable(t *testing.T) {
	a := postgresApp(t)
	a.exec(`CREATE TABLE t_sequence (name text, code text, value bigint, min bigint, max bigint, step int);
		CREATE UNIQUE INDEX ON t_sequence (name) WHERE step > 1`)
	requireError(t, a.seq.Define(t.Context(), seqplugin.Sequence{Name: "s", Step: 1}), seqplugin.ErrInvalidSequence, "unique")
}

func TestSequenceTableOfNarrowIntegersWorks(t *testing.T) {
	a := serverApp(t)
	a.exec("CREATE TABLE t_sequence (name varchar(100) PRIMARY KEY, code varchar(5), value int, min int, max int, step smallint)")
	requireEveryCallWorks(t, a, a)
}

func TestProcessesCreateTheTableAtOnce(t *testing.T) {
	server := testdb.New(t)
	apps := make([]*app, 8)
	for i := range apps {
		apps[i] = appOn(t, server)
	}
	for range 3 {
		together(t, len(apps), func(i int) error { return apps[i].seq.CreateTable(t.Context()) })
		server.Exec("DROP TABLE t_sequence")
	}
}

func TestEveryCallWorksBehindPgBouncer(t *testing.T) {
	direct := postgresApp(t)
	requireEveryCallWorks(t, direct, appVia(t, direct.server, direct.server.DSNViaBouncer(3)))
}

func TestNoSessionStateIsLeftBehindPgBouncer(t *testing.T) {
	direct := postgresApp(t)
	direct.exec("ALTER DATABASE " + direct.server.Name + " SET synchronous_commit = off")
	a := appVia(t, direct.server, direct.server.DSNViaBouncer(1)) // so all share one session
	state := func() (text string) {
		require.NoError(t, a.db.Raw(`SELECT concat_ws(' ', pg_backend_pid(), pg_my_temp_schema(),
			(SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings),
			(SELECT COUNT(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'),
			(SELECT COUNT(*) FROM pg_prepared_statements))`).Scan(&text).Error)
		return text
	}
	before := state()
	requireCallsByNameWork(t, a.seq)
	a.withDockets().create(&Docket{ID: 1, TenantID: 7})
	require.Equal(t, before, state())
}

func TestSequenceTableFollowsTheSearchPath(t *testing.T) {
	direct := postgresApp(t)
	direct.exec(`CREATE SCHEMA "Tenant.One"; CREATE SCHEMA empty`)
	a := appVia(t, direct.server, direct.server.DSN(`search_path="Tenant.One"`))
	requireEveryCallWorks(t, a, a)
	require.False(t, direct.db.Migrator().HasTable(&seqplugin.Sequence{}))

	later := appVia(t, direct.server, direct.server.DSN(`search_path=empty,"Tenant.One"`))
	require.NoError(t, later.seq.Setup(t.Context(), &Docket{}))
	later.create(&Docket{TenantID: 8})
	a.requireDockets(8, 2)
}

func TestTemporaryTableDoesNotHideTheSequenceTable(t *testing.T) {
	a := postgresApp(t).withDockets()
	require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Exec("CREATE TEMPORARY TABLE t_sequence ON COMMIT DROP AS SELECT * FROM t_sequence").Error)
		return tx.Create(&Docket{TenantID: 7}).Error
	}))
	a.requireDockets(7, 1)
}

func TestClaimPoolKeepsTheDialectorsHooksAndProtocol(t *testing.T) {
	direct := postgresApp(t).define(seqplugin.Sequence{Name: "s"})
	var simple atomic.Int64
	hook := stdlib.OptionAfterConnect(func(_ context.Context, conn *pgx.Conn) error {
		if conn.Config().DefaultQueryExecMode == pgx.QueryExecModeSimpleProtocol {
			simple.Add(1)
		}
		return nil
	})
	config := gormpostgres.Config{DSN: direct.server.DSN(), PreferSimpleProtocol: true, OptionOpenDB: []stdlib.OptionOpenDB{hook}}
	newApp(t, gormpostgres.New(config), &gorm.Config{}).next("s")
	require.EqualValues(t, 2, simple.Load(), "the app's connection and the plugin's")
}

// Such a *sql.DB reports no bound, although the pool behind it has one.
func TestConnFromAPgxPoolNeedsAClaimPool(t *testing.T) {
	direct := postgresApp(t)
	pool, err := pgxpool.New(t.Context(), direct.server.DSN("pool_max_conns=1"))
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	dialector := gormpostgres.New(gormpostgres.Config{Conn: stdlib.OpenDBFromPool(pool)})
	requireError(t, openGORM(t, dialector, &gorm.Config{}).Use(seqplugin.New()), nil, "WithClaimPool")

	requireEveryCallWorks(t, direct, newApp(t, dialector, &gorm.Config{}, seqplugin.WithClaimPool(direct.server.Open())))
}

func TestOnlyAFirstClaimFailsForAStrictDefaultIsolation(t *testing.T) {
	direct := postgresApp(t).define(seqplugin.Sequence{Name: "s", Step: 1})
	link := relay.Start(t, direct.server.Addr)
	apps := make([]*app, 4)
	for i := range apps {
		apps[i] = appVia(t, direct.server, direct.server.DSNVia(link.Addr(), serializable(direct.server)))
	}
	repeatedly(t, 100, func(worker, _ int) error { return apps[worker].nextErr("s") })
	require.LessOrEqual(t, link.Requests(direct.claimText()), len(apps)*(100+1))
}
