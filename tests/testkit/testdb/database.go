package testdb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/postgres"
	"github.com/seqplugin/seqplugin/tests/testkit/provision"
	"github.com/seqplugin/seqplugin/tests/testkit/sandbox"
)

// A Database is an empty database that belongs to one test.
type Database struct {
	// Name is the database's name, and Addr the server's host and port.
	Name, Addr string
	// SQL is a pool on the database, for setting up and inspecting it.
	SQL *sql.DB
	// Engine is the kind of server.
	Engine Engine
	// MariaDB tells MariaDB from MySQL.
	MariaDB bool
	// MySQL57 marks the oldest version that the library is tested on.
	MySQL57 bool

	t       testing.TB
	account account
	vitess  bool
}

// New creates a database on the shared server, and drops it when the test ends.
// With no server it skips the test, or fails it if the variable CI is set.
func New(t testing.TB) *Database {
	t.Helper()
	return NewOn(t, serverDSN(t))
}

// NewOnly is New for a test of a feature that only one engine has.
func NewOnly(t testing.TB, engine Engine, why string) *Database {
	t.Helper()
	Only(t, engine, why)
	return New(t)
}

// Only skips the test, and says why, unless the shared server is of that engine.
func Only(t testing.TB, engine Engine, why string) {
	t.Helper()
	if SharedEngine(t) != engine {
		t.Skipf("only on %s: %s", engine, why)
	}
}

// SharedEngine returns the engine of the shared server.
func SharedEngine(t testing.TB) Engine {
	t.Helper()
	return EngineOf(serverDSN(t))
}

// NewOn is New for a server that the test runs itself.
func NewOn(t testing.TB, dsn string) *Database {
	t.Helper()
	account, err := accountOf(dsn)
	require.NoError(t, err)
	d := &Database{Name: "seqplugin_" + strings.ToLower(rand.Text()[:12]), Addr: account.addr, Engine: EngineOf(dsn), t: t, account: account}

	admin := d.OpenDSN(dsn)
	admin.SetMaxIdleConns(0) // tests count and kill connections
	var version string
	if d.Engine == MySQL {
		require.NoError(t, admin.QueryRow("SELECT @@version").Scan(&version))
	}
	d.MariaDB, d.MySQL57 = strings.Contains(version, "MariaDB"), strings.HasPrefix(version, "5.7.")

	if d.vitess = strings.Contains(version, "Vitess"); d.vitess {
		d.borrowKeyspace(admin)
	} else {
		d.create(admin)
		t.Cleanup(func() { d.drop(admin) })
	}
	d.SQL = d.Open()
	return d
}

func (d *Database) create(admin *sql.DB) {
	_, err := admin.Exec("CREATE DATABASE " + d.Name + d.account.createOptions)
	require.NoError(d.t, err)
}

func (d *Database) drop(admin *sql.DB) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_, err := admin.ExecContext(ctx, "DROP DATABASE "+d.Name+d.account.dropOptions)
	require.NoError(d.t, err, "drop the test's database; is a transaction still open?")
}

// DSN returns the database's DSN, with params such as "autocommit=0" or "synchronous_commit=off".
func (d *Database) DSN(params ...string) string { return d.account.dsn("", d.Name, params) }

// DSNVia is DSN through another TCP address, such as a relay's.
func (d *Database) DSNVia(addr string, params ...string) string {
	return d.account.dsn(addr, d.Name, params)
}

// DSNViaBouncer is DSN through a PgBouncer in transaction mode, which has that
// many connections to the server and ends with the test. It asks pgx for the
// simple protocol, unless the params set default_query_exec_mode.
func (d *Database) DSNViaBouncer(connections int, params ...string) string {
	d.t.Helper()
	return d.BouncerFor(d.DSN(), connections, params...)
}

// BouncerFor is DSNViaBouncer for a PgBouncer that logs in to the database as dsn does.
func (d *Database) BouncerFor(dsn string, connections int, params ...string) string {
	d.t.Helper()
	bouncer, err := postgres.StartBouncer(dsn, connections)
	if errors.Is(err, sandbox.ErrNotInstalled) {
		SkipWithoutServer(d.t, errors.New("PgBouncer is missing (scripts/install pgbouncer)"))
	}
	require.NoError(d.t, err)
	d.t.Cleanup(func() { require.NoError(d.t, bouncer.Stop()) })
	return d.DSNVia(bouncer.Addr, append([]string{"default_query_exec_mode=simple_protocol"}, params...)...)
}

// Dialector returns GORM's dialector for DSN(params...).
func (d *Database) Dialector(params ...string) gorm.Dialector { return Dialector(d.DSN(params...)) }

// Open returns a new pool on DSN(params...), closed when the test ends.
func (d *Database) Open(params ...string) *sql.DB {
	d.t.Helper()
	return d.OpenDSN(d.DSN(params...))
}

// OpenDSN returns a new pool on any DSN, closed when the test ends.
func (d *Database) OpenDSN(dsn string) *sql.DB {
	d.t.Helper()
	db, err := provision.Open(dsn)
	require.NoError(d.t, err)
	d.t.Cleanup(func() { require.NoError(d.t, db.Close()) })
	return db
}

// Exec runs a statement with ? for its arguments, and fails the test on error.
func (d *Database) Exec(query string, args ...any) {
	d.t.Helper()
	d.SkipIfUnsupported(d.t, query)
	_, err := d.SQL.Exec(d.Engine.Bind(query), args...)
	require.NoError(d.t, err, query)
}

// Int returns the one integer that a query selects, and fails the test on error.
func (d *Database) Int(query string, args ...any) int64 {
	d.t.Helper()
	var n int64
	require.NoError(d.t, d.SQL.QueryRow(d.Engine.Bind(query), args...).Scan(&n), query)
	return n
}
