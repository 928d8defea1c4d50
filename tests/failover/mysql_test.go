//go:build cluster

package failover

import (
	"fmt"
	"net"
	"testing"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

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
	r := mysqlReplication{
		primary: startMySQLServer(t, append(sourceFlags, "--server-id=1")),
		replica: startMySQLServer(t, append(replicaFlags, "--server-id=2", "--super-read-only")),
	}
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
