package traffic

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long a test waits for a cluster to do what it should.
const Patience = 2 * time.Minute

const (
	callers = 4 // goroutines of each client
	pace    = time.Millisecond
)

// A Job takes one number.
type Job func(context.Context) (int64, error)

// A Client runs one job over and over on several goroutines.
type Client struct {
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	numbers []int64
	errs    []error
}

// A Load is clients that run at once.
type Load []*Client

// Start gives each job a client, which runs until Stop or the end of the test.
func Start(t testing.TB, jobs ...Job) (load Load) {
	for _, job := range jobs {
		stopped, stop := context.WithCancel(t.Context())
		c := &Client{stop: stop}
		for range callers {
			c.running.Go(func() { c.repeat(t.Context(), stopped, job) })
		}
		load = append(load, c)
	}
	t.Cleanup(load.Stop)
	return load
}

func (c *Client) repeat(ctx, stopped context.Context, job Job) {
	// The pace keeps callers from spinning on errors while their server is down.
	for range time.Tick(pace) {
		if stopped.Err() != nil {
			return
		}
		number, err := job(ctx)
		c.mu.Lock()
		if err != nil {
			c.errs = append(c.errs, err)
		} else {
			c.numbers = append(c.numbers, number)
		}
		c.mu.Unlock()
	}
}

func (c *Client) progress() (numbers, failures int, lastErr error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.errs) > 0 {
		lastErr = c.errs[len(c.errs)-1]
	}
	return len(c.numbers), len(c.errs), lastErr
}

// AwaitNumbers waits until each client has got n more numbers.
func (l Load) AwaitNumbers(t testing.TB, n int) {
	t.Helper()
	l.await(t, n, 0)
}

// AwaitFailure waits until one more call of each client has failed.
func (l Load) AwaitFailure(t testing.TB) {
	t.Helper()
	l.await(t, 0, 1)
}

func (l Load) await(t testing.TB, moreNumbers, moreFailures int) {
	t.Helper()
	numbersBefore, failuresBefore := make([]int, len(l)), make([]int, len(l))
	for i, c := range l {
		numbersBefore[i], failuresBefore[i], _ = c.progress()
	}
	deadline := time.Now().Add(Patience)
	for i, c := range l {
		for now := range time.Tick(10 * time.Millisecond) {
			numbers, failures, lastErr := c.progress()
			numbers, failures = numbers-numbersBefore[i], failures-failuresBefore[i]
			if numbers >= moreNumbers && failures >= moreFailures {
				break
			}
			require.True(t, now.Before(deadline), "client %d has %d of %d numbers and %d of %d failures; its last error: %v",
				i, numbers, moreNumbers, failures, moreFailures, lastErr)
		}
	}
}

// Stop lets the calls under way finish, and starts no more.
func (l Load) Stop() {
	for _, c := range l {
		c.stop()
	}
	for _, c := range l {
		c.running.Wait()
	}
}

// Numbers returns what the clients have got so far.
func (l Load) Numbers() (numbers []int64) {
	for _, c := range l {
		c.mu.Lock()
		numbers = append(numbers, c.numbers...)
		c.mu.Unlock()
	}
	return numbers
}

// Errors returns the errors of the calls that have failed so far.
func (l Load) Errors() (errs []error) {
	for _, c := range l {
		c.mu.Lock()
		errs = append(errs, c.errs...)
		c.mu.Unlock()
	}
	return errs
}

// Log prints each client's totals.
func (l Load) Log(t testing.TB, what string) {
	t.Helper()
	for i, c := range l {
		numbers, failures, lastErr := c.progress()
		t.Logf("%s, client %d: %d numbers, %d failed calls; last error: %v", what, i, numbers, failures, lastErr)
	}
}

// RequireNoError fails the test if any call has failed.
func (l Load) RequireNoError(t testing.TB) {
	t.Helper()
	if errs := l.Errors(); len(errs) > 0 {
		require.NoError(t, errs[0], "the first of %d failed calls", len(errs))
	}
}

// RequireNever fails the test if any call has failed with that kind of error.
func (l Load) RequireNever(t testing.TB, kind error) {
	t.Helper()
	for _, err := range l.Errors() {
		require.NotErrorIs(t, err, kind)
	}
}

// Repeats counts the numbers that equal an earlier one.
func Repeats(numbers []int64) int {
	return len(numbers) - len(slices.Compact(slices.Sorted(slices.Values(numbers))))
}
