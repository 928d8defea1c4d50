//go:build torture

package torture

import (
	"time"

	"github.com/stretchr/testify/require"
)

const (
	lossyCrash = "crash without durable commits"
	restore    = "restore of an earlier copy"
)

// Losses take back commits that were confirmed, claims included. They strike in this
// order, since the crash leaves the copy that is restored.
var losses = []fault{
	{lossyCrash, (*run).crashAndLoseCommits},
	{restore, (*run).restoreCopy},
}

// dealLosses strikes with each loss, just after a blow. No spell goes with them, because
// a loss could take back the statement that ends it.
func (r *run) dealLosses() {
	for _, loss := range losses {
		r.checker.Settle(r.storedAs) // while the records are there to compare
		r.strike(0, pick(r.rng, blows...), loss)
	}
}

func (r *run) crashAndLoseCommits() func() {
	r.savedAt = time.Now()
	crash := r.engine.stopFlushing(r)
	r.awaitFlooredClaim()
	return r.rewind(lossyCrash, crash, r.server.SaveData)
}

func (r *run) restoreCopy() func() {
	r.awaitFlooredClaim()
	return r.rewind(restore, r.server.Kill, r.server.RestoreData)
}

// awaitFlooredClaim waits until a worker has drawn from a claim that is made from now on.
func (r *run) awaitFlooredClaim() {
	claimed := r.value(floored)
	require.True(r.t, eventually(func() bool { return r.checker.Highest(floored) > claimed }), "no floored claim came by")
}

// rewind ends the server, which comes back with its data of savedAt. Before the workers reach it
// again, an operator advances the rows without a floor, as docs/recovery.md says. The floored row
// and the gapless ones stay as they came back. So the checker need excuse no number.
func (r *run) rewind(name string, crash func(), whileDown func() error) (heal func()) {
	reached := map[string]int64{}
	for _, sequence := range unfloored {
		reached[sequence] = r.value(sequence)
	}
	crash()
	r.checker.Rewind(r.savedAt, time.Now())
	r.relay.Cut()

	return func() {
		require.NoError(r.t, whileDown())
		require.NoError(r.t, r.server.Restart())
		if r.value(floored) < r.checker.Highest(floored) {
			r.lost[name]++
		}
		margin := 10_000_000 + 1000*int64(r.bulk) // for the claims between the reading and the crash
		for sequence, value := range reached {
			r.db.Exec("UPDATE t_sequence SET value = ? WHERE name = ?", value+margin, sequence)
		}
		r.relay.Restore()
	}
}

func (r *run) value(sequence string) int64 {
	return r.db.Int("SELECT value FROM t_sequence WHERE name = ?", sequence)
}
