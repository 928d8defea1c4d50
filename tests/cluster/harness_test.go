//go:build cluster

package cluster

import (
	"database/sql"
	"testing"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/mysqld"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
)

const sequence = "orders"

// A cluster is three running nodes, and what differs between the systems.
type cluster struct {
	nodes []node
	// caughtUp is the DSN parameter with which a session sees every earlier commit.
	caughtUp string
	// awaitMembers waits until these nodes, and no others, form a working cluster.
	awaitMembers func(*testing.T, []node)
	// rejoin starts a node that was killed, and has it ask to be let in.
	rejoin func(*testing.T, node)
	// conflicts counts a node's own transactions that lost to another node's.
	conflicts func(*testing.T, node) int
}

// A node is one member of a cluster, with a pool for inspecting it.
type node struct {
	*mysqld.Server
	admin *sql.DB
}

func startNode(t *testing.T, binary string, flags ...string) node {
	t.Helper()
	require.NoError(t, mysqldriver.SetLogger(&mysqldriver.NopLogger{}))
	server, err := mysqld.Start(mysqld.Options{Binary: binary, Flags: flags})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	admin, err := sql.Open("mysql", server.DSN(""))
	require.NoError(t, err)
	t.Cleanup(func() { admin.Close() })
	admin.SetMaxIdleConns(0) // they would not survive a restart
	return node{Server: server, admin: admin}
}

func (c cluster) allConflicts(t *testing.T) (total int) {
	for _, n := range c.nodes {
		total += c.conflicts(t, n)
	}
	return total
}

// newDatabase returns a database on the first node, once every node has its tables and rows.
func (c cluster) newDatabase(t *testing.T, step int) *testdb.Database {
	t.Helper()
	d := testdb.NewOn(t, c.nodes[0].DSN(""))
	app := traffic.Open(t, d.Dialector())
	require.NoError(t, app.DB.AutoMigrate(&traffic.Invoice{}))
	require.NoError(t, app.Seq.Setup(t.Context(), &traffic.Invoice{}))
	require.NoError(t, app.Seq.Define(t.Context(), seqplugin.Sequence{Name: sequence, Step: step}))
	c.awaitEveryNode(t, d)
	return d
}

// awaitEveryNode waits until each node has applied what was committed so far.
func (c cluster) awaitEveryNode(t *testing.T, d *testdb.Database) {
	t.Helper()
	for _, n := range c.nodes {
		var name string
		caughtUp := d.OpenDSN(n.DSN("") + "&" + c.caughtUp)
		caughtUp.SetMaxIdleConns(0) // the node may be killed
		require.NoError(t, caughtUp.QueryRow("SELECT name FROM "+d.Name+".t_sequence WHERE name = ?", sequence).Scan(&name))
	}
}

// apps returns an app on each node. They never wrap, so they watch for
// regressions, and they claim as often as they can.
func (c cluster) apps(t *testing.T, d *testdb.Database, opts ...seqplugin.Option) (apps []*traffic.App) {
	opts = append(opts, seqplugin.WithoutCycle(), seqplugin.WithFixedStep())
	for _, n := range c.nodes {
		apps = append(apps, traffic.Open(t, testdb.Dialector(d.DSNVia(n.Addr)), opts...))
	}
	return apps
}

// inspector returns an app that sees what all nodes have committed.
func (c cluster) inspector(t *testing.T, d *testdb.Database) *traffic.App {
	return traffic.Open(t, d.Dialector(c.caughtUp))
}

// holdBack makes a node apply nothing more until release is called. A node
// applies changes in order, so one that waits for a table lock holds up the rest.
func (c cluster) holdBack(t *testing.T, d *testdb.Database, n node) (release func()) {
	t.Helper()
	d.Exec("CREATE TABLE obstacle (id int PRIMARY KEY)")
	_, err := d.OpenDSN(d.DSNVia(n.Addr, c.caughtUp)).Exec("SELECT * FROM obstacle")
	require.NoError(t, err)
	blocker, err := d.OpenDSN(d.DSNVia(n.Addr)).Conn(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { blocker.Close() })
	_, err = blocker.ExecContext(t.Context(), "LOCK TABLES obstacle WRITE")
	require.NoError(t, err)
	d.Exec("INSERT INTO obstacle VALUES (1)")
	return func() {
		_, err := blocker.ExecContext(t.Context(), "UNLOCK TABLES")
		require.NoError(t, err)
	}
}
