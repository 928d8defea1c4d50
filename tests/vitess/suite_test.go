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

// lacking names the tests of the suite that need what Vitess does not have. One
// that creates a trigger or a user skips itself.
var lacking = map[string][]string{
	"the speed for 100,000 claims":                          {"TestIdleScopesReleaseTheirMemory"},
	"completion_type":                                       {"TestChainedTransactionsLeaveNoClaimUncommitted"},
	"more than 20 transactions":                             {"TestLockedCountersInDemandHoldUpNoOther"},
	"a node that can lag":                                   {"TestRowThatWentBackIsReadAgainWithTheClustersCommitsApplied"},
	"the process list to show statements as they were sent": {"TestDeadlockAtTheInsertErasesNoNumberOfARival"},
	"a copy of a table from another keyspace":               {"TestGaplessCountsInOneTableWhateverTheSessionSelects"},
	"LAST_INSERT_ID to ignore a key that the INSERT gives":  {"TestGaplessLeavesTheSessionAsItWas"},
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
	dsn := cluster.DSN(vitess.Plain) + "&transaction_mode=%27single%27" // for NextGapless
	suite.Env = append(os.Environ(), provision.DSNEnv+"="+dsn, "SEQPLUGIN_NO_SQLITE=1")
	suite.Stdout, suite.Stderr = os.Stdout, os.Stderr
	require.NoError(t, suite.Run())
}
