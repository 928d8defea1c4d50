//go:build go1.25

package counter_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/counter"
)

func TestCallersWaitForAnExternalClaim(t *testing.T) {
	outcomes := map[string]struct {
		block counter.Block
		want  int64
	}{
		"that brings a block":            {counter.Block{First: 500, Last: 509, Origin: &counter.Origin{}}, 500},
		"that leaves them to the source": {counter.None, 1},
	}
	for name, outcome := range outcomes {
		t.Run(name, func(t *testing.T) {
			inBubble(t, onlyOnNeed, &fakeRow{step: 10}, func(t *testing.T, c *subject, row *fakeRow) {
				claim := c.BeginClaim(3)
				require.Nil(t, c.BeginClaim(3), "one claim at a time")
				got := make(chan int64, 1)
				go func() { got <- c.next() }()
				synctest.Wait()
				require.Empty(t, row.claimed())

				claim.Land(outcome.block, nil)
				require.Equal(t, outcome.want, <-got)
				require.Nil(t, c.BeginClaim(9), "it holds that many")
				require.EqualValues(t, 2, c.BeginClaim(11).Total)
			})
		})
	}
}
