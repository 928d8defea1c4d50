//go:build cluster

package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
)

const (
	numbersPerStage  = 3000 // for each node, which is 300 claims
	invoicesPerStage = 30
	runAgain         = "run the whole transaction again"
)

func runScenarios(t *testing.T, c cluster) {
	t.Run("conflicting claims are retried", c.testConflicts)
	t.Run("derived rows are created on all nodes at once", c.testDerivedRows)
	t.Run("batches claim from many scopes on all nodes at once", c.testScopedBatches)
	t.Run("a lagging node is not a regression", c.testLag)
	t.Run("a gapless conflict says to run the transaction again", c.testGaplessConflicts)
	t.Run("the app's own transactions stay gapless", c.testGaplessTransactions)
	t.Run("floored claims conflict, and survive a row that went back", c.testTimeFloor)
	t.Run("a node is killed and rejoins", c.testRejoin)
}

func (c cluster) testConflicts(t *testing.T) {
	apps := c.apps(t, c.newDatabase(t, 10))
	before := c.allConflicts(t)

	load := traffic.Start(t, apps[0].Next(sequence), apps[1].Next(sequence), apps[2].Next(sequence))
	load.AwaitNumbers(t, numbersPerStage)
	load.Stop()

	conflicts := c.allConflicts(t) - before
	t.Logf("%d numbers, and the nodes counted %d conflicts", len(load.Numbers()), conflicts)
	require.Positive(t, conflicts, "the claims never conflicted")
	load.RequireNoError(t)
	require.Zero(t, traffic.Repeats(load.Numbers()))
}

func (c cluster) testDerivedRows(t *testing.T) {
	apps := c.apps(t, c.newDatabase(t, 10))
	for tenant := range 20 {
		row := seqplugin.RowName(sequence, strconv.Itoa(tenant), "")
		load := traffic.Start(t, apps[0].Next(row), apps[1].Next(row), apps[2].Next(row))
		load.AwaitNumbers(t, 1)
		load.Stop()
		load.RequireNoError(t)
		require.Zero(t, traffic.Repeats(load.Numbers()))
	}
}

func (c cluster) testScopedBatches(t *testing.T) {
	type Pallet struct {
		ID     int64 `gorm:"primaryKey;autoIncrement:false" seq:"invoice_id"`
		Depot  int
		Serial int64 `seq:"orders,scope=Depot"`
	}
	// The batches are few, since a node that lags loses every conflict for as long as the others go on.
	const depots, batches = 6, 15
	d := c.newDatabase(t, 1)
	require.NoError(t, c.inspector(t, d).DB.AutoMigrate(&Pallet{}))
	c.awaitEveryNode(t, d)
	apps := c.apps(t, d, seqplugin.WithTimeout(traffic.Patience))
	before := c.allConflicts(t)

	apptest.Together(t, len(apps), func(node int) error {
		for range batches {
			var pallets []Pallet
			for _, i := range rand.Perm(depots) {
				pallets = append(pallets, Pallet{Depot: 1 + i})
			}
			if err := apps[node].DB.Create(pallets).Error; err != nil {
				return err
			}
		}
		return nil
	})

	require.Greater(t, c.allConflicts(t), before, "the claims never conflicted")
	var distinct int
	require.NoError(t, c.inspector(t, d).DB.Raw("SELECT COUNT(DISTINCT depot, serial) FROM pallets").Scan(&distinct).Error)
	require.Equal(t, len(apps)*batches*depots, distinct)
}

func (c cluster) testLag(t *testing.T) {
	const lag = time.Second
	ctx := t.Context()
	d := c.newDatabase(t, 1)
	behind := d.OpenDSN(d.DSNVia(c.nodes[1].Addr))
	proxy := relay.Start(t, d.Addr)
	pool := d.OpenDSN(d.DSNVia(proxy.Addr()))
	pool.SetMaxIdleConns(0) // each claim goes where the proxy points then
	allocator, err := seqplugin.NewAllocator(pool, seqplugin.WithoutCycle(), seqplugin.WithFixedStep())
	require.NoError(t, err)
	defer allocator.Close()

	release := c.holdBack(t, d, c.nodes[1])
	var last, next, stale int64
	for range 3 {
		last, err = allocator.Next(ctx, sequence)
		require.NoError(t, err)
	}
	proxy.Retarget(c.nodes[1].Addr)
	done := make(chan error, 1)
	go func() {
		var err error
		next, err = allocator.Next(ctx, sequence)
		done <- err
	}()

	time.Sleep(lag)
	require.NoError(t, behind.QueryRow("SELECT value FROM t_sequence WHERE name = ?", sequence).Scan(&stale))
	release()
	require.Less(t, stale, last, "the node did not lag")
	require.NoError(t, <-done)
	require.Greater(t, next, last)

	_, err = behind.Exec("UPDATE t_sequence SET value = 0")
	require.NoError(t, err)
	_, err = allocator.Next(ctx, sequence)
	require.ErrorIs(t, err, seqplugin.ErrRegressed, "a real regression must still be reported")
	next, err = allocator.Next(ctx, sequence)
	require.NoError(t, err)
	require.Greater(t, next, last)
	c.awaitEveryNode(t, d) // A node that drops the database before it has applied these writes leaves its group.
}

func (c cluster) testGaplessConflicts(t *testing.T) {
	d := c.newDatabase(t, 10)
	var conflicts atomic.Int64
	var jobs []traffic.Job
	for _, app := range c.apps(t, d) {
		jobs = append(jobs, func(ctx context.Context) (int64, error) {
			var invoice traffic.Invoice // the same record in each attempt
			for {
				err := app.DB.WithContext(ctx).Create(&invoice).Error
				if err == nil {
					return invoice.Number()
				}
				if !strings.Contains(err.Error(), runAgain) {
					return 0, err
				}
				conflicts.Add(1)
			}
		})
	}
	load := traffic.Start(t, jobs...)
	load.AwaitNumbers(t, invoicesPerStage)
	load.Stop()

	t.Logf("%d invoices, after %d conflicts", len(load.Numbers()), conflicts.Load())
	load.RequireNoError(t)
	require.Positive(t, conflicts.Load(), "the transactions never conflicted")
	c.inspector(t, d).RequireInvoices(t, load.Numbers())
	require.EqualValues(t, len(load.Numbers()), d.Int("SELECT COUNT(*) FROM invoices"), "a failed call stored its invoice")
}

// The app's own COMMIT does not pass through the plugin, so its error is the server's.
func (c cluster) testGaplessTransactions(t *testing.T) {
	d := c.newDatabase(t, 10)
	var jobs []traffic.Job
	for _, app := range c.apps(t, d) {
		jobs = append(jobs, func(ctx context.Context) (int64, error) {
			var invoice traffic.Invoice
			if err := app.DB.WithContext(ctx).Transaction(func(tx *gorm.DB) error { return tx.Create(&invoice).Error }); err != nil {
				return 0, err
			}
			return invoice.Number()
		})
	}
	load := traffic.Start(t, jobs...)
	load.AwaitNumbers(t, invoicesPerStage)
	load.Stop()

	load.Log(t, "invoices")
	require.NotEmpty(t, load.Errors(), "the transactions never conflicted")
	for _, err := range load.Errors() {
		require.True(t, isConflict(err), "not a conflict: %v", err)
	}
	c.inspector(t, d).RequireInvoices(t, load.Numbers())
	require.EqualValues(t, len(load.Numbers()), d.Int("SELECT COUNT(*) FROM invoices"), "a failed call stored its invoice")
}

// isConflict is the test that docs/gorm.md gives to apps.
func isConflict(err error) bool {
	var server *mysqldriver.MySQLError
	return errors.As(err, &server) && (server.Number == 1213 || server.Number == 3101 ||
		server.Number == 1180 && strings.Contains(server.Message, "149"))
}

func (c cluster) testRejoin(t *testing.T) {
	d := c.newDatabase(t, 10)
	apps := c.apps(t, d)
	numbers := traffic.Start(t, apps[0].Next(sequence), apps[1].Next(sequence), apps[2].Next(sequence))
	invoices := traffic.Start(t, apps[0].CreateInvoice, apps[1].CreateInvoice, apps[2].CreateInvoice)
	awaitProgress := func(nodes int) {
		t.Helper()
		numbers[:nodes].AwaitNumbers(t, numbersPerStage)
		invoices[:nodes].AwaitNumbers(t, invoicesPerStage)
	}
	awaitProgress(3)

	c.nodes[2].Kill()
	c.awaitMembers(t, c.nodes[:2])
	awaitProgress(2)

	c.rejoin(t, c.nodes[2])
	c.awaitMembers(t, c.nodes)
	awaitProgress(3)

	numbers.Stop()
	invoices.Stop()
	numbers.Log(t, "numbers")
	invoices.Log(t, "invoices")
	require.NotEmpty(t, numbers[2:].Errors(), "the killed node's callers noticed nothing")
	require.Zero(t, traffic.Repeats(numbers.Numbers()))
	numbers.RequireNever(t, seqplugin.ErrRegressed)
	for _, err := range numbers.Errors() {
		require.False(t, isConflict(err) && !errors.Is(err, context.DeadlineExceeded), "a caller saw a conflict: %v", err)
	}
	c.inspector(t, d).RequireInvoices(t, invoices.Numbers())
}
