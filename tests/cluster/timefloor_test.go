//go:build cluster

package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
)

func (c cluster) testTimeFloor(t *testing.T) {
	d := c.newDatabase(t, 10)
	// The row is in use before it gets the floor.
	_, err := c.apps(t, d)[0].Seq.Next(t.Context(), sequence)
	require.NoError(t, err)
	require.NoError(t, c.inspector(t, d).Seq.Extend(t.Context(), sequence, traffic.FlooredMax))
	c.awaitEveryNode(t, d)

	apps := c.apps(t, d, seqplugin.WithTimeFloor(sequence), seqplugin.WithTimeout(traffic.Patience))
	began, before := time.Now(), c.allConflicts(t)
	load := traffic.Start(t, apps[0].Next(sequence), apps[1].Next(sequence), apps[2].Next(sequence))
	load.AwaitNumbers(t, numbersPerStage/3)
	require.Eventually(t, func() bool { // the statement may lose to a claim
		_, err := d.SQL.Exec("UPDATE t_sequence SET value = 0 WHERE name = ?", sequence)
		return err == nil
	}, traffic.Patience, time.Millisecond)
	load.AwaitNumbers(t, numbersPerStage/3)
	load.Stop()

	conflicts := c.allConflicts(t) - before
	t.Logf("%d numbers, and the nodes counted %d conflicts", len(load.Numbers()), conflicts)
	require.Positive(t, conflicts, "the claims never conflicted")
	load.RequireNoError(t)
	traffic.RequireFloored(t, load.Numbers(), began)
}
