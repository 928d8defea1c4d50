// Package allocator tests numbers taken by name: claims, blocks, wrapping, the sequence table, events and
// metrics.
package allocator

import (
	"testing"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestMain(m *testing.M) {
	apptest.Main(m,
		apptest.Job{Name: "draw", Goroutines: 16, Run: drawNumbers},
		apptest.Job{Name: "setup", Goroutines: 1, Run: setUpAndCreate},
	)
}
