//go:build cluster

package failover

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/provision"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
)

// A replica runs a logged statement under its own settings and at a later time, so a
// claim that read one of them, or the replica's own clock, would do something else there.
func TestReplicaFollowsClaimsThatAreLoggedAsStatements(t *testing.T) {
	r := replicateMySQL(t,
		[]string{"--binlog-format=STATEMENT"},
		[]string{"--binlog-format=STATEMENT", "--autocommit=0", "--completion-type=CHAIN", "--default-time-zone=+09:00"})
	p := newPair(t, r, r.primary, r.replica)
	pool, err := provision.Open(p.dsn())
	require.NoError(t, err)
	defer pool.Close()
	floor := seqplugin.WithTimeFloor(receipts)
	require.NoError(t, p.app(t).Seq.Define(t.Context(), seqplugin.Sequence{Name: receipts, Step: 1, Max: traffic.FlooredMax}))

	for name, app := range map[string]*traffic.App{
		"the plugin's pool": p.app(t, floor, seqplugin.WithoutPrefetch()),
		"the app's pool":    p.app(t, floor, seqplugin.WithoutPrefetch(), seqplugin.WithClaimPool(pool)),
	} {
		t.Run(name, func(t *testing.T) {
			for range 3 {
				tick := traffic.Tick(time.Now())
				receipt, err := app.Seq.Next(t.Context(), receipts)
				require.NoError(t, err)
				require.Greater(t, receipt, tick, "the claim did not read the clock")
				nextN(t, app, 10)
				_, err = app.CreateInvoice(t.Context())
				require.NoError(t, err)
				_, err = app.Seq.Next(t.Context(), seqplugin.RowName(sequence, name, ""))
				require.NoError(t, err)
			}
			p.awaitReplica(t)
			const rows = "SELECT GROUP_CONCAT(name, '=', value ORDER BY name) FROM " + database + ".t_sequence"
			require.Equal(t, p.primary.text(t, rows), p.replica.text(t, rows))
		})
	}
	require.Equal(t, "0", p.primary.text(t,
		"SELECT sum_error_raised FROM performance_schema.events_errors_summary_global_by_error WHERE error_number = 1592"),
		"warnings of an unsafe statement")
}
