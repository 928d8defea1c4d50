package counter

import "time"

// External is a claim that its owner makes in place of the Source, such as one for many
// caches at once. Callers wait for it as for any other, so it must be ended with Land.
type External struct {
	cache  *Cache
	flight *flight
	start  time.Time
}

// BeginClaim returns a claim for what c lacks of n numbers. It returns nil if c has
// enough, or if a claim is under way or has just failed, in which case the Source gets the numbers.
func (c *Cache) BeginClaim(n int64) *External {
	c.mu.Lock()
	defer c.mu.Unlock()
	lacks := n - c.held()
	busy := c.flight != nil || c.waiters.oldest != nil
	if lacks <= 0 || busy || c.retry.active() || c.closed != nil {
		return nil
	}
	c.flight = c.plan()
	demand := &c.flight.demand
	demand.Total, demand.Oldest, demand.OldestAsked = lacks, lacks, n
	return &External{cache: c, flight: c.flight, start: time.Now()}
}

// Demand says how much to claim.
func (e *External) Demand() Demand { return e.flight.demand }

// Land ends the claim. With None and no error, it leaves those who wait to the Source.
func (e *External) Land(b Block, err error) { e.cache.land(e.flight, b, err, time.Since(e.start)) }
