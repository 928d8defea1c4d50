package seqotel

import (
	"cmp"
	"sync"

	"github.com/seqplugin/seqplugin"
)

// totals adds up rows by sequence. It accumulates each row's increase, because
// a counter must not fall when an idle row drops out of Stats.
type totals struct {
	stats func() []seqplugin.Stats

	mu        sync.Mutex // readers may collect at the same time
	rows      map[string]seqplugin.Stats
	sequences map[string]seqplugin.Stats
}

// collect returns the figures by sequence, in a map that never changes again.
func (t *totals) collect() map[string]seqplugin.Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	rows, sequences := map[string]seqplugin.Stats{}, map[string]seqplugin.Stats{}
	for name, sum := range t.sequences {
		sum.Cached, sum.Remaining, sum.Range = 0, 0, 0
		sequences[name] = sum
	}
	for _, row := range t.stats() {
		last := t.rows[row.Name]
		if startedAgain(row, last) {
			last = seqplugin.Stats{}
		}
		name := cmp.Or(row.Base, row.Name)
		sum := sequences[name]
		sum.Cached += row.Cached
		sum.Claims += row.Claims - last.Claims
		sum.Failures += row.Failures - last.Failures
		sum.Waits += row.Waits - last.Waits
		sum.WaitTime += row.WaitTime - last.WaitTime
		if row.Range > 0 && (sum.Range == 0 || shareLeft(row) < shareLeft(sum)) {
			sum.Remaining, sum.Range = row.Remaining, row.Range
		}
		rows[row.Name], sequences[name] = row, sum
	}
	t.rows, t.sequences = rows, sequences
	return sequences
}

// startedAgain reports whether a row was forgotten and used again since the last collection.
func startedAgain(row, last seqplugin.Stats) bool {
	return row.Claims < last.Claims || row.Failures < last.Failures || row.Waits < last.Waits || row.WaitTime < last.WaitTime
}

func shareLeft(s seqplugin.Stats) float64 { return float64(s.Remaining) / float64(s.Range) }
