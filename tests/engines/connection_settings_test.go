package engines

import (
	"testing"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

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
					server = apptest.MariaDB(t, why)
				case "PostgreSQL":
					server = testdb.NewOnly(t, testdb.Postgres, why)
				}
				if server.MariaDB && param == "columnsWithAlias=true" {
					t.Skip("plain GORM cannot read MariaDB's RETURNING with that")
				}
				requireEveryCallWorks(t, apptest.On(t, server), apptest.Via(t, server, server.DSN(param)))
			})
		}
	}
}
