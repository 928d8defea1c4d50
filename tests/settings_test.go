package tests

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"testing"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// requireEveryCallWorks runs each kind of statement that the plugin has on a.
// It makes and reads the tables through direct, whose settings are ordinary.
func requireEveryCallWorks(t *testing.T, direct, a *app) {
	t.Helper()
	ctx := t.Context()
	require.NoError(t, direct.db.AutoMigrate(&autoItem{}, &Binder{}, &Docket{}))
	direct.seed(item{ID: 999, No: "N40", Email: ptr("a")}, item{ID: 1000, No: "N41", Email: ptr("b")})
	require.NoError(t, a.seq.Setup(ctx, &autoItem{}, &Docket{}))

	batch := []autoItem{{Email: ptr("new")}, {Email: ptr("a")}, {Email: ptr("b")}}
	require.NoError(t, a.db.Clauses(updateAllByEmail).Create(&batch).Error)
	requireItems(direct, batch, item{ID: 1001, No: "N42", Email: ptr("new")}, item{ID: 999, No: "N40", Email: ptr("a")}, item{ID: 1000, No: "N41", Email: ptr("b")})

	type Unkeyed struct {
		No string `seq:"unkeyed,format=U{seq}"`
	}
	direct.exec("CREATE TABLE unkeyeds (no varchar(8))")
	direct.exec("INSERT INTO unkeyeds VALUES ('U1'), ('U2')")
	require.NoError(t, a.seq.Setup(ctx, &Unkeyed{}))
	require.EqualValues(t, 2, direct.row("unkeyed").Value)

	stored := docketsOf(7, 8, 9)
	require.NoError(t, a.db.Create(&stored).Error)
	require.NoError(t, a.db.Save(&stored).Error)
	for name, number := range docketPaths {
		require.NoError(t, number(a, a.db, 7), name)
		require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error { return number(a, tx, 7) }), name)
	}
	direct.requireDockets(7, 1+2*int64(len(docketPaths)))
	requireCallsByNameWork(t, a.seq)
}

// namedCalls is what a plugin and an allocator share.
type namedCalls interface {
	CreateTable(context.Context) error
	Define(context.Context, ...seqplugin.Sequence) error
	Next(context.Context, string) (int64, error)
	Advance(context.Context, string, int64) error
	Extend(context.Context, string, int64) error
	List(context.Context) ([]seqplugin.Sequence, error)
}

func requireCallsByNameWork(t *testing.T, seq namedCalls) {
	t.Helper()
	const name = `it's "a", \{b}?`
	ctx, derived := t.Context(), seqplugin.RowName(name, "7", "")
	requireNext := func(name string, want int64) {
		t.Helper()
		got, err := seq.Next(ctx, name)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	require.NoError(t, seq.CreateTable(ctx))
	require.NoError(t, seq.Define(ctx, seqplugin.Sequence{Name: name, Code: "c", Max: 3, Step: 1}))
	for _, want := range []int64{1, 2, 3, 1, 2} {
		requireNext(name, want)
	}
	requireNext(derived, 1)
	require.NoError(t, seq.Extend(ctx, name, 100))
	require.NoError(t, seq.Advance(ctx, derived, 50))
	requireNext(derived, 51)
	_, err := seq.Next(ctx, "missing")
	requireError(t, err, seqplugin.ErrNotFound)

	rows, err := seq.List(ctx)
	require.NoError(t, err)
	require.Subset(t, rows, []seqplugin.Sequence{{Name: name, Code: "c", Value: 2, Max: 100, Step: 1}, {Name: derived, Code: "c", Value: 51, Max: 100, Step: 1}})
}

func TestEveryCallWorksUnderUnusualSettings(t *testing.T) {
	for engine, params := range map[string][]string{
		"MySQL": {
			"columnsWithAlias=true", "sql_select_limit=1", "clientFoundRows=true", "interpolateParams=true", "sql_safe_updates=1",
			"sql_mode='ANSI,NO_BACKSLASH_ESCAPES'", "charset=latin1", "collation=utf8mb4_bin", "parseTime=false", "auto_increment_increment=3",
		},
		"MariaDB": {"sql_mode='ORACLE'", "sql_mode='EMPTY_STRING_IS_NULL'", "sql_mode='SIMULTANEOUS_ASSIGNMENT'"},
		"PostgreSQL": {
			"default_query_exec_mode=simple_protocol", "default_query_exec_mode=exec", "standard_conforming_strings=off",
			"synchronous_commit=off", "default_transaction_isolation=serializable",
		},
	} {
		for _, param := range params {
			t.Run(param, func(t *testing.T) {
				t.Parallel()
				const why = "the setting is that server's"
				var server *testdb.Database
				switch engine {
				case "MySQL":
					server = testdb.NewOnly(t, testdb.MySQL, why)
				case "MariaDB":
					server = mariaDB(t, why)
				case "PostgreSQL":
					server = testdb.NewOnly(t, testdb.Postgres, why)
				}
				if server.MariaDB && param == "columnsWithAlias=true" {
					t.Skip("plain GORM cannot read MariaDB's RETURNING with that")
				}
				requireEveryCallWorks(t, appOn(t, server), appVia(t, server, server.DSN(param)))
			})
		}
	}
}

func TestEveryCallWorksThroughADriverThatHidesColumnTypes(t *testing.T) {
	direct := serverApp(t)
	dialector := mysql.New(mysql.Config{DriverName: "opaque mysql", DSN: direct.server.DSN()})
	if direct.onPostgres() {
		dialector = postgres.New(postgres.Config{DriverName: "opaque pgx", DSN: direct.server.DSN()})
	}
	requireEveryCallWorks(t, direct, newApp(t, dialector, &gorm.Config{}))
}

func init() {
	sql.Register("opaque mysql", opaqueDriver{&mysqldriver.MySQLDriver{}})
	sql.Register("opaque pgx", opaqueDriver{stdlib.GetDefaultDriver()})
}

// opaqueDriver passes on only the methods that a tracing wrapper must have.
type opaqueDriver struct{ driver.Driver }

type contextConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.QueryerContext
}

type contextStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

type (
	opaqueConn struct{ contextConn }
	opaqueStmt struct{ contextStmt }
	opaqueRows struct{ driver.Rows }
)

func (d opaqueDriver) Open(dsn string) (driver.Conn, error) {
	conn, err := d.Driver.Open(dsn)
	if err != nil {
		return nil, err
	}
	return opaqueConn{conn.(contextConn)}, nil
}

func (c opaqueConn) Prepare(query string) (driver.Stmt, error) {
	stmt, err := c.contextConn.Prepare(query)
	if err != nil {
		return nil, err
	}
	return opaqueStmt{stmt.(contextStmt)}, nil
}

func (c opaqueConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := c.contextConn.QueryContext(ctx, query, args)
	return opaqueRows{rows}, err
}

func (s opaqueStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := s.contextStmt.QueryContext(ctx, args)
	return opaqueRows{rows}, err
}
