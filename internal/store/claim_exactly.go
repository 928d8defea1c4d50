package store

import (
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Exactly plays the rule through on a locked row until it has given count numbers.
// They come in several blocks if the row wraps. It ignores the rule's Demand.
func (r Rule) Exactly(row seqrow.Stored, count int64) (blocks []Block, err error) {
	r.Exact = true
	c := Cursor{row: row} // with no high-water mark, since a rollback moves the row back
	for missing := count; missing > 0; {
		r.Demand = counter.Demand{Total: missing, Oldest: missing, OldestAsked: count}
		m, err := r.Plan(c.row)
		switch {
		case err != nil:
			return nil, err
		case m.N == 0:
			c.WentToFloor(m)
		default:
			block := c.Won(m.Start+m.N, m.N)
			block.Lead = r.LeadOf(m)
			blocks = append(blocks, block)
			missing -= m.N
		}
	}
	return blocks, nil
}

// Given returns the n numbers that end at last, which the row gave without a wrap.
func Given(row seqrow.Stored, last, n int64) Block {
	c := Cursor{row: row}
	return c.Won(last, n)
}
