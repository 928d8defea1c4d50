//go:build cluster

package cluster

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

const (
	callersPerNode = 4
	progress       = 5000 // numbers, which is 500 claims
)

// A load draws from one sequence on all nodes at once.
type load struct {
	clients []*client // one per node
	stop    func()
}

// A client is one allocator and what its callers got.
type client struct {
	mu      sync.Mutex
	numbers []int64
	errs    []error
}

func startLoad(t *testing.T, d *testdb.Database, nodes []node) *load {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	l := &load{stop: func() {
		cancel()
		callers.Wait()
	}}
	for _, n := range nodes {
		c, allocator := &client{}, newAllocator(t, open(t, d.DSNVia(n.Addr)))
		l.clients = append(l.clients, c)
		for range callersPerNode {
			callers.Go(func() { c.draw(ctx, allocator) })
		}
	}
	t.Cleanup(l.stop)
	return l
}

func (c *client) draw(ctx context.Context, allocator *seqplugin.Allocator) {
	// The pace keeps callers from spinning on errors while their node is down.
	for range time.Tick(time.Millisecond) {
		n, err := allocator.Next(ctx, sequence)
		if ctx.Err() != nil {
			return
		}
		c.mu.Lock()
		if err != nil {
			c.errs = append(c.errs, err)
		} else {
			c.numbers = append(c.numbers, n)
		}
		c.mu.Unlock()
	}
}

func (c *client) drawn() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.numbers)
}

// awaitProgress waits until each of the nodes has served many more claims.
func (l *load) awaitProgress(t *testing.T, nodes ...int) {
	t.Helper()
	for _, i := range nodes {
		goal := l.clients[i].drawn() + progress
		require.Eventually(t, func() bool { return l.clients[i].drawn() >= goal },
			patience, 10*time.Millisecond, "node %d serves no numbers", i)
	}
}

// stopAndCheck fails the test on a duplicate or a report of a regression.
func (l *load) stopAndCheck(t *testing.T) {
	t.Helper()
	l.stop()
	var all []int64
	for i, c := range l.clients {
		t.Logf("node %d: %d numbers, %d failed calls", i, len(c.numbers), len(c.errs))
		if len(c.errs) > 0 {
			t.Logf("node %d first failed with: %v", i, c.errs[0])
		}
		all = append(all, c.numbers...)
		for _, err := range c.errs {
			require.NotErrorIs(t, err, seqplugin.ErrRegressed)
		}
	}
	slices.Sort(all)
	for i := 1; i < len(all); i++ {
		require.NotEqual(t, all[i-1], all[i], "issued twice")
	}
}
