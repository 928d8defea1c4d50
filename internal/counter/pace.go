package counter

import "time"

const (
	blockLife = time.Second // how long a block should last
	maxGrowth = 4           // from one claim to the next
)

// pace sizes claims from the rate at which numbers were used since the last one.
type pace struct {
	at      time.Time     // when the last claim was planned
	used    int64         // numbers handed out by then
	size    int64         // of the last block
	latency time.Duration // of the last claim
}

// next returns how many numbers the next claim should bring.
func (p *pace) next(used int64) int64 {
	now := time.Now()
	// A prefetch starts halfway, so a block must outlast two claims with room to spare.
	life := max(blockLife, 4*p.latency)
	// The floor keeps one short burst from being read as a high rate.
	elapsed := max(now.Sub(p.at), life/maxGrowth)
	want := min(float64(used-p.used)*float64(life)/float64(elapsed), float64(p.size)*maxGrowth, 1<<62)
	p.at, p.used = now, used
	return int64(want)
}

func (p *pace) landed(size int64, took time.Duration) { p.size, p.latency = size, took }
