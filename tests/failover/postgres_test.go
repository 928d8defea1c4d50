//go:build cluster

package failover

import (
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
	r := postgresReplication{primary: newServer(t, primary, primary.Addr)}
	replica, err := primary.StartReplica(postgres.Options{Durable: true})
	require.NoError(t, err)
	r.replica = newServer(t, replica, replica.Addr)
	return newPair(t, r, r.primary, r.replica)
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
