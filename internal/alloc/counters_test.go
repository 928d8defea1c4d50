//go:build go1.25

package alloc

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/seqrow"
)

func TestIdleCountersAreForgottenOnTime(t *testing.T) {
	for rows, after := range map[int]time.Duration{3: 24 * time.Hour, crowd + 1: sweepInterval} {
		synctest.Test(t, func(t *testing.T) {
			a := New(Config{Location: time.UTC})
			defer a.Close()
			r := &a.counters
			holds := func() int {
				synctest.Wait()
				return len(r.all())
			}
			handle := a.Keep(scoped("kept"))
			for i := range rows {
				r.named(scoped(strconv.Itoa(i)))
			}
			var stale *rowCounter
			for range rows + 2 { // enough to get it into the snapshot
				stale = r.named(scoped("0"))
			}

			time.Sleep(after - time.Second)
			require.Equal(t, rows+1, holds())
			time.Sleep(time.Second)
			require.Equal(t, 1, holds())
			require.Nil(t, r.sweeper, "no timer is left")
			require.Same(t, handle, a.Keep(scoped("kept")))

			_, _, err := stale.cache.Next(t.Context())
			require.ErrorIs(t, err, errForgotten, "a caller that raced with the sweep looks again")
			require.NotSame(t, stale, r.named(scoped("0")))
		})
	}
}

func scoped(scope string) string { return seqrow.Derive("s", []string{scope}, "").Name }
