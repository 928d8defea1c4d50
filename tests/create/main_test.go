// Package create tests each way to create a record through GORM, and each way to wire the plugin to it.
package create

import (
	"testing"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }
