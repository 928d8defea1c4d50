// Package apptest is the harness of the tests that use the library as an app does.
//
// An [App] is one process of a program: GORM, the plugin and a clock, on a database that
// belongs to the test. Most tests start with [OnEachEngine] or [OnServer]. The App's
// methods make a call and fail the test on an error.
//
// The packages of a run share one server, and run at the same time. So a test changes
// no global setting, and counts or kills only the connections to its own database.
package apptest

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// Main is a package's TestMain. It runs the tests, checks that they leave no goroutine, and
// exits. In a process that InProcesses started, it runs one of the jobs instead.
func Main(m *testing.M, jobs ...Job) {
	if name := os.Getenv(jobEnv); name != "" {
		os.Exit(runNamedJob(name, jobs))
	}
	seedPropertyTests()
	code := testdb.Main(m)
	// GORM's cache of prepared statements never stops its goroutine.
	leak := goleak.Find(goleak.IgnoreAnyFunction("gorm.io/gorm/internal/lru.NewLRU[...].func1"))
	if code == 0 && leak != nil {
		fmt.Fprintln(os.Stderr, leak)
		code = 1
	}
	os.Exit(code)
}

func runNamedJob(name string, jobs []Job) (exitCode int) {
	for _, job := range jobs {
		if job.Name == name {
			return runJob(job)
		}
	}
	fmt.Fprintf(os.Stderr, "apptest: pass the job %q to Main\n", name)
	return 1
}

// seedPropertyTests fixes the seed in a package that uses rapid. Pass -rapid.seed to try others.
func seedPropertyTests() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if flag.Lookup(name) == nil {
			continue
		}
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}
