//go:build cluster

package failover

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/postgres"
)

type postgresReplication struct{ primary, replica server }

func startPostgres(t *testing.T, m mode) *pair {
	t.Helper()
	opts := postgres.Options{Durable: true}
	if m == synchronous {
		opts.Flags = []string{"--synchronous_standby_names=*"}
	}
	primary, err := postgres.Start(opts)
	require.NoError(t, err)
	r := followPostgres(t, newServer(t, primary, primary.Addr))
	return newPair(t, r, r.primary, r.replica)
}

func (r postgresReplication) withNewReplica(t *testing.T) (replication, server) {
	next := followPostgres(t, r.replica)
	return next, next.replica
}

func followPostgres(t *testing.T, primary server) postgresReplication {
	t.Helper()
	replica, err := primary.process.(*postgres.Server).StartReplica(postgres.Options{Durable: true})
	require.NoError(t, err)
	return postgresReplication{primary: primary, replica: newServer(t, replica, replica.Addr)}
}

func (r postgresReplication) awaitReplica(t *testing.T) {
	r.replica.await(t, "SELECT pg_last_wal_replay_lsn() >= $1::pg_lsn", r.primary.text(t, "SELECT pg_current_wal_flush_lsn()::text"))
}

func (r postgresReplication) cutReplica(t *testing.T) {
	r.replica.exec(t, "ALTER SYSTEM SET primary_conninfo = ''", "SELECT pg_reload_conf()")
	r.replica.await(t, "SELECT COUNT(*) = 0 FROM pg_stat_wal_receiver")
}

func (r postgresReplication) promote(t *testing.T) {
	require.Equal(t, "true", r.replica.text(t, "SELECT pg_promote()"))
}

func (postgresReplication) dump(t *testing.T, from server) (restore func()) {
	binary, err := postgres.Find()
	require.NoError(t, err)
	run := func(program string, args ...string) {
		args = append([]string{"--dbname", from.DSN(database)}, args...)
		output, err := exec.CommandContext(t.Context(), filepath.Join(filepath.Dir(binary), program), args...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	file := filepath.Join(t.TempDir(), "dump")
	run("pg_dump", "--format=custom", "--file", file)
	return func() { run("pg_restore", "--clean", "--single-transaction", file) }
}
