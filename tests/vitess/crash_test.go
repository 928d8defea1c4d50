//go:build cluster

package vitess

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/provision"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
	"github.com/seqplugin/seqplugin/tests/testkit/vitess"
)

const workerEnv = "SEQPLUGIN_VITESS_WORKER"

func TestNoNumberRepeatsUnderKill9(t *testing.T) {
	opts := []seqplugin.Option{seqplugin.WithoutCycle(), seqplugin.WithFixedStep()}
	first, second := shardedOrders(t, opts...), appOn(t, vitess.Sharded, opts...)
	require.NoError(t, first.DB.Exec("UPDATE "+sequenceTable+" SET step = 10").Error) // many claims for a kill to hit
	createOrder := func(ctx context.Context) (int64, error) {
		order := Order{TenantID: 1}
		err := second.DB.WithContext(ctx).Create(&order).Error
		return order.ID, err
	}
	load := traffic.Start(t, first.Next("order_id"), second.Next("order_id"), createOrder)
	var ofKilledApps []int64

	for range 2 {
		ofKilledApps = append(ofKilledApps, drawAndKill(t, 2000)...)

		cluster.Kill()
		load.AwaitFailure(t)
		require.NoError(t, cluster.Restart())
		load.AwaitNumbers(t, 200)

		cluster.MySQL.Kill()
		load.AwaitFailure(t)
		require.NoError(t, cluster.MySQL.Restart())
		load.AwaitNumbers(t, 200)
	}
	load.Stop()

	all := append(load.Numbers(), ofKilledApps...)
	load.Log(t, "keys")
	t.Logf("%d numbers in all", len(all))
	require.Zero(t, traffic.Repeats(all))
	load.RequireNever(t, seqplugin.ErrRegressed)
	load.RequireNever(t, seqplugin.ErrNotFound)
	load.RequireNever(t, &mysqldriver.MySQLError{Number: 1062})
}

// drawAndKill runs an app as a process, and kills it once it has printed n numbers.
func drawAndKill(t *testing.T, n int) (numbers []int64) {
	t.Helper()
	worker := exec.CommandContext(t.Context(), os.Args[0])
	worker.Env, worker.Stderr = append(os.Environ(), workerEnv+"="+cluster.DSN(vitess.Plain)), os.Stderr
	output, err := worker.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, worker.Start())
	for lines := bufio.NewScanner(output); lines.Scan(); {
		number, err := strconv.ParseInt(lines.Text(), 10, 64)
		require.NoError(t, err)
		if numbers = append(numbers, number); len(numbers) == n {
			require.NoError(t, worker.Process.Kill())
		}
	}
	require.ErrorContains(t, worker.Wait(), "killed")
	return numbers
}

// work prints numbers until it is killed, or nobody reads them.
func work(dsn string) error {
	pool, err := provision.Open(dsn)
	if err != nil {
		return err
	}
	allocator, err := seqplugin.NewAllocator(pool, seqplugin.WithoutCycle(), seqplugin.WithFixedStep())
	for err == nil {
		var number int64
		if number, err = allocator.Next(context.Background(), "order_id"); err == nil {
			_, err = fmt.Println(number)
		}
	}
	return err
}
