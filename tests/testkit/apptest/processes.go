package apptest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// A test binary started with these variables runs one job instead of the tests.
const (
	jobEnv    = "SEQPLUGIN_TEST_JOB"
	jobDSNEnv = "SEQPLUGIN_TEST_JOB_DSN"
)

// A Job is the work of a child process. The package's TestMain must pass it to Main.
type Job struct {
	Name       string
	Goroutines int
	// Run is the work of one goroutine. It returns numbers for the parent.
	Run func(db *gorm.DB, seq *seqplugin.Plugin, goroutine int) ([]int64, error)
}

// runJob waits for its standard input to close, so that all children start together.
func runJob(job Job) int {
	db, err := gorm.Open(testdb.Dialector(os.Getenv(jobDSNEnv)), &gorm.Config{Logger: logger.Discard})
	seq := seqplugin.New()
	if err == nil {
		err = db.Use(seq)
	}
	fmt.Print(" ")
	_, _ = os.Stdin.Read(make([]byte, 1))

	results, errs := make([][]int64, job.Goroutines), make([]error, job.Goroutines)
	var wg sync.WaitGroup
	for i := range results {
		wg.Go(func() { results[i], errs[i] = job.Run(db, seq, i) })
	}
	wg.Wait()
	for _, err := range append(errs, err, json.NewEncoder(os.Stdout).Encode(slices.Concat(results...))) {
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
	return 0 // without Close, like a process that dies
}

// InProcesses runs a job in n OS processes at once and returns all their numbers.
func InProcesses(t *testing.T, n int, name, dsn string) []int64 {
	t.Helper()
	results := make([][]int64, n)
	var ready sync.WaitGroup
	ready.Add(n)
	Together(t, n, func(i int) error {
		isReady := sync.OnceFunc(ready.Done)
		defer isReady()
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env = append(os.Environ(), jobEnv+"="+name, jobDSNEnv+"="+dsn, "GORACE=atexit_sleep_ms=0")
		var stderr bytes.Buffer
		cmd.Stderr = &stderr
		stdin, _ := cmd.StdinPipe()
		stdout, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			return err
		}
		_, _ = stdout.Read(make([]byte, 1))
		isReady()
		ready.Wait()
		_ = stdin.Close()
		decodeErr := json.NewDecoder(stdout).Decode(&results[i])
		if err := cmd.Wait(); err != nil {
			return fmt.Errorf("%w: %s", err, &stderr)
		}
		return decodeErr
	})
	return slices.Concat(results...)
}
