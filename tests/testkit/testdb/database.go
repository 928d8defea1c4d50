package testdb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
)

// A Database is an empty database that belongs to one test.
type Database struct {
	// Name is the database's name, and Addr the server's host and port.
	Name, Addr string
	// SQL is a pool on the database, for setting up and inspecting it.
	SQL *sql.DB
	// MariaDB tells MariaDB from MySQL.
	MariaDB bool

	t      testing.TB
	config *mysql.Config
}

// New creates a database on the shared server, and drops it when the test ends.
// With no server it skips the test, or fails it if the variable CI is set.
func New(t testing.TB) *Database {
	t.Helper()
	return NewOn(t, serverDSN(t))
}

// NewOn is New for a server that the test runs itself.
func NewOn(t testing.TB, dsn string) *Database {
	t.Helper()
	config, err := mysql.ParseDSN(dsn)
	require.NoError(t, err)
	config.ParseTime = true
	d := &Database{Name: "seqplugin_" + strings.ToLower(rand.Text()[:12]), Addr: config.Addr, t: t, config: config}

	admin := d.open(dsn)
	admin.SetMaxIdleConns(0) // tests count and kill connections
	var version string
	require.NoError(t, admin.QueryRow("SELECT VERSION()").Scan(&version))
	d.MariaDB = strings.Contains(version, "MariaDB")

	_, err = admin.Exec("CREATE DATABASE " + d.Name + " CHARACTER SET utf8mb4")
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		_, err := admin.ExecContext(ctx, "DROP DATABASE "+d.Name)
		require.NoError(t, err, "drop the test's database; is a transaction still open?")
	})
	d.SQL = d.Open()
	return d
}

// DSN returns the database's DSN, with parseTime=true and params such as "autocommit=0".
func (d *Database) DSN(params ...string) string {
	return d.format(d.config.Net, d.Addr, params)
}

// DSNVia is DSN through another TCP address, such as a relay's.
func (d *Database) DSNVia(addr string, params ...string) string {
	return d.format("tcp", addr, params)
}

func (d *Database) format(network, addr string, params []string) string {
	config := d.config.Clone()
	config.Net, config.Addr, config.DBName = network, addr, d.Name
	return strings.Join(append([]string{config.FormatDSN()}, params...), "&")
}

// Open returns a new pool on DSN(params...), closed when the test ends.
func (d *Database) Open(params ...string) *sql.DB {
	d.t.Helper()
	return d.open(d.DSN(params...))
}

func (d *Database) open(dsn string) *sql.DB {
	d.t.Helper()
	db, err := sql.Open("mysql", dsn)
	require.NoError(d.t, err)
	d.t.Cleanup(func() { require.NoError(d.t, db.Close()) })
	return db
}

// Exec runs a statement, and fails the test on error.
func (d *Database) Exec(query string, args ...any) {
	d.t.Helper()
	_, err := d.SQL.Exec(query, args...)
	require.NoError(d.t, err, query)
}

// Int returns the one integer that a query selects, and fails the test on error.
func (d *Database) Int(query string, args ...any) int64 {
	d.t.Helper()
	var n int64
	require.NoError(d.t, d.SQL.QueryRow(query, args...).Scan(&n), query)
	return n
}
