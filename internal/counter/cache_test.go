//go:build go1.25

package counter_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
)

func TestWaitersShareOneClaim(t *testing.T) {
	inBubble(t, growing, &fakeRow{step: 1, latency: time.Millisecond}, func(t *testing.T, c *subject, row *fakeRow) {
		numbers := make([]int64, 64)
		var wg sync.WaitGroup
		for i := range numbers {
			wg.Go(func() { numbers[i] = c.next() })
			synctest.Wait()
		}
		wg.Wait()
		require.Equal(t, []int64{1, 63}, row.claimed(), "step 1 claims exactly what is asked for")
		require.True(t, slices.IsSorted(numbers), "first come, first served")
		require.Equal(t, counter.Stats{Used: 64, Waits: 64, WaitTime: (1 + 2*63) * time.Millisecond}, c.Stats())
	})
}

func TestBusyCallersDoNotSplitIntoGroupsThatTakeTurns(t *testing.T) {
	inBubble(t, growing, &fakeRow{step: 1, latency: time.Millisecond}, func(t *testing.T, c *subject, row *fakeRow) {
		const callers, total = 64, 64 * 200
		var calls atomic.Int64
		var wg sync.WaitGroup
		for range callers {
			wg.Go(func() {
				for calls.Add(1) <= total {
					assert.NoError(t, c.nextErr())
				}
			})
		}
		wg.Wait()
		require.GreaterOrEqual(t, total/len(row.claimed()), 50, "numbers a claim; two groups would get 32")
		require.EqualValues(t, total, row.value, "none is wasted")
	})
}

func TestLoneCallerWaitsForItsClaimAndNoLonger(t *testing.T) {
	inBubble(t, growing, &fakeRow{step: 1, latency: time.Millisecond}, func(t *testing.T, c *subject, row *fakeRow) {
		start := time.Now()
		require.EqualValues(t, 10, c.use(10))
		require.Equal(t, 10*time.Millisecond, time.Since(start))
		require.Len(t, row.claimed(), 10)
	})
}

func TestWaiterThatGivesUpDoesNotCancelTheClaim(t *testing.T) {
	inBubble(t, fixed, &fakeRow{step: 10, latency: time.Second}, func(t *testing.T, c *subject, row *fakeRow) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		start := time.Now()
		_, _, err := c.Next(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, time.Millisecond, time.Since(start))

		require.EqualValues(t, 1, c.next())
		require.Equal(t, []int64{10}, row.claimed())
	})
}

func TestWaitersLeaveFromAnyPlaceInTheLine(t *testing.T) {
	inBubble(t, onlyOnNeed, &fakeRow{step: 1, latency: time.Second}, func(t *testing.T, c *subject, row *fakeRow) {
		impatient, cancel := context.WithCancel(t.Context())
		patient := t.Context()
		numbers := make([]int64, 6)
		var wg sync.WaitGroup
		for i, ctx := range []context.Context{impatient, patient, impatient, patient, impatient} {
			wg.Go(func() { numbers[i], _, _ = c.Next(ctx) })
			synctest.Wait()
		}
		cancel()
		synctest.Wait()
		numbers[5] = c.next()
		wg.Wait()
		require.Equal(t, []int64{0, 1, 0, 2, 0, 3}, numbers)
		require.Equal(t, []int64{1, 2}, row.claimed())
	})
}

// The time for each waiter must not grow with the length of the line.
func BenchmarkCancelledWaiters(b *testing.B) {
	for _, waiters := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(waiters), func(b *testing.B) {
			for b.Loop() {
				var c counter.Cache
				c.Init("s", &fakeRow{step: 1, max: 1, latency: time.Hour}, &counter.Config{Timeout: time.Hour})
				ctx, cancel := context.WithCancel(b.Context())
				var started, ended sync.WaitGroup
				started.Add(waiters)
				for range waiters {
					ended.Go(func() {
						started.Done()
						_, _, _ = c.Next(ctx)
					})
				}
				started.Wait()
				cancel()
				ended.Wait()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*waiters), "ns/waiter")
		})
	}
}

func TestNilContextIsAnErrorOnlyWhereItIsNeeded(t *testing.T) {
	inBubble(t, onlyOnNeed, &fakeRow{step: 10}, func(t *testing.T, c *subject, row *fakeRow) {
		var none context.Context
		_, _, err := c.Next(none)
		require.ErrorContains(t, err, `seqplugin: sequence "s" got a nil context`)
		require.Empty(t, row.claimed())

		c.next()
		_, err = c.Take(none, 10)
		require.ErrorContains(t, err, "nil context")
		n, _, err := c.Next(none)
		require.NoError(t, err)
		require.EqualValues(t, 2, n)
	})
}

func TestPeekShowsTheNextNumberAndTakesNone(t *testing.T) {
	inBubble(t, fixed, &fakeRow{step: 10}, func(t *testing.T, c *subject, row *fakeRow) {
		_, _, held := c.Peek(func(*counter.Origin) bool { return true })
		require.False(t, held)
		require.Empty(t, row.claimed())

		c.next()
		for range 25 {
			synctest.Wait() // for the prefetch
			n, origin, held := c.Peek(func(*counter.Origin) bool { return true })
			require.True(t, held)
			require.NotNil(t, origin)
			require.Equal(t, n, c.next())
		}
	})
}

func TestEndedContextStartsNoClaim(t *testing.T) {
	inBubble(t, fixed, &fakeRow{step: 10}, func(t *testing.T, c *subject, row *fakeRow) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, _, err := c.Next(ctx)
		require.ErrorIs(t, err, context.Canceled)
		require.Empty(t, row.claimed())
	})
}

func TestSourceThatHangsDoesNotHangCallers(t *testing.T) {
	inBubble(t, fixed, &fakeRow{step: 10, latency: time.Hour}, func(t *testing.T, c *subject, _ *fakeRow) {
		start := time.Now()
		require.ErrorIs(t, c.nextErr(), context.DeadlineExceeded)
		require.InDelta(t, timeout, time.Since(start), float64(100*time.Millisecond))
	})
}

func TestBatchThatFailsUsesNoNumber(t *testing.T) {
	inBubble(t, onlyOnNeed, &fakeRow{step: 10, max: 25}, func(t *testing.T, c *subject, _ *fakeRow) {
		c.use(3)
		_, err := c.Take(t.Context(), 23)
		require.ErrorIs(t, err, fault.ErrExhausted)
		blocks, err := c.Take(t.Context(), 22)
		require.NoError(t, err)
		require.Equal(t, int64(4), blocks[0].First)
		require.Len(t, numbersOf(blocks), 22)
	})
}

func TestBatchTooLargeForTheRangeDoesNotFailSmallerCalls(t *testing.T) {
	inBubble(t, fixed, &fakeRow{step: 10, max: 25, latency: time.Millisecond}, func(t *testing.T, c *subject, _ *fakeRow) {
		go func() {
			_, err := c.Take(t.Context(), 100)
			assert.ErrorIs(t, err, fault.ErrExhausted)
		}()
		synctest.Wait()
		require.EqualValues(t, 1, c.next())
	})
}

func TestBatchMayWrapButNotOntoItself(t *testing.T) {
	inBubble(t, onlyOnNeed, &fakeRow{step: 4, max: 6, wrap: true}, func(t *testing.T, c *subject, _ *fakeRow) {
		c.use(4)
		blocks, err := c.Take(t.Context(), 6)
		require.NoError(t, err)
		require.Equal(t, []int64{5, 6, 1, 2, 3, 4}, numbersOf(blocks))

		_, err = c.Take(t.Context(), 1_000_000)
		require.ErrorIs(t, err, fault.ErrExhausted)
		require.EqualValues(t, 5, c.next())
	})
}

func TestTrimCoversTheClaimInFlight(t *testing.T) {
	inBubble(t, fixed, &fakeRow{step: 10, latency: time.Second}, func(t *testing.T, c *subject, _ *fakeRow) {
		c.use(6) // 11..20 is now on its way
		c.Trim(above(8))
		require.EqualValues(t, 9, c.next())
		c.Trim(above(15))
		require.EqualValues(t, 16, c.next())
	})
}

func TestTrimCoversAPartlyServedBatch(t *testing.T) {
	inBubble(t, onlyOnNeed, &fakeRow{step: 10, latency: time.Second}, func(t *testing.T, c *subject, _ *fakeRow) {
		c.use(8)
		go func() {
			time.Sleep(time.Millisecond)
			c.Trim(above(12))
		}()
		blocks, err := c.Take(t.Context(), 3)
		require.NoError(t, err)
		require.Equal(t, []int64{13, 14, 15}, numbersOf(blocks))
	})
}

func TestCloseEndsWaitersAndDropsTheClaimInFlight(t *testing.T) {
	inBubble(t, fixed, &fakeRow{step: 10, latency: time.Second}, func(t *testing.T, c *subject, _ *fakeRow) {
		go func() { assert.ErrorIs(t, c.nextErr(), fault.ErrClosed) }()
		synctest.Wait()
		require.False(t, c.CloseIfIdle(errDown))
		c.Close(fault.ErrClosed)
		time.Sleep(2 * time.Second)
		require.ErrorIs(t, c.nextErr(), fault.ErrClosed)
		require.Zero(t, c.Stats().Cached)
	})
}

func TestNumbersEndAtTheInt64Limit(t *testing.T) {
	inBubble(t, growing, &fakeRow{step: 10, value: math.MaxInt64 - 3}, func(t *testing.T, c *subject, _ *fakeRow) {
		require.EqualValues(t, int64(math.MaxInt64), c.use(3))
		require.ErrorIs(t, c.nextErr(), fault.ErrExhausted)
	})
}

func TestCachedNumberCostsNoAllocation(t *testing.T) {
	c := &subject{t: t}
	c.Init("s", &fakeRow{step: 1 << 20, max: math.MaxInt64}, &growing)
	ctx := t.Context()
	require.Zero(t, testing.AllocsPerRun(1000, func() { _, _, _ = c.Next(ctx) }))
}

// Real time, so that the goroutines truly race for the block.
func TestRacingCallersGetEachNumberOnceAndInOrder(t *testing.T) {
	const callers, calls = 8, 3000
	row := &fakeRow{step: 16, max: math.MaxInt64}
	c := &subject{t: t}
	c.Init("s", row, &fixed)
	got := make([][]int64, callers)
	var wg sync.WaitGroup
	for i := range got {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(i)))
			for range calls {
				switch random.IntN(20) {
				case 0:
					c.Trim(above(0))
				case 1:
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(30))*time.Microsecond)
					blocks, _ := c.Take(ctx, 1+random.Int64N(40))
					cancel()
					got[i] = append(got[i], numbersOf(blocks)...)
				default:
					n, _, err := c.Next(t.Context())
					assert.NoError(t, err)
					got[i] = append(got[i], n)
				}
			}
		})
	}
	wg.Wait()
	for _, numbers := range got {
		require.True(t, slices.IsSorted(numbers))
	}
	all := slices.Sorted(slices.Values(slices.Concat(got...)))
	for i, n := range all {
		require.EqualValues(t, i+1, n, "none twice and none lost")
	}
	require.EqualValues(t, len(all), c.Stats().Used)
}

func TestCallersOwnDeadlineGetsTheAdvice(t *testing.T) {
	config := counter.Config{Timeout: timeout}
	inBubble(t, config, &fakeRow{step: 10, latency: time.Second}, func(t *testing.T, c *subject, _ *fakeRow) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, _, err := c.Next(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, counter.WaitAdvice)
	})
}
