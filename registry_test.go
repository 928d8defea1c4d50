package seqplugin

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestIdleCountersAreForgottenOnTime(t *testing.T) {
	for rows, after := range map[int]time.Duration{3: 24 * time.Hour, crowd + 1: sweepInterval} {
		synctest.Test(t, func(t *testing.T) {
			a, err := newAllocator(nil)
			require.NoError(t, err)
			defer a.Close()
			r := &a.counters
			holds := func() int {
				synctest.Wait()
				return len(r.all())
			}
			handle := a.Counter(RowName("s", "kept", ""))
			for i := range rows {
				r.named(RowName("s", strconv.Itoa(i), ""))
			}
			var stale *rowCounter
			for range rows + 2 { // enough to get it into the snapshot
				stale = r.named(RowName("s", "0", ""))
			}

			time.Sleep(after - time.Second)
			require.Equal(t, rows+1, holds())
			time.Sleep(time.Second)
			require.Equal(t, 1, holds())
			require.Nil(t, r.sweeper, "no timer is left")
			require.Same(t, handle, a.Counter(RowName("s", "kept", "")))

			_, err = stale.Next(t.Context())
			require.ErrorIs(t, err, errForgotten, "a caller that raced with the sweep looks again")
			require.NotSame(t, stale, r.named(RowName("s", "0", "")))
		})
	}
}
