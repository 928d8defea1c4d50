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
var lacking = []struct{ test, need string }{
	{"TestAnOrdinaryDuplicateMovesNothing", "an error text that leaves out the statement's values"},
	{"TestChainedTransactionsLeaveNoClaimUncommitted", "completion_type"},
	{"TestDeadlockAtTheInsertErasesNoNumberOfARival", "a process list that shows statements as they were sent"},
	{"TestEveryCallWorksUnderUnusualSettings/auto_increment_increment=3", "that setting"},
	{"TestEveryCallWorksUnderUnusualSettings/sql_select_limit=1", "a UNION's own LIMIT to override that setting"},
	{"TestFirstUseBehindItsOwnLockAsksForSetup", "LOCK TABLES"},
	{"TestGaplessCountsInOneTableWhateverTheSessionSelects", "a copy of a table from another keyspace"},
	{"TestGaplessLeavesTheSessionAsItWas", "a LAST_INSERT_ID that ignores the key which an INSERT gives"},
	{"TestGaplessWritersWaitTheirTurnForLongerThanAClaim", "more than 20 transactions"},
	{"TestIdleScopesReleaseTheirMemory", "to make 100,000 claims quickly"},
	{"TestLockedCountersInDemandHoldUpNoOther", "more than 20 transactions"},
	{"TestNumberAgreesWithATimeThatTheConnectionCutsOrRounds/.*sql_mode.*", "the same sql_mode in the router as in the server"},
	{"TestOnePresetAddsNoPlaceholdersToAnUpsert", "to Find more than 10,000 records"},
	{"TestOneUpsertLeavesTheLastInsertIDOfTheAppsTransaction", "DO to set LAST_INSERT_ID"},
	{"TestPertableLeavesTheDatabaseOutOfTheName", "two keyspaces in a transaction, which the suite's mode forbids"},
	{"TestRoundTripsOfCallsInATransaction", "NextGapless not to ask for the transaction mode"},
	{"TestRowThatWentBackIsReadAgainWithTheClustersCommitsApplied", "a node that can lag"},
	{"TestScanOfALargeGroupReadsEachRecordOnlyAFewTimes", "a session's own count of reads"},
	{"TestServerClockBeforeTheEpochIsWarnedOf", "a session that sets its clock"},
	{"TestServerEndsTheTransactionOfAHostThatFellSilent", "a wait_timeout for one session"},
	{"TestTenProcessesAdoptAtOnceWithNoSequenceTable", "more than 20 transactions"},
	{"TestWaitForALockedTableEndsOnTheServer", "LOCK TABLES"},
}

// Each test gets an unsharded keyspace of its own.
func TestTheSuitePassesOnPlainKeyspaces(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	var skip []string
	for _, l := range lacking {
		t.Logf("%s is not run, as it needs %s", l.test, l.need)
		skip = append(skip, "^"+strings.ReplaceAll(l.test, "/", "$/^")+"$")
	}
	// One folder at a time, since each takes all the spare keyspaces for its own.
	args := []string{"test", "-p=1", "-count=1", "-timeout=45m", "-v", "-skip=" + strings.Join(skip, "|"), "-run=" + *suiteRun}
	suite := exec.CommandContext(t.Context(), "go", append(args, topics(t)...)...)
	dsn := cluster.DSN(vitess.Plain) + "&transaction_mode=%27single%27" // for NextGapless
	suite.Env = append(os.Environ(), provision.DSNEnv+"="+dsn, "SEQPLUGIN_NO_SQLITE=1")
	suite.Stdout, suite.Stderr = os.Stdout, os.Stderr
	require.NoError(t, suite.Run())
}

// topics returns the packages that make up the suite: those whose tests use its harness, with no build tag.
func topics(t *testing.T) []string {
	const harness = "github.com/seqplugin/seqplugin/tests/testkit/apptest"
	const format = `{{range .TestImports}}{{if eq . "` + harness + `"}}{{$.ImportPath}}{{end}}{{end}}`
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-f", format, "../...").Output()
	require.NoError(t, err)
	packages := strings.Fields(string(listed))
	require.NotEmpty(t, packages)
	return packages
}
