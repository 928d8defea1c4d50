// Package testdb gives each test its own database on a real server.
//
// A package that uses it runs its tests through Main:
//
//	func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }
package testdb

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/seqplugin/seqplugin/tests/testkit/provision"
)

const advice = "Run `make test`, which installs a server, or set " + provision.DSNEnv + "."

var (
	inMain  bool
	started *provision.Server // nil until a test needs it
	skipped atomic.Int64

	startServer = sync.OnceValue(func() (err error) {
		started, err = provision.Get(false)
		return err
	})
)

// Main runs the tests, stops the server if one was started, reports the tests
// that were skipped for lack of one, and returns the exit code.
func Main(m *testing.M) int {
	inMain = true
	code := m.Run()
	if n := skipped.Load(); n > 0 {
		announce(fmt.Sprintf("%s: SKIPPED %d tests that need a server. %s\n", filepath.Base(os.Args[0]), n, advice))
	}
	if started != nil {
		if err := started.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "testdb: stop the server:", err)
			return 1
		}
	}
	return code
}

// announce also writes to the terminal, because `go test ./...` hides the
// output of a package that passes.
func announce(notice string) {
	fmt.Fprint(os.Stderr, notice)
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil && !testing.Verbose() {
		defer terminal.Close()
		fmt.Fprint(terminal, notice)
	}
}

// SkipWithoutServer skips a test that could not get a server, and counts it for
// Main's report. When the environment variable CI is set it fails the test.
func SkipWithoutServer(t testing.TB, reason error) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%v. CI is set, so this test may not be skipped.", reason)
	}
	skipped.Add(1)
	t.Skipf("%v. %s", reason, advice)
}

func serverDSN(t testing.TB) string {
	t.Helper()
	if !inMain {
		t.Fatal("testdb: call testdb.Main from this package's TestMain")
	}
	err := startServer()
	if errors.Is(err, provision.ErrNoServer) {
		SkipWithoutServer(t, err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return started.DSN
}
