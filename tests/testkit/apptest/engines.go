package apptest

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// WithSQLite is false when an earlier run, on another server, has covered SQLite.
var WithSQLite = os.Getenv("SEQPLUGIN_NO_SQLITE") == ""

// OnEachEngine runs test on the server and on SQLite, each with an empty database.
func OnEachEngine(t *testing.T, test func(*testing.T, *App), opts ...seqplugin.Option) {
	t.Run("server", func(t *testing.T) { test(t, OnServer(t, opts...)) })
	if WithSQLite {
		t.Run("sqlite", func(t *testing.T) { test(t, OnSQLite(t, opts...)) })
	}
}

// OnPostgres reports whether the app's engine is PostgreSQL.
func (a *App) OnPostgres() bool { return a.DB.Name() == "postgres" }

// SkipOnPostgres skips a test of something that PostgreSQL lacks.
func (a *App) SkipOnPostgres(why string) {
	a.T.Helper()
	if a.OnPostgres() {
		a.T.Skip("not on postgres: " + why)
	}
}

// PerEngine is one statement or message, as each engine words it.
type PerEngine struct{ MySQL, Postgres, SQLite string }

// Pick returns the words for the app's engine, which must be given.
func (a *App) Pick(words PerEngine) string {
	a.T.Helper()
	picked := map[string]string{"mysql": words.MySQL, "postgres": words.Postgres, "sqlite": words.SQLite}[a.DB.Name()]
	require.NotEmpty(a.T, picked, "the test has no words for %s", a.DB.Name())
	return picked
}

// MySQLParams returns the params of a DSN on MySQL, and none elsewhere.
func MySQLParams(server *testdb.Database, params ...string) []string {
	if server.Engine != testdb.MySQL {
		return nil
	}
	return params
}

// Unprepared is the param that has the driver send a statement with its arguments in one round trip.
func Unprepared(server *testdb.Database) string {
	if server.Engine == testdb.Postgres {
		return "default_query_exec_mode=simple_protocol"
	}
	return "interpolateParams=true"
}

// AllocatorOptions tells NewAllocator the engine, which a plugin learns from GORM.
func AllocatorOptions(server *testdb.Database) []seqplugin.Option {
	if server.Engine == testdb.Postgres {
		return []seqplugin.Option{seqplugin.WithPostgres()}
	}
	return nil
}

// InsertIgnore is the engine's own way to skip a record that cannot be inserted.
func (a *App) InsertIgnore() clause.Expression {
	if a.OnPostgres() {
		return DoNothing
	}
	return clause.Insert{Modifier: a.Pick(PerEngine{MySQL: "IGNORE", SQLite: "OR IGNORE"})}
}

// SequenceDDL describes the sequence table's columns and keys.
func (a *App) SequenceDDL() (ddl string) {
	a.T.Helper()
	if a.DB.Name() == "mysql" {
		require.NoError(a.T, a.DB.Raw("SHOW CREATE TABLE t_sequence").Row().Scan(new(string), &ddl))
		return ddl
	}
	require.NoError(a.T, a.DB.Raw(a.Pick(PerEngine{
		SQLite: "SELECT sql FROM sqlite_master WHERE name = 't_sequence'",
		Postgres: `SELECT string_agg(concat_ws(' ', column_name, data_type, character_maximum_length, is_nullable, column_default),
			', ' ORDER BY ordinal_position)
			|| (SELECT string_agg(indexdef, ', ' ORDER BY indexname) FROM pg_indexes WHERE tablename = 't_sequence')
			FROM information_schema.columns WHERE table_name = 't_sequence'`,
	})).Row().Scan(&ddl))
	return ddl
}

// OtherSchema makes an empty schema, which MySQL calls a database, and returns its name.
func OtherSchema(t testing.TB, server *testdb.Database) string {
	if server.Engine == testdb.MySQL {
		return testdb.New(t).Name
	}
	server.Exec("CREATE SCHEMA central")
	return "central"
}

// DSNWithoutDDL makes a user that may only read, insert and update the tables that exist.
func DSNWithoutDDL(t testing.TB, server *testdb.Database) string {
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

// MariaDB returns an empty database, or skips the test on any other server.
func MariaDB(t *testing.T, why string) *testdb.Database {
	t.Helper()
	server := testdb.NewOnly(t, testdb.MySQL, why)
	if !server.MariaDB {
		t.Skip("only on MariaDB: " + why)
	}
	return server
}

// SkipOnMySQL57 skips a test of concurrent upserts on that server.
func SkipOnMySQL57(t *testing.T, a *App) {
	if a.Server.MySQL57 {
		t.Skip("concurrent upserts deadlock on MySQL 5.7 in plain GORM too")
	}
}

// Proposed returns the SQL for a column of the record that an upsert proposes.
func (a *App) Proposed(column string) string {
	return a.Pick(PerEngine{MySQL: "VALUES(" + column + ")", Postgres: "excluded." + column, SQLite: "excluded." + column})
}
