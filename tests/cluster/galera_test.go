//go:build cluster

package cluster

import (
	"database/sql"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/mysqld"
	"github.com/seqplugin/seqplugin/tests/testkit/sandbox"
)

const patience = time.Minute

var (
	mariadbd = flag.String("mariadbd", "", "path of the MariaDB server")
	provider = flag.String("galera", "", "path of libgalera_smm.so")
)

// A node is one member of the cluster, with a pool for inspecting it.
type node struct {
	*mysqld.Server
	admin *sql.DB
}

// startCluster returns three synced nodes. The first would found a new cluster
// if it were restarted, so tests kill only the others.
func startCluster(t *testing.T) []node {
	t.Helper()
	var nodes []node
	var peers []string
	for range 3 {
		group, incremental, snapshot := freeAddr(t), freeAddr(t), freeAddr(t)
		server, err := mysqld.Start(mysqld.Options{Binary: *mariadbd, Flags: []string{
			"--wsrep-on=ON",
			"--wsrep-provider=" + *provider,
			"--wsrep-cluster-address=gcomm://" + strings.Join(peers, ","),
			"--wsrep-node-address=" + group,
			"--wsrep-node-name=" + group,
			"--wsrep-sst-receive-address=" + snapshot,
			"--wsrep-provider-options=gcache.size=32M;gmcast.listen_addr=tcp://" + group +
				";ist.recv_addr=" + incremental + ";ist.recv_bind=" + incremental,
			"--wsrep-retry-autocommit=0", // leave every conflict to the library
			"--binlog-format=ROW",
			"--innodb-autoinc-lock-mode=2",
			"--innodb-log-file-size=16M", // a joining node copies it
		}})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, server.Stop()) })
		n := node{Server: server, admin: open(t, server.DSN(""))}
		n.admin.SetMaxIdleConns(0) // they would not survive a restart
		nodes, peers = append(nodes, n), append(peers, group)
		awaitSynced(t, nodes)
	}
	return nodes
}

func freeAddr(t *testing.T) string {
	t.Helper()
	port, err := sandbox.FreePort()
	require.NoError(t, err)
	return fmt.Sprintf("127.0.0.1:%d", port)
}

func open(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open("mysql", dsn)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// awaitSynced waits until the nodes, and no others, form one working cluster.
func awaitSynced(t *testing.T, nodes []node) {
	t.Helper()
	const synced = 4
	for i, n := range nodes {
		require.Eventually(t, func() bool {
			state, stateErr := n.status("wsrep_local_state")
			size, sizeErr := n.status("wsrep_cluster_size")
			return stateErr == nil && sizeErr == nil && state == synced && size == len(nodes)
		}, patience, 50*time.Millisecond, "node %d is not synced in a cluster of %d", i, len(nodes))
	}
}

func (n node) status(name string) (value int, err error) {
	err = n.admin.QueryRow("SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(&name, &value)
	return value, err
}

// conflicts counts the node's own statements that lost to another node's.
func (n node) conflicts(t *testing.T) (total int) {
	t.Helper()
	for _, name := range []string{"wsrep_local_cert_failures", "wsrep_local_bf_aborts"} {
		count, err := n.status(name)
		require.NoError(t, err)
		total += count
	}
	return total
}
