package tests

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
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

// job is the work of one goroutine in a child process. It returns numbers for the parent.
type job struct {
	goroutines int
	run        func(db *gorm.DB, seq *seqplugin.Plugin, goroutine int) ([]int64, error)
}

var jobs = map[string]job{
	"draw":    {16, drawNumbers},
	"setup":   {1, setUpAndCreate},
	"members": {2, createMembers},

	"invoices":        {8, writeInvoices(oneTenant)},
	"invoice batches": {8, writeInvoices(tenantsInOppositeOrders)},
}

// runJob waits for its standard input to close, so that all children start together.
func runJob(name string) int {
	db, err := gorm.Open(testdb.Dialector(os.Getenv(jobDSNEnv)), &gorm.Config{Logger: logger.Discard})
	seq := seqplugin.New()
	if err == nil {
		err = db.Use(seq)
	}
	fmt.Print(" ")
	_, _ = os.Stdin.Read(make([]byte, 1))

	results, errs := make([][]int64, jobs[name].goroutines), make([]error, jobs[name].goroutines)
	var wg sync.WaitGroup
	for i := range results {
		wg.Go(func() { results[i], errs[i] = jobs[name].run(db, seq, i) })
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

// inProcesses runs a job in n OS processes at once and returns all their numbers.
func inProcesses(t *testing.T, n int, name, dsn string) []int64 {
	t.Helper()
	results := make([][]int64, n)
	var ready sync.WaitGroup
	ready.Add(n)
	together(t, n, func(i int) error {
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

func drawNumbers(_ *gorm.DB, seq *seqplugin.Plugin, goroutine int) (numbers []int64, err error) {
	for range 200 {
		batch := make([]int64, 1)
		if goroutine%4 == 0 {
			batch, err = seq.NextN(context.Background(), "shared", 13)
		} else {
			batch[0], err = seq.Next(context.Background(), "shared")
		}
		if err != nil {
			return nil, err
		}
		if len(numbers) > 0 && batch[0] <= numbers[len(numbers)-1] {
			return nil, fmt.Errorf("%d came after %d", batch[0], numbers[len(numbers)-1])
		}
		numbers = append(numbers, batch...)
	}
	return numbers, nil
}

func setUpAndCreate(db *gorm.DB, seq *seqplugin.Plugin, _ int) ([]int64, error) {
	if err := seq.Setup(context.Background(), &Order{}); err != nil {
		return nil, err
	}
	var order Order
	err := db.Create(&order).Error
	return []int64{order.ID}, err
}

func TestProcessesDrawFromOneRowWithoutDuplicates(t *testing.T) {
	// A narrow range keeps claims small, so the processes meet often.
	for _, step := range []int{1, 7} {
		t.Run(fmt.Sprint("step ", step), func(t *testing.T) {
			a := serverApp(t).define(seqplugin.Sequence{Name: "shared", Max: 99_999, Step: step})
			numbers := inProcesses(t, 4, "draw", a.server.DSN())
			require.Len(t, numbers, 4*200*(4*13+12))
			requireDistinct(t, numbers)
			require.LessOrEqual(t, slices.Max(numbers), a.row("shared").Value)
			if step == 1 {
				require.EqualValues(t, len(numbers), a.row("shared").Value, "step 1 wastes nothing")
			}
		})
	}
}

func TestTwentyProcessesSetUpAtOnce(t *testing.T) {
	server := testdb.New(t)
	a := appOn(t, server)
	require.NoError(t, a.db.AutoMigrate(&Order{}))
	ids := inProcesses(t, 20, "setup", server.DSN())
	require.Len(t, ids, 20)
	requireDistinct(t, ids)
	require.EqualValues(t, 1, a.count(&seqplugin.Sequence{}))
}

func TestClaimIsCommittedDespiteAutocommitOffInTheDSN(t *testing.T) {
	testdb.Only(t, testdb.MySQL, "no other server can turn autocommit off")
	a := serverApp(t).define(seqplugin.Sequence{Name: "shared"})
	numbers := inProcesses(t, 1, "draw", a.server.DSN("autocommit=0"))
	require.Greater(t, a.next("shared"), slices.Max(numbers))
}
