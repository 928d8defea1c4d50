//go:build cluster

package cluster

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync/atomic"
	"testing"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

const sequence = "orders"

func TestGalera(t *testing.T) {
	require.NoError(t, mysqldriver.SetLogger(&mysqldriver.NopLogger{}))
	nodes := startCluster(t)
	var version, galera string
	require.NoError(t, nodes[0].admin.QueryRow(`SELECT VERSION(), variable_value FROM information_schema.global_status
		WHERE variable_name = 'wsrep_provider_version'`).Scan(&version, &galera))
	t.Logf("three nodes of %s with Galera %s", version, galera)

	t.Run("conflicting claims are retried", func(t *testing.T) { testConflicts(t, nodes) })
	t.Run("a lagging node is not a regression", func(t *testing.T) { testLag(t, nodes) })
	t.Run("a node is killed and rejoins", func(t *testing.T) { testRejoin(t, nodes) })
}

func testConflicts(t *testing.T, nodes []node) {
	conflicts := func() (total int) {
		for _, n := range nodes {
			total += n.conflicts(t)
		}
		return total
	}
	before := conflicts()
	load := startLoad(t, newDatabase(t, nodes, 10), nodes)
	load.awaitProgress(t, 0, 1, 2)
	load.stopAndCheck(t)

	lost := conflicts() - before
	t.Logf("the nodes counted %d conflicts", lost)
	require.Positive(t, lost, "the claims never conflicted")
	for i, c := range load.clients {
		require.Empty(t, c.errs, "callers on node %d", i)
	}
}

func testRejoin(t *testing.T, nodes []node) {
	load := startLoad(t, newDatabase(t, nodes, 10), nodes)
	load.awaitProgress(t, 0, 1, 2)

	nodes[2].Kill()
	awaitSynced(t, nodes[:2])
	load.awaitProgress(t, 0, 1)

	require.NoError(t, nodes[2].Restart())
	awaitSynced(t, nodes)
	load.awaitProgress(t, 0, 1, 2)

	load.stopAndCheck(t)
	require.NotEmpty(t, load.clients[2].errs, "the killed node's callers noticed nothing")
}

func testLag(t *testing.T, nodes []node) {
	const lag = time.Second
	ctx := t.Context()
	d := newDatabase(t, nodes, 1)
	d.Exec("CREATE TABLE obstacle (id int PRIMARY KEY)")
	behind := open(t, d.DSNVia(nodes[1].Addr))

	var proxy balancer
	proxy.route(t, d.DSN())
	pool := sql.OpenDB(&proxy)
	defer pool.Close()
	pool.SetMaxIdleConns(0) // each claim goes where the balancer points then
	allocator := newAllocator(t, pool)

	// A node applies changes in order, so one that waits for a table lock holds up the rest.
	blocker, err := open(t, d.DSNVia(nodes[1].Addr, "wsrep_sync_wait=15")).Conn(ctx)
	require.NoError(t, err)
	defer blocker.Close()
	_, err = blocker.ExecContext(ctx, "LOCK TABLES obstacle WRITE")
	require.NoError(t, err)
	d.Exec("INSERT INTO obstacle VALUES (1)")

	var last, stale int64
	for range 3 {
		last, err = allocator.Next(ctx, sequence)
		require.NoError(t, err)
	}
	proxy.route(t, d.DSNVia(nodes[1].Addr))
	var next int64
	done := make(chan error, 1)
	go func() {
		var err error
		next, err = allocator.Next(ctx, sequence)
		done <- err
	}()

	time.Sleep(lag)
	require.NoError(t, behind.QueryRow("SELECT value FROM t_sequence").Scan(&stale))
	require.Less(t, stale, last, "the node did not lag")
	t.Logf("for %v the lagging node showed %d, after %d had been issued", lag, stale, last)
	_, err = blocker.ExecContext(ctx, "UNLOCK TABLES")
	require.NoError(t, err)
	require.NoError(t, <-done)
	require.Greater(t, next, last)

	_, err = behind.Exec("UPDATE t_sequence SET value = 0")
	require.NoError(t, err)
	_, err = allocator.Next(ctx, sequence)
	require.ErrorIs(t, err, seqplugin.ErrRegressed, "a real regression must still be reported")
}

// newDatabase returns a database on the first node, once every node has its sequence row.
func newDatabase(t *testing.T, nodes []node, step int) *testdb.Database {
	t.Helper()
	d := testdb.NewOn(t, nodes[0].DSN(""))
	db, err := gorm.Open(mysql.New(mysql.Config{Conn: d.SQL}))
	require.NoError(t, err)
	require.NoError(t, db.AutoMigrate(&seqplugin.Sequence{}))
	require.NoError(t, db.Create(&seqplugin.Sequence{Name: sequence, Step: step}).Error)
	for _, n := range nodes {
		var name string
		caughtUp := open(t, n.DSN("")+"&wsrep_sync_wait=1")
		require.NoError(t, caughtUp.QueryRow("SELECT name FROM "+d.Name+".t_sequence").Scan(&name))
	}
	return d
}

// newAllocator never wraps, so it watches for regressions, and claims as often as it can.
func newAllocator(t *testing.T, pool *sql.DB) *seqplugin.Allocator {
	t.Helper()
	allocator, err := seqplugin.NewAllocator(pool, seqplugin.WithoutCycle(), seqplugin.WithFixedStep())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, allocator.Close()) })
	return allocator
}

// A balancer sends new connections to one node or another, as a proxy does.
type balancer struct {
	target atomic.Pointer[driver.Connector]
}

func (b *balancer) route(t *testing.T, dsn string) {
	t.Helper()
	connector, err := mysqldriver.MySQLDriver{}.OpenConnector(dsn)
	require.NoError(t, err)
	b.target.Store(&connector)
}

func (b *balancer) Connect(ctx context.Context) (driver.Conn, error) {
	return (*b.target.Load()).Connect(ctx)
}

func (*balancer) Driver() driver.Driver { return mysqldriver.MySQLDriver{} }
