// Package engines tests what is special to an engine, a driver, a pooler or a connection setting.
package engines

import (
	"testing"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }
