//go:build cluster

package vitess

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/provision"
	"github.com/seqplugin/seqplugin/tests/testkit/vitess"
)

var suiteRun = flag.String("suite", "", "run only the tests of the suite that match this `pattern`")

// lacking names the tests of the suite that need what Vitess does not have.
var lacking = map[string][]string{
	"speed for 100,000 claims": {"TestIdleScopesReleaseTheirMemory"},
}

// Each test gets an unsharded keyspace of its own.
func TestTheSuitePassesOnPlainKeyspaces(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	var skip []string
	for what, tests := range lacking {
		t.Logf("not run, as they need %s: %s", what, strings.Join(tests, ", "))
		for _, test := range tests {
			skip = append(skip, "^"+strings.ReplaceAll(test, "/", "$/^")+"$")
		}
	}
	suite := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-timeout=45m", "-v", "-skip="+strings.Join(skip, "|"), "-run="+*suiteRun, "..")
	suite.Env = append(os.Environ(), provision.DSNEnv+"="+cluster.DSN(vitess.Plain), "SEQPLUGIN_NO_SQLITE=1")
	suite.Stdout, suite.Stderr = os.Stdout, os.Stderr
	require.NoError(t, suite.Run())
}
