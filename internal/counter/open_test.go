//go:build go1.25

package counter

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Goroutines sweep the same short blocks, so they keep meeting at a block's end.
func TestBatchesRacingForABlocksEndTakeEachNumberOnce(t *testing.T) {
	const size = 5
	blocks := make([]*openBlock, 200_000)
	for i := range blocks {
		blocks[i] = newOpenBlock(Block{First: 1, Last: size})
	}
	var total atomic.Int64
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for _, open := range blocks {
				for b, ok := open.take(3); ok; b, ok = open.take(3) {
					total.Add(max(b.Len(), 1))
				}
			}
		})
	}
	wg.Wait()
	require.EqualValues(t, size*len(blocks), total.Load())
}
