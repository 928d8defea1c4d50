//go:build cluster

package cluster

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
)

var mysqlBinary = flag.String("mysqld", "", "path of a MySQL server that has the group_replication plugin")

func TestGroupReplication(t *testing.T) {
	nodes := startGroup(t)
	defer explainFailure(t, nodes)
	var version string
	require.NoError(t, nodes[0].admin.QueryRow("SELECT VERSION()").Scan(&version))
	t.Logf("three primaries of MySQL %s", version)

	runScenarios(t, cluster{
		nodes:        nodes,
		caughtUp:     "group_replication_consistency=%27BEFORE%27",
		awaitMembers: awaitOnline,
		rejoin: func(t *testing.T, n node) {
			// Outside the group, a writable node would hand out blocks of its own.
			require.NoError(t, n.Restart("--super-read-only"))
			join(t, n, nodes[0])
		},
		conflicts: groupConflicts,
	})
}

func startGroup(t *testing.T) (nodes []node) {
	t.Helper()
	for i := range 3 {
		nodes = append(nodes, startNode(t, *mysqlBinary,
			fmt.Sprint("--server-id=", i+1),
			"--report-host=127.0.0.1",
			"--log-bin=binlog",
			"--relay-log=relay",
			"--sync-binlog=0",
			"--replica-parallel-workers=1", // more would lock the rows that a node has yet to commit, and hide its lag
			"--gtid-mode=ON",
			"--enforce-gtid-consistency=ON",
			"--plugin-load-add=group_replication.so",
			"--group-replication-group-name=5e9b1c1e-0000-4000-8000-000000000001",
			"--group-replication-communication-stack=MYSQL", // so that a node needs no second port
			"--group-replication-single-primary-mode=OFF",
			"--group-replication-enforce-update-everywhere-checks=ON",
			"--group-replication-member-expel-timeout=0",
			"--group-replication-start-on-boot=OFF",
		))
		join(t, nodes[i], nodes[0])
		awaitOnline(t, nodes)
	}
	return nodes
}

// join has n join the founder's group, or found it.
func join(t *testing.T, n, founder node) {
	t.Helper()
	_, err := n.admin.Exec(fmt.Sprintf(`SET GLOBAL group_replication_local_address = '%s',
		GLOBAL group_replication_group_seeds = '%s', GLOBAL group_replication_bootstrap_group = %t`, n.Addr, founder.Addr, n == founder))
	require.NoError(t, err)
	_, err = n.admin.Exec("START GROUP_REPLICATION USER = 'root'")
	require.NoError(t, err)
}

func awaitOnline(t *testing.T, nodes []node) {
	t.Helper()
	for i, n := range nodes {
		require.Eventually(t, func() bool {
			var members, online int
			var readOnly bool
			err := n.admin.QueryRow(`SELECT COUNT(*), SUM(member_state = 'ONLINE'), @@super_read_only
				FROM performance_schema.replication_group_members`).Scan(&members, &online, &readOnly)
			return err == nil && members == len(nodes) && online == members && !readOnly
		}, traffic.Patience, 50*time.Millisecond, "node %d is not online in a group of %d", i, len(nodes))
	}
}

func groupConflicts(t *testing.T, n node) (total int) {
	t.Helper()
	require.NoError(t, n.admin.QueryRow(`SELECT count_transactions_local_rollback
		FROM performance_schema.replication_group_member_stats WHERE member_id = @@server_uuid`).Scan(&total))
	return total
}

// explainFailure prints the last complaints of each node, which tell why one left the group.
func explainFailure(t *testing.T, nodes []node) {
	if !t.Failed() {
		return
	}
	const complaints = `SELECT JSON_PRETTY(JSON_ARRAYAGG(CONCAT(logged, ' ', data))) FROM (SELECT logged, data
		FROM performance_schema.error_log WHERE prio IN ('Error', 'Warning') ORDER BY logged DESC LIMIT 10) AS last`
	for i, n := range nodes {
		var lines string
		err := n.admin.QueryRow(complaints).Scan(&lines)
		t.Logf("node %d: %s (%v)", i, lines, err)
	}
}
