// Package faults tests what the library does when a link, a lock, a row or the sequence table goes wrong.
package faults

import (
	"testing"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }
