//go:build cluster

package cluster

import (
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/sandbox"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
)

var (
	mariadbd = flag.String("mariadbd", "", "path of the MariaDB server")
	provider = flag.String("galera", "", "path of libgalera_smm.so")
)

func TestGalera(t *testing.T) {
	nodes := startGalera(t)
	var version, galera string
	require.NoError(t, nodes[0].admin.QueryRow(`SELECT VERSION(), variable_value FROM information_schema.global_status
		WHERE variable_name = 'wsrep_provider_version'`).Scan(&version, &galera))
	t.Logf("three nodes of %s with Galera %s", version, galera)

	runScenarios(t, cluster{
		nodes:        nodes,
		caughtUp:     "wsrep_sync_wait=15",
		awaitMembers: awaitSynced,
		rejoin:       func(t *testing.T, n node) { require.NoError(t, n.Restart()) },
		conflicts:    galeraConflicts,
	})
}

// startGalera returns three synced nodes. The first would found a new cluster
// if it were restarted, so tests kill only the others.
func startGalera(t *testing.T) (nodes []node) {
	t.Helper()
	var peers []string
	for range 3 {
		group, incremental, snapshot := freeAddr(t), freeAddr(t), freeAddr(t)
		nodes = append(nodes, startNode(t, *mariadbd,
			"--wsrep-on=ON",
			"--wsrep-provider="+*provider,
			"--wsrep-cluster-address=gcomm://"+strings.Join(peers, ","),
			"--wsrep-node-address="+group,
			"--wsrep-node-name="+group,
			"--wsrep-sst-receive-address="+snapshot,
			"--wsrep-provider-options=gcache.size=32M;gmcast.listen_addr=tcp://"+group+
				";ist.recv_addr="+incremental+";ist.recv_bind="+incremental,
			"--wsrep-retry-autocommit=0", // leave every conflict to the library
			"--binlog-format=ROW",
			"--innodb-autoinc-lock-mode=2",
			"--innodb-log-file-size=16M", // a joining node copies it
		))
		peers = append(peers, group)
		awaitSynced(t, nodes)
	}
	return nodes
}

func freeAddr(t *testing.T) string {
	t.Helper()
	port, err := sandbox.FreePort()
	require.NoError(t, err)
	return sandbox.Loopback(port)
}

func awaitSynced(t *testing.T, nodes []node) {
	t.Helper()
	const synced = 4
	for i, n := range nodes {
		require.Eventually(t, func() bool {
			state, stateErr := n.status("wsrep_local_state")
			size, sizeErr := n.status("wsrep_cluster_size")
			return stateErr == nil && sizeErr == nil && state == synced && size == len(nodes)
		}, traffic.Patience, 50*time.Millisecond, "node %d is not synced in a cluster of %d", i, len(nodes))
	}
}

func (n node) status(name string) (value int, err error) {
	err = n.admin.QueryRow("SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(&name, &value)
	return value, err
}

func galeraConflicts(t *testing.T, n node) (total int) {
	t.Helper()
	for _, name := range []string{"wsrep_local_cert_failures", "wsrep_local_bf_aborts"} {
		count, err := n.status(name)
		require.NoError(t, err)
		total += count
	}
	return total
}
