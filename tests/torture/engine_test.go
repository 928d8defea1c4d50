//go:build torture

package torture

import (
	"os"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/mysqld"
	"github.com/seqplugin/seqplugin/tests/testkit/postgres"
)

// workerUser is no superuser, whom a read-only spell would not bind.
const workerUser = "torture"

type server interface {
	DSN(database string) string
	Kill()
	Restart(flags ...string) error
	SaveData() error
	RestoreData() error
	Stop() error
}

// An engine is all that the run does differently on MySQL and PostgreSQL.
type engine struct {
	start func() (server, error)
	// loss is how far back a crash may lose the app's own commits.
	loss time.Duration
	// stopFlushing makes no more commits durable, and returns how to crash the server so that it loses them.
	stopFlushing func(*run) (crash func())
	// setUp runs once the tables exist.
	setUp []string
	// dsn takes an address and a database. Some workers add textProtocol to it.
	dsn, textProtocol string
	// textReplays is job.Replays for those workers.
	textReplays bool
	// claimText is in each claim of a block, and in no statement of the app.
	claimText          string
	readOnly, writable []string
	// These queries are about the workers' sessions.
	sessions, waits, transactions string
	// kill takes the id of a session.
	kill string
}

func chosenEngine() engine {
	if os.Getenv(postgres.BinaryEnv) != "" {
		return postgresEngine
	}
	return mysqlEngine
}

const mysqlTransactions = ` FROM information_schema.innodb_trx JOIN information_schema.processlist ON id = trx_mysql_thread_id
	WHERE user = '` + workerUser + `'`

var mysqlEngine = engine{
	start: func() (server, error) {
		return mysqld.Start(mysqld.Options{Durable: true, Flags: []string{
			"--performance-schema=OFF",              // restarts sooner
			"--innodb-log-file-size=16M",            // is copied sooner
			"--loose-innodb-log-writer-threads=OFF", // they would write the log of commits that do not ask for it
		}})
	},
	stopFlushing: func(r *run) func() {
		r.db.Exec("SET GLOBAL innodb_flush_log_at_timeout = 60, GLOBAL innodb_flush_log_at_trx_commit = 0")
		return r.server.Kill
	},
	setUp: []string{
		"CREATE USER " + workerUser + "@localhost",
		"GRANT SELECT, INSERT, UPDATE ON * TO " + workerUser + "@localhost",
	},
	dsn:          workerUser + "@tcp(%s)/%s?parseTime=true",
	textProtocol: "&interpolateParams=true",
	claimText:    "LAST_INSERT_ID",
	readOnly:     []string{"SET GLOBAL read_only = ON"},
	writable:     []string{"SET GLOBAL read_only = OFF"},
	sessions:     "SELECT id FROM information_schema.processlist WHERE user = '" + workerUser + "'",
	waits: "SELECT CONCAT(id, ' since ', trx_wait_started) AS id, trx_query AS statement" + mysqlTransactions +
		" AND trx_state = 'LOCK WAIT' AND trx_query LIKE '%t_sequence%'",
	transactions: "SELECT COUNT(*)" + mysqlTransactions,
	kill:         "KILL %d",
}

const postgresSessions = " FROM pg_stat_activity WHERE usename = '" + workerUser + "'"

// With synchronous_commit=off, claims survive a crash only if the library makes them.
var postgresEngine = engine{
	start: func() (server, error) {
		return postgres.Start(postgres.Options{Durable: true, Flags: []string{
			"--synchronous_commit=off",
			"--autovacuum=off", "--bgwriter_lru_maxpages=0", // for LoseLog, only a checkpoint writes pages
		}})
	},
	// No setting stops the library from flushing a claim, so the log is cut as by a disk that lied.
	stopFlushing: func(r *run) func() {
		r.db.Exec("CHECKPOINT")
		flushed := r.db.Int("SELECT (pg_current_wal_flush_lsn() - '0/0')::bigint")
		return func() { require.NoError(r.t, r.server.(*postgres.Server).LoseLog(uint64(flushed))) }
	},
	loss: 2 * time.Second, // three times wal_writer_delay, and a margin for a busy machine
	setUp: []string{
		"ALTER ROLE postgres SET synchronous_commit = on",
		"ALTER ROLE postgres SET default_transaction_read_only = off",
		"CREATE USER " + workerUser,
		"GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public TO " + workerUser,
	},
	dsn:          "postgres://" + workerUser + "@%s/%s?sslmode=disable",
	textProtocol: "&default_query_exec_mode=simple_protocol",
	textReplays:  true,
	claimText:    "synchronous_commit",
	readOnly:     []string{"ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()"},
	writable:     []string{"ALTER SYSTEM SET default_transaction_read_only = off", "SELECT pg_reload_conf()"},
	sessions:     "SELECT pid" + postgresSessions,
	waits: "SELECT CONCAT(pid, ' since ', query_start) AS id, query AS statement" + postgresSessions +
		" AND wait_event_type = 'Lock' AND query LIKE '%t_sequence%'",
	transactions: "SELECT COUNT(*)" + postgresSessions + " AND xact_start IS NOT NULL",
	kill:         "SELECT pg_terminate_backend(%d)",
}
