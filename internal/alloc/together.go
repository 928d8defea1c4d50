package alloc

import (
	"time"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/store"
)

// sharedClaim is one counter's part in a claim for many.
type sharedClaim struct {
	counter *rowCounter
	begun   *counter.External
	terms   store.Terms
}

// beginTogether starts one claim for the derived rows that lack numbers for their draws.
// It does not wait: the draws find the claim under way, as if each counter had started it.
func (a *Allocator) beginTogether(draws []*Draw) {
	if derivedAmong(draws) < 2 {
		return
	}
	var shares []sharedClaim
	for _, d := range draws {
		if d.Base == "" || d.Blocks != nil {
			continue
		}
		c := a.counterFor(d)
		terms, err := c.terms()
		if err != nil {
			continue // The row's own claim will report the error.
		}
		if begun := c.cache.BeginClaim(d.Count); begun != nil {
			shares = append(shares, sharedClaim{c, begun, terms})
		}
	}
	if len(shares) > 1 {
		go a.claimTogether(shares)
		return
	}
	for _, share := range shares {
		share.begun.Land(counter.None, nil)
	}
}

func derivedAmong(draws []*Draw) (n int) {
	for _, d := range draws {
		if d.Base != "" {
			n++
		}
	}
	return n
}

func (a *Allocator) claimTogether(shares []sharedClaim) {
	requests := make([]store.Request, len(shares))
	for i, share := range shares {
		requests[i] = store.Request{Cursor: &share.counter.cursor, Demand: share.begun.Demand(), Terms: share.terms}
	}
	start := time.Now()
	won, err := a.Attached().ClaimTogether(a.life, requests)
	took := time.Since(start)
	for _, share := range shares {
		c, block := share.counter, counter.None
		if b, ok := won[c.id.Name]; ok {
			block = c.claimSucceeded(b, took, neverExpires)
		}
		if err != nil {
			c.claimFailed(err, took, share.begun.Demand())
		}
		share.begun.Land(block, err)
	}
}
