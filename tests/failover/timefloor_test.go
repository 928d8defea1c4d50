//go:build cluster

package failover

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFlooredNumbersNeverRepeatWithNoOperator(t *testing.T) {
	onEachEngine(t, func(t *testing.T, start starter) {
		for _, outcome := range loseCommitsInEveryWay(t, start(t, asynchronous), withFloor) {
			require.Positive(t, outcome.lostRecords, "%s lost nothing", outcome.event)
			require.Equal(t, repeats{}, outcome.repeats, "after %s", outcome.event)
		}
	})
}

// This is the control: without the floor, each event repeats the keys of a row that was lost. Other
// numbers repeat only if no process that made the lost claims is the first to claim again.
func TestNumbersWithoutTheFloorRepeatAfterTheSameEvents(t *testing.T) {
	onEachEngine(t, func(t *testing.T, start starter) {
		for _, outcome := range loseCommitsInEveryWay(t, start(t, asynchronous), withoutFloor) {
			require.Positive(t, outcome.repeats.newKeys, "keys of the lost row after %s", outcome.event)
		}
	})
}

// loseCommitsInEveryWay restarts no app, and never touches the sequence table.
func loseCommitsInEveryWay(t *testing.T, p *pair, style keyStyle) []outcome {
	f := startFleet(t, p, style)
	oldPrimary := p.primary

	p.awaitReplica(t)
	p.cutReplica(t)
	f.survive("a failover", func() { p.failOver(t) })

	p.addReplica(t)
	p.cutReplica(t)
	f.survive("a second failover", func() { p.failOver(t) })

	f.survive("the return of the old primary", func() {
		p.replica.Kill()
		require.NoError(t, oldPrimary.Restart())
		p.address.Retarget(oldPrimary.addr)
	})

	restoreOlder := p.dump(t, oldPrimary)
	f.awaitProgress()
	restoreNewer := p.dump(t, oldPrimary)
	f.survive("a restored dump", restoreOlder)
	f.survive("the same dump again", restoreOlder)
	f.survive("a newer dump", restoreNewer)

	return f.finish()
}
