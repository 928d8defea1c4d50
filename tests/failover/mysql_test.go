//go:build cluster

package failover

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/mysqld"
)

type mysqlReplication struct{ primary, replica server }

func startMySQL(t *testing.T, m mode) *pair {
	t.Helper()
	var sourceFlags, replicaFlags []string
	if m == synchronous {
		sourceFlags = []string{
			"--plugin-load-add=semisync_source.so",
			"--rpl-semi-sync-source-enabled=ON",
			"--rpl-semi-sync-source-timeout=4294967295", // after it, the source would go on alone
		}
		replicaFlags = []string{"--plugin-load-add=semisync_replica.so", "--rpl-semi-sync-replica-enabled=ON"}
	}
	r := replicateMySQL(t, sourceFlags, replicaFlags)
	return newPair(t, r, r.primary, r.replica)
}

func replicateMySQL(t *testing.T, sourceFlags, replicaFlags []string) mysqlReplication {
	t.Helper()
	require.NoError(t, mysqldriver.SetLogger(&mysqldriver.NopLogger{}))
	return followMySQL(t, startMySQLServer(t, append(sourceFlags, "--server-id=1")), append(replicaFlags, "--server-id=2"))
}

func (r mysqlReplication) withNewReplica(t *testing.T) (replication, server) {
	next := followMySQL(t, r.replica, []string{
		"--server-id=" + r.replica.text(t, "SELECT @@server_id + 1"),
		"--sync-binlog=0", "--innodb-flush-log-at-trx-commit=2", // it has the whole log to catch up with
	})
	return next, next.replica
}

// followMySQL starts a replica, which reads the primary's binary log from its beginning.
func followMySQL(t *testing.T, primary server, flags []string) mysqlReplication {
	t.Helper()
	r := mysqlReplication{primary: primary, replica: startMySQLServer(t, append(flags, "--super-read-only"))}
	host, port, err := net.SplitHostPort(r.primary.addr)
	require.NoError(t, err)
	r.replica.exec(t,
		fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %s, SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1",
			host, port),
		"START REPLICA")
	return r
}

func startMySQLServer(t *testing.T, flags []string) server {
	t.Helper()
	s, err := mysqld.Start(mysqld.Options{Durable: true, Flags: append(flags,
		"--log-bin=binlog", "--relay-log=relay", "--gtid-mode=ON", "--enforce-gtid-consistency=ON")})
	require.NoError(t, err)
	return newServer(t, s, s.Addr)
}

func (r mysqlReplication) awaitReplica(t *testing.T) {
	r.replica.await(t, "SELECT GTID_SUBSET(?, @@gtid_executed)", r.primary.text(t, "SELECT @@gtid_executed"))
}

func (r mysqlReplication) cutReplica(t *testing.T) { r.replica.exec(t, "STOP REPLICA IO_THREAD") }

func (r mysqlReplication) promote(t *testing.T) {
	r.cutReplica(t)
	r.replica.await(t, "SELECT GTID_SUBSET(received_transaction_set, @@gtid_executed) FROM performance_schema.replication_connection_status")
	r.replica.exec(t, "STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only = OFF")
}

// dump reads what mysqldump does, which the server's package lacks: each table's definition and
// rows, in one snapshot. The restore builds the tables aside and swaps them all in one statement.
func (mysqlReplication) dump(t *testing.T, from server) (restore func()) {
	type table struct {
		name, definition string
		rows             []map[string]any
	}
	var tables []table
	db := from.direct(t).DB
	require.NoError(t, db.Transaction(func(tx *gorm.DB) error {
		var names []string
		require.NoError(t, tx.Raw("SHOW TABLES").Scan(&names).Error)
		for _, name := range names {
			each := table{name: name}
			require.NoError(t, tx.Raw("SHOW CREATE TABLE "+name).Row().Scan(new(string), &each.definition))
			require.NoError(t, tx.Table(name).Find(&each.rows).Error)
			tables = append(tables, each)
		}
		return nil
	}))

	return func() {
		from.exec(t, "CREATE DATABASE restored", "CREATE DATABASE replaced")
		var swaps []string
		for _, each := range tables {
			from.exec(t, strings.Replace(each.definition, "CREATE TABLE ", "CREATE TABLE restored.", 1))
			for rows := range slices.Chunk(each.rows, 1000) {
				require.NoError(t, db.Table("restored."+each.name).Create(rows).Error)
			}
			swaps = append(swaps, fmt.Sprintf("%[1]s.%[2]s TO replaced.%[2]s, restored.%[2]s TO %[1]s.%[2]s", database, each.name))
		}
		from.exec(t, "RENAME TABLE "+strings.Join(swaps, ", "), "DROP DATABASE restored", "DROP DATABASE replaced")
	}
}
