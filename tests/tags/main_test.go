// Package tags tests what a tag can say: formats, scopes, periods, dates and settings that a record supplies.
package tags

import (
	"testing"
	_ "time/tzdata" // the zones of these tests, on any machine

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }
