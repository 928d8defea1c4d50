package counter_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
)

func TestPrefetchStartsAfterHalfAndHoldsOneBlockAhead(t *testing.T) {
	inBubble(t, fixed, &fakeRow{step: 100}, func(t *testing.T, c *subject, row *fakeRow) {
		c.use(50)
		require.Len(t, row.claimed(), 1)
		c.use(1)
		require.Len(t, row.claimed(), 2)
		c.use(99)
		require.Len(t, row.claimed(), 2)
		require.EqualValues(t, 1, c.Stats().Waits)
	})
}

func TestWithoutPrefetchOnlyCallersClaim(t *testing.T) {
	inBubble(t, onlyOnNeed, &fakeRow{step: 100}, func(t *testing.T, c *subject, row *fakeRow) {
		c.use(100)
		require.Len(t, row.claimed(), 1)
	})
}

func TestWarmCallersNeverWaitForSlowClaims(t *testing.T) {
	for _, latency := range []time.Duration{100 * time.Millisecond, 200 * time.Millisecond, time.Second} {
		t.Run(latency.String(), func(t *testing.T) {
			inBubble(t, growing, &fakeRow{step: 100, latency: latency}, func(t *testing.T, c *subject, _ *fakeRow) {
				c.useAtRate(2000, 10*time.Second)
				warm := c.Stats().Waits
				c.useAtRate(2000, 20*time.Second)
				require.Equal(t, warm, c.Stats().Waits)
			})
		})
	}
}

func TestClaimsFollowTheLoad(t *testing.T) {
	inBubble(t, growing, &fakeRow{step: 10}, func(t *testing.T, c *subject, row *fakeRow) {
		c.useAtRate(2000, 10*time.Second)
		sizes := row.claimed()
		for i := 1; i < len(sizes); i++ {
			require.LessOrEqual(t, sizes[i], 4*sizes[i-1])
		}
		require.InDelta(t, 2000, sizes[len(sizes)-1], 20, "a claim lasts about a second")

		c.useAtRate(2, time.Hour)
		sizes = row.claimed()
		require.EqualValues(t, 10, sizes[len(sizes)-1])
	})
}

func TestFixedStepNeverGrows(t *testing.T) {
	inBubble(t, fixed, &fakeRow{step: 10}, func(t *testing.T, c *subject, row *fakeRow) {
		c.useAtRate(2000, time.Second)
		require.EqualValues(t, 10, slices.Max(row.claimed()))
	})
}

func TestQuietAppHoldsAtMostTwoSteps(t *testing.T) {
	for _, perSecond := range []int{1, 100} {
		t.Run(fmt.Sprint(perSecond, " a second"), func(t *testing.T) {
			inBubble(t, growing, &fakeRow{step: 1000, latency: time.Millisecond}, func(t *testing.T, c *subject, _ *fakeRow) {
				for range 5000 / perSecond {
					c.useAtRate(perSecond, time.Second)
					require.LessOrEqual(t, c.Stats().Cached, int64(2000))
				}
			})
		})
	}
}

func TestFailedPrefetchCostsNothingAndIsTriedAgain(t *testing.T) {
	inBubble(t, fixed, &fakeRow{step: 1000, latency: time.Millisecond}, func(t *testing.T, c *subject, row *fakeRow) {
		c.next()
		row.failWith(errDown)
		c.useAtRate(100, 8*time.Second)
		_, attempts := row.settled()
		require.Greater(t, attempts, 3)
		require.Less(t, attempts, 15, "with back-off")

		row.failWith(nil)
		c.useAtRate(100, 4*time.Second)
		require.EqualValues(t, 1, c.Stats().Waits, "only the very first call")
	})
}

func TestOutageGivesPromptErrorsWithoutHammering(t *testing.T) {
	inBubble(t, fixed, &fakeRow{step: 10, err: errDown}, func(t *testing.T, c *subject, row *fakeRow) {
		for range 10_000 {
			start := time.Now()
			require.ErrorIs(t, c.nextErr(), errDown)
			require.Zero(t, time.Since(start))
			time.Sleep(time.Millisecond)
		}
		_, attempts := row.settled()
		require.Less(t, attempts, 20)

		row.failWith(nil)
		time.Sleep(time.Second)
		require.EqualValues(t, 1, c.next())
	})
}

func TestRepairedRowWorksAtTheNextCall(t *testing.T) {
	inBubble(t, fixed, &fakeRow{step: 10, err: fault.ErrNotFound}, func(t *testing.T, c *subject, row *fakeRow) {
		for range 10 {
			require.ErrorIs(t, c.nextErr(), fault.ErrNotFound)
		}
		row.failWith(nil)
		require.EqualValues(t, 1, c.next())
	})
}

func TestBatchesThatEmptyEachBlockArePrefetchedFor(t *testing.T) {
	inBubble(t, fixed, &fakeRow{step: 100, latency: time.Millisecond}, func(t *testing.T, c *subject, _ *fakeRow) {
		for range 10 {
			_, err := c.Take(t.Context(), 100)
			require.NoError(t, err)
			time.Sleep(time.Second)
		}
		require.EqualValues(t, 1, c.Stats().Waits, "only the very first call")
	})
}

func TestLongestTimeoutDoesNotOverflow(t *testing.T) {
	inBubble(t, counter.Config{Timeout: math.MaxInt64}, &fakeRow{step: 10, latency: time.Second}, func(t *testing.T, c *subject, _ *fakeRow) {
		require.EqualValues(t, 1, c.next())
	})
}
