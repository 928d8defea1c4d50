//go:build go1.25

package counter_test

import (
	"errors"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
)

var errDown = errors.New("database is down")

const timeout = 5 * time.Second

// fakeRow is a Source that takes a set time to answer.
type fakeRow struct {
	step, max int64
	wrap      bool
	latency   time.Duration

	mu       sync.Mutex
	value    int64
	err      error
	sizes    []int64 // of the blocks given
	attempts int
	inFlight int
	overlaps int // claims that began while another was in flight
}

func (r *fakeRow) Claim(d counter.Demand) (counter.Block, error) {
	r.mu.Lock()
	r.attempts++
	r.overlaps += r.inFlight
	r.inFlight++
	r.mu.Unlock()
	time.Sleep(r.latency)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inFlight--
	if r.err != nil {
		return counter.None, r.err
	}
	if r.wrap && r.value == r.max {
		r.value = 0
	}
	if !r.wrap && r.max-r.value < max(d.Oldest, 1) {
		return counter.None, fault.ErrExhausted
	}
	n := d.Total
	if r.step > 1 {
		n = (max(d.Total, d.Forecast, 1) + r.step - 1) / r.step * r.step
	}
	n = min(n, r.max-r.value)
	r.value += n
	r.sizes = append(r.sizes, n)
	return counter.Block{First: r.value - n + 1, Last: r.value, Origin: &counter.Origin{Prefetch: r.step > 1}}, nil
}

func (r *fakeRow) failWith(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = err
}

// settled returns the claims' sizes and count once every goroutine is blocked.
func (r *fakeRow) settled() (sizes []int64, attempts int) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return append([]int64(nil), r.sizes...), r.attempts
}

func (r *fakeRow) claimed() []int64 {
	sizes, _ := r.settled()
	return sizes
}

type subject struct {
	counter.Cache
	t *testing.T
}

var (
	growing    = counter.Config{Timeout: timeout, Prefetch: true, Grow: true}
	fixed      = counter.Config{Timeout: timeout, Prefetch: true}
	onlyOnNeed = counter.Config{Timeout: timeout}
)

// inBubble runs test on a fake clock, with a counter on row.
func inBubble(t *testing.T, config counter.Config, row *fakeRow, test func(*testing.T, *subject, *fakeRow)) {
	synctest.Test(t, func(t *testing.T) {
		if row.max == 0 {
			row.max = math.MaxInt64
		}
		c := &subject{t: t}
		c.Init("s", row, &config)
		test(t, c, row)
		time.Sleep(2 * row.latency) // lets a last prefetch end
		synctest.Wait()
		require.Zero(t, row.overlaps, "one claim at a time")
	})
}

func (c *subject) next() int64 {
	c.t.Helper()
	n, _, err := c.Next(c.t.Context())
	require.NoError(c.t, err)
	return n
}

func (c *subject) nextErr() error {
	_, _, err := c.Next(c.t.Context())
	return err
}

func (c *subject) use(n int) (last int64) {
	c.t.Helper()
	for range n {
		last = c.next()
	}
	return last
}

func (c *subject) useAtRate(perSecond int, d time.Duration) {
	c.t.Helper()
	for range int(d.Seconds() * float64(perSecond)) {
		c.next()
		time.Sleep(time.Second / time.Duration(perSecond))
	}
}

func numbersOf(blocks []counter.Block) (numbers []int64) {
	for _, b := range blocks {
		for i := range b.Len() {
			numbers = append(numbers, b.First+i)
		}
	}
	return numbers
}

// above is the Trim that Advance makes.
func above(floor int64) func(counter.Block) counter.Block {
	return func(b counter.Block) counter.Block {
		if b.Last <= floor {
			return counter.None
		}
		b.First = max(b.First, floor+1)
		return b
	}
}
