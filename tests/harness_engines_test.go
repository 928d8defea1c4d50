package tests

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/glebarez/sqlite"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// withSQLite is false when an earlier run, on another server, has covered SQLite.
var withSQLite = os.Getenv("SEQPLUGIN_NO_SQLITE") == ""

func sqliteFile(t testing.TB) gorm.Dialector {
	return sqlite.Open(filepath.Join(t.TempDir(), "test.db") + "?_pragma=foreign_keys(1)&_pragma=synchronous(0)")
}

// sqliteApp returns an app on an empty SQLite file.
func sqliteApp(t testing.TB, opts ...seqplugin.Option) *app {
	t.Helper()
	return newApp(t, sqliteFile(t), &gorm.Config{}, opts...)
}

func sqlitePoolOfOne(t testing.TB, dialector gorm.Dialector, opts ...seqplugin.Option) *app {
	a := newApp(t, dialector, &gorm.Config{}, opts...)
	pool, err := a.db.DB()
	require.NoError(t, err)
	pool.SetMaxOpenConns(1)
	return a
}

// onEachEngine runs test on the server and on SQLite, each with an empty database.
func onEachEngine(t *testing.T, test func(*testing.T, *app), opts ...seqplugin.Option) {
	t.Run("server", func(t *testing.T) { test(t, serverApp(t, opts...)) })
	if withSQLite {
		t.Run("sqlite", func(t *testing.T) { test(t, sqliteApp(t, opts...)) })
	}
}

func (a *app) onPostgres() bool { return a.db.Name() == "postgres" }

// skipOnPostgres skips a test of something that PostgreSQL lacks.
func (a *app) skipOnPostgres(why string) {
	a.t.Helper()
	if a.onPostgres() {
		a.t.Skip("not on postgres: " + why)
	}
}

// perEngine is one statement or message, as each engine words it.
type perEngine struct{ mysql, postgres, sqlite string }

func (a *app) pick(words perEngine) string {
	a.t.Helper()
	picked := map[string]string{"mysql": words.mysql, "postgres": words.postgres, "sqlite": words.sqlite}[a.db.Name()]
	require.NotEmpty(a.t, picked, "the test has no words for %s", a.db.Name())
	return picked
}

// claimText is in each claim that the relay sees, and in no other request.
func (a *app) claimText() string {
	return a.pick(perEngine{mysql: "LAST_INSERT_ID", postgres: "RETURNING"})
}

// mysqlParams returns the params of a DSN on MySQL, and none elsewhere.
func mysqlParams(server *testdb.Database, params ...string) []string {
	if server.Engine != testdb.MySQL {
		return nil
	}
	return params
}

// unprepared is the param that has the driver send a statement with its arguments in one round trip.
func unprepared(server *testdb.Database) string {
	if server.Engine == testdb.Postgres {
		return "default_query_exec_mode=simple_protocol"
	}
	return "interpolateParams=true"
}

// roundTrips leaves out the pings with which pgx checks a connection that was idle.
func roundTrips(link *relay.Relay) int { return link.Requests("") - link.Requests("-- ping") }

// allocatorOptions tells NewAllocator the engine, which a plugin learns from GORM.
func allocatorOptions(server *testdb.Database) []seqplugin.Option {
	if server.Engine == testdb.Postgres {
		return []seqplugin.Option{seqplugin.WithPostgres()}
	}
	return nil
}

// laxApp returns an app whose server cuts values short instead of refusing them, if it can be made to.
func laxApp(t testing.TB, foundRows string, opts ...seqplugin.Option) *app {
	t.Helper()
	server := testdb.New(t)
	return appVia(t, server, server.DSN(mysqlParams(server, "sql_mode=''", "clientFoundRows="+foundRows)...), opts...)
}

// retypeValue changes the type of the sequence table's value column.
func (a *app) retypeValue(columnType string) {
	a.t.Helper()
	a.exec(a.pick(perEngine{
		mysql:    "ALTER TABLE t_sequence MODIFY value " + columnType + " NOT NULL",
		postgres: "ALTER TABLE t_sequence ALTER value TYPE " + columnType,
	}))
}

// trigger runs a statement "BEFORE" or "AFTER" each update of the sequence table, until drop is called.
func (a *app) trigger(when, statement string) (drop func()) {
	a.t.Helper()
	create := "CREATE TRIGGER on_update " + when + " UPDATE ON t_sequence FOR EACH ROW "
	if a.onPostgres() {
		a.exec("CREATE FUNCTION on_update() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + statement + "; RETURN NEW; END $$")
		a.exec(create + "EXECUTE FUNCTION on_update()")
		return func() { a.exec("DROP FUNCTION on_update CASCADE") }
	}
	a.exec(create + "BEGIN " + statement + "; END")
	return func() { a.exec("DROP TRIGGER on_update") }
}

// insertIgnore is the engine's own way to skip a record that cannot be inserted.
func (a *app) insertIgnore() clause.Expression {
	if a.onPostgres() {
		return doNothing
	}
	return clause.Insert{Modifier: a.pick(perEngine{mysql: "IGNORE", sqlite: "OR IGNORE"})}
}

// sequenceDDL describes the sequence table's columns and keys.
func (a *app) sequenceDDL() (ddl string) {
	a.t.Helper()
	if a.db.Name() == "mysql" {
		require.NoError(a.t, a.db.Raw("SHOW CREATE TABLE t_sequence").Row().Scan(new(string), &ddl))
		return ddl
	}
	require.NoError(a.t, a.db.Raw(a.pick(perEngine{
		sqlite: "SELECT sql FROM sqlite_master WHERE name = 't_sequence'",
		postgres: `SELECT string_agg(concat_ws(' ', column_name, data_type, character_maximum_length, is_nullable, column_default), ', ' ORDER BY ordinal_position)
			|| (SELECT string_agg(indexdef, ', ' ORDER BY indexname) FROM pg_indexes WHERE tablename = 't_sequence')
			FROM information_schema.columns WHERE table_name = 't_sequence'`,
	})).Row().Scan(&ddl))
	return ddl
}

// otherSchema makes an empty schema, which MySQL calls a database, and returns its name.
func otherSchema(t testing.TB, server *testdb.Database) string {
	if server.Engine == testdb.MySQL {
		return testdb.New(t).Name
	}
	server.Exec("CREATE SCHEMA central")
	return "central"
}

// dsnWithoutDDL makes a user that may only read, insert and update the tables that exist.
func dsnWithoutDDL(t testing.TB, server *testdb.Database) string {
	user := server.Name
	if server.Engine == testdb.MySQL {
		server.Exec("CREATE USER " + user + " IDENTIFIED BY 'secret'")
		t.Cleanup(func() { server.Exec("DROP USER " + user) })
		server.Exec("GRANT SELECT, INSERT, UPDATE ON " + server.Name + ".* TO " + user)
		return user + ":secret@tcp(" + server.Addr + ")/" + server.Name
	}
	server.Exec("CREATE USER " + user + " PASSWORD 'secret'")
	t.Cleanup(func() { server.Exec("DROP OWNED BY " + user + "; DROP USER " + user) })
	server.Exec("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
	server.Exec("GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public TO " + user)
	return server.DSN("user="+user, "password=secret")
}
