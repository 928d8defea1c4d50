//go:build cluster

package vitess

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/provision"
	"github.com/seqplugin/seqplugin/tests/testkit/vitess"
)

// Each test gets an unsharded keyspace. One that needs what Vitess lacks skips itself, and says why.
func TestTheSuitePassesOnPlainKeyspaces(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	suite := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-timeout=30m", "..")
	suite.Env = append(os.Environ(), provision.DSNEnv+"="+cluster.DSN(vitess.Plain))
	suite.Stdout, suite.Stderr = os.Stdout, os.Stderr
	require.NoError(t, suite.Run())
}
