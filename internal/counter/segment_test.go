package counter

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Goroutines sweep the same short segments, so they keep meeting at a segment's end.
func TestBatchesRacingForASegmentsEndTakeEachNumberOnce(t *testing.T) {
	const size = 5
	segments := make([]*segment, 200_000)
	for i := range segments {
		segments[i] = newSegment(Block{First: 1, Last: size})
	}
	var total atomic.Int64
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for _, s := range segments {
				for b, ok := s.take(3); ok; b, ok = s.take(3) {
					total.Add(max(b.Len(), 1))
				}
			}
		})
	}
	wg.Wait()
	require.EqualValues(t, size*len(segments), total.Load())
}
