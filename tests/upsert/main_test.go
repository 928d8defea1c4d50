// Package upsert tests upserts, with cached and with gapless numbers.
package upsert

import (
	"testing"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }
