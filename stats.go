package seqplugin

import "time"

// Stats is what this process has seen of one row of the sequence table.
type Stats struct {
	Name string // the row
	Base string // the sequence that a derived row comes from; otherwise empty

	Cached    int64 // numbers in memory
	Remaining int64 // numbers that were left after this process's last claim
	Range     int64 // numbers from the row's min to the tightest limit of row, fields and formats; 0 before the first claim

	Claims   int64         // claims that succeeded
	Failures int64         // claims that failed
	Waits    int64         // calls that waited for a claim
	WaitTime time.Duration // how long they waited in all
}

// Stats returns the figures of each row that this process has tried to claim
// from, in name order. It sends nothing to the database. A derived row drops
// out when its idle counter is forgotten.
func (a *Allocator) Stats() []Stats {
	var all []Stats
	for _, stats := range a.core.Stats() {
		all = append(all, Stats(stats))
	}
	return all
}
