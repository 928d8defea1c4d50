//go:build cluster

package failover

import (
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/provision"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
)

const (
	database = "app"
	sequence = "orders"
)

type mode bool

const (
	synchronous  mode = true
	asynchronous mode = false
)

// replication is what an operator does to a pair, in one engine's words.
type replication interface {
	// awaitReplica waits until the replica has applied all that the primary has committed.
	awaitReplica(t *testing.T)
	// cutReplica stops the replica from receiving anything more.
	cutReplica(t *testing.T)
	// promote has the replica apply what it has received, and take writes.
	promote(t *testing.T)
	// withNewReplica starts an asynchronous replica of the server that was promoted.
	withNewReplica(t *testing.T) (replication, server)
	// dump copies a server's database. The function that it returns puts the copy back while the server runs.
	dump(t *testing.T, from server) (restore func())
}

// A server is one half of a pair.
type server struct {
	process
	addr  string
	admin *sql.DB
}

type process interface {
	DSN(database string) string
	Kill()
	Restart(flags ...string) error
	Stop() error
}

func newServer(t *testing.T, p process, addr string) server {
	t.Helper()
	t.Cleanup(func() { require.NoError(t, p.Stop()) })
	admin, err := provision.Open(p.DSN(""))
	require.NoError(t, err)
	t.Cleanup(func() { admin.Close() })
	admin.SetMaxIdleConns(0) // they would not survive a restart
	return server{process: p, addr: addr, admin: admin}
}

func (s server) exec(t *testing.T, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := s.admin.Exec(statement)
		require.NoError(t, err, statement)
	}
}

func (s server) text(t *testing.T, query string) (text string) {
	t.Helper()
	require.NoError(t, s.admin.QueryRow(query).Scan(&text), query)
	return text
}

// await waits until a query selects true.
func (s server) await(t *testing.T, query string, args ...any) {
	t.Helper()
	require.Eventually(t, func() (holds bool) {
		return s.admin.QueryRow(query, args...).Scan(&holds) == nil && holds
	}, traffic.Patience, 20*time.Millisecond, query)
}

// direct returns an operator's program, which does not go through the apps' address.
func (s server) direct(t *testing.T) *traffic.App {
	return traffic.Open(t, testdb.Dialector(s.DSN(database)))
}

// A pair is a primary and its replica, and the one address that apps know.
type pair struct {
	replication
	primary, replica server
	address          *relay.Relay
}

type starter func(*testing.T, mode) *pair

func onEachEngine(t *testing.T, test func(*testing.T, starter)) {
	t.Run("mysql", func(t *testing.T) { test(t, startMySQL) })
	t.Run("postgres", func(t *testing.T) { test(t, startPostgres) })
}

// newPair returns once both servers have the tables and rows.
func newPair(t *testing.T, r replication, primary, replica server) *pair {
	t.Helper()
	t.Log(primary.text(t, "SELECT VERSION()"))
	primary.exec(t, "CREATE DATABASE "+database)
	app := primary.direct(t)
	require.NoError(t, app.DB.AutoMigrate(&traffic.Invoice{}))
	require.NoError(t, app.Seq.Setup(t.Context(), &traffic.Invoice{}))
	require.NoError(t, app.Seq.Define(t.Context(), seqplugin.Sequence{Name: sequence, Step: 10}))
	r.awaitReplica(t)
	return &pair{replication: r, primary: primary, replica: replica, address: relay.Start(t, primary.addr)}
}

// dsn returns the DSN of the pair's address.
func (p *pair) dsn() string {
	return strings.Replace(p.primary.DSN(database), p.primary.addr, p.address.Addr(), 1)
}

// app never wraps, so it watches for regressions, and claims as often as it can.
func (p *pair) app(t *testing.T, opts ...seqplugin.Option) *traffic.App {
	return appAt(t, p.dsn(), opts...)
}

func appAt(t *testing.T, dsn string, opts ...seqplugin.Option) *traffic.App {
	return traffic.Open(t, testdb.Dialector(dsn),
		append(opts, seqplugin.WithoutCycle(), seqplugin.WithFixedStep(), seqplugin.WithTimeout(2*time.Second))...)
}

// failOver kills the primary, promotes the replica, and moves the address to it.
func (p *pair) failOver(t *testing.T) {
	t.Helper()
	p.primary.Kill()
	p.promote(t)
	p.address.Retarget(p.replica.addr)
}

// addReplica makes a pair again after a failover, of the promoted server and a new replica.
func (p *pair) addReplica(t *testing.T) {
	t.Helper()
	p.primary = p.replica
	p.replication, p.replica = p.withNewReplica(t)
	p.awaitReplica(t)
}
