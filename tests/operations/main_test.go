// Package operations tests the calls that read stored records and counters: Sync, Audit and Peek.
package operations

import (
	"testing"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }
