package apptest

import (
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// Relayed returns an app whose connections pass through a relay, and one
// whose connections do not.
func Relayed(t *testing.T, seq seqplugin.Sequence, opts ...seqplugin.Option) (relayed *App, link *relay.Relay, direct *App) {
	direct = OnServer(t).Define(seq)
	link = relay.Start(t, direct.Server.Addr)
	return Via(t, direct.Server, direct.Server.DSNVia(link.Addr()), opts...), link, direct
}

// ViaRelay returns another process of the app, whose connections pass through a relay.
func (a *App) ViaRelay(params ...string) (*App, *relay.Relay) {
	link := relay.Start(a.T, a.Server.Addr)
	return Via(a.T, a.Server, a.Server.DSNVia(link.Addr(), params...)), link
}

// RoundTrips leaves out the pings with which pgx checks a connection that was idle.
func RoundTrips(link *relay.Relay) int { return link.Requests("") - link.Requests("-- ping") }

// ClaimText is in each claim that the relay sees, and in no other request.
func (a *App) ClaimText() string {
	return a.Pick(PerEngine{MySQL: "LAST_INSERT_ID", Postgres: "RETURNING"})
}

// LockRow holds a row's lock until the returned transaction ends.
func LockRow(t *testing.T, server *testdb.Database, name string) *sql.Tx {
	tx, err := server.SQL.Begin()
	require.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback() })
	var value int64
	require.NoError(t, tx.QueryRow(server.Engine.Bind("SELECT value FROM t_sequence WHERE name = ? FOR UPDATE"), name).Scan(&value))
	return tx
}

// Hold runs a statement in a transaction that stays open, with its locks.
func (a *App) Hold(statement string, args ...any) *sql.Tx {
	a.T.Helper()
	tx, err := a.Server.SQL.Begin()
	require.NoError(a.T, err)
	a.T.Cleanup(func() { _ = tx.Rollback() })
	_, err = tx.Exec(a.Server.Engine.Bind(statement), args...)
	require.NoError(a.T, err)
	return tx
}

// Running counts the statements that the server is running on the app's database.
func (a *App) Running() int64 {
	return a.Server.Int(a.Pick(PerEngine{
		MySQL: `SELECT COUNT(*) FROM information_schema.PROCESSLIST
			WHERE db = DATABASE() AND command IN ('Query', 'Execute') AND id <> CONNECTION_ID()`,
		Postgres: `SELECT COUNT(*) FROM pg_stat_activity
			WHERE datname = current_database() AND state = 'active' AND backend_type = 'client backend' AND pid <> pg_backend_pid()`,
	}))
}

// RequireNothingWaits allows far less than the 50 seconds for which MySQL waits for a lock.
func (a *App) RequireNothingWaits() {
	a.T.Helper()
	require.Eventually(a.T, func() bool {
		return a.Running() == 0
	}, 5*time.Second, 20*time.Millisecond, "a statement still waits on the server")
}

// Trigger runs a statement "BEFORE" or "AFTER" each update of the sequence table, until drop is called.
func (a *App) Trigger(when, statement string) (drop func()) {
	a.T.Helper()
	create := "CREATE TRIGGER on_update " + when + " UPDATE ON t_sequence FOR EACH ROW "
	if a.OnPostgres() {
		a.Exec("CREATE FUNCTION on_update() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + statement + "; RETURN NEW; END $$")
		a.Exec(create + "EXECUTE FUNCTION on_update()")
		return func() { a.Exec("DROP FUNCTION on_update CASCADE") }
	}
	a.Exec(create + "BEGIN " + statement + "; END")
	return func() { a.Exec("DROP TRIGGER on_update") }
}

// RetypeValue changes the type of the sequence table's value column.
func (a *App) RetypeValue(columnType string) {
	a.T.Helper()
	a.Exec(a.Pick(PerEngine{
		MySQL:    "ALTER TABLE t_sequence MODIFY value " + columnType + " NOT NULL",
		Postgres: "ALTER TABLE t_sequence ALTER value TYPE " + columnType,
	}))
}
