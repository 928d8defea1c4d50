package postgres_test

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/postgres"
	"github.com/seqplugin/seqplugin/tests/testkit/sandbox"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

func ownServer(t *testing.T) *postgres.Server {
	server, err := postgres.Start(postgres.Options{})
	if errors.Is(err, sandbox.ErrNotInstalled) {
		t.Skipf("%v. Run `make test-on-postgres-18`.", err)
	}
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	return server
}

func TestKillIsACrash(t *testing.T) {
	server := ownServer(t)
	d := testdb.NewOn(t, server.DSN(""))
	d.SQL.SetMaxIdleConns(0)
	d.Exec("CREATE TABLE logged AS SELECT 1 AS n")
	d.Exec("CREATE UNLOGGED TABLE unlogged AS SELECT 1 AS n")

	server.Kill()
	require.Error(t, d.SQL.Ping())
	require.NoError(t, server.Restart("--work_mem=1234"))
	require.EqualValues(t, 1, d.Int("SELECT COUNT(*) FROM logged"))
	require.Zero(t, d.Int("SELECT COUNT(*) FROM unlogged"), "only a crash empties such a table")
	require.EqualValues(t, 1234, d.Int("SELECT setting::int FROM pg_settings WHERE name = ?", "work_mem"))
}

func TestClientsOfTheBouncerShareASession(t *testing.T) {
	d := testdb.NewOnly(t, testdb.Postgres, "PgBouncer serves PostgreSQL")
	dsn := d.DSNViaBouncer(1)
	_, err := d.OpenDSN(dsn).Exec("SET work_mem = '7MB'")
	require.NoError(t, err)
	var seen string
	require.NoError(t, d.OpenDSN(dsn).QueryRow("SHOW work_mem").Scan(&seen))
	require.Equal(t, "7MB", seen)
}
