// Package vitess runs a throwaway Vitess on loopback: vtcombo, which is the
// router and all tablets in one process, in front of one MySQL server.
package vitess

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/go-sql-driver/mysql"

	"github.com/seqplugin/seqplugin/tests/testkit/mysqld"
	"github.com/seqplugin/seqplugin/tests/testkit/sandbox"
)

// BinaryEnv names the environment variable that holds the path of vtcombo.
const BinaryEnv = "SEQPLUGIN_VTCOMBO"

// The keyspaces that are always there. CREATE DATABASE adds an unsharded one, until a restart.
const (
	Plain   = "main"
	Other   = "other" // unsharded too
	Sharded = "app"   // in the shards -80 and 80-
)

// A count of -1 asks for none, where 0 would ask for the default.
const topology = `{"keyspaces": [
	{"name": "main",  "replicaCount": 1, "rdonlyCount": -1, "shards": [{"name": "0"}]},
	{"name": "other", "replicaCount": 1, "rdonlyCount": -1, "shards": [{"name": "0"}]},
	{"name": "app",   "replicaCount": 1, "rdonlyCount": -1, "shards": [{"name": "-80"}, {"name": "80-"}]}]}`

// A Cluster is a running Vitess with its default limits, which asks for no
// password. It ends with this process at the latest.
type Cluster struct {
	// Addr is the router's host and port, which stay the same across restarts.
	Addr string
	// MySQL is the server that holds every shard. Its commits are durable.
	MySQL *mysqld.Server

	binary  string
	flags   []string
	sandbox *sandbox.Sandbox
}

// Start runs the vtcombo in BinaryEnv on the server of mysqld.Find, which must be MySQL 8.
func Start() (*Cluster, error) {
	binary, err := sandbox.Find(BinaryEnv, "vtcombo")
	if err != nil {
		return nil, err
	}
	box, err := sandbox.New(sandbox.Options{KillSignal: syscall.SIGKILL, AvoidRoot: true})
	if err != nil {
		return nil, err
	}
	c := &Cluster{binary: binary, sandbox: box}
	if err := c.firstStart(); err != nil {
		return nil, errors.Join(fmt.Errorf("start Vitess: %w", err), c.Stop())
	}
	return c, nil
}

func (c *Cluster) firstStart() (err error) {
	socket, databases := c.sandbox.Path("mysql.sock"), c.sandbox.Path("databases.sql")
	err = os.WriteFile(databases, []byte("CREATE DATABASE IF NOT EXISTS vt_main_0;\nCREATE DATABASE IF NOT EXISTS vt_other_0;\n"+
		"CREATE DATABASE IF NOT EXISTS `vt_app_-80`;\nCREATE DATABASE IF NOT EXISTS `vt_app_80-`;\n"), 0o600)
	if err != nil {
		return err
	}
	c.MySQL, err = mysqld.Start(mysqld.Options{Durable: true, Flags: []string{"--socket=" + socket, "--init-file=" + databases}})
	if err != nil {
		return err
	}
	statusPort, err := sandbox.FreePort()
	if err != nil {
		return err
	}
	port, err := sandbox.FreePort()
	if err != nil {
		return err
	}
	c.Addr = sandbox.Loopback(port)
	c.flags = []string{
		"--bind-address=127.0.0.1", "--port=" + strconv.Itoa(statusPort),
		"--mysql-server-bind-address=127.0.0.1", "--mysql-server-port=" + strconv.Itoa(port), "--mysql-auth-server-impl=none",
		"--db-socket=" + socket, "--db-app-user=root", "--db-dba-user=root", "--db-allprivs-user=root",
		"--db-charset=utf8mb4", "--mycnf-server-id=1",
		"--json-topo=" + topology, "--tablet-types-to-wait=PRIMARY", "--tablet-refresh-interval=100ms",
		"--health-check-interval=1s", // how soon a tablet notices that MySQL is back
		"--dbddl-plugin=vttest", "--vschema-ddl-authorized-users=%", "--vschema-persistence-dir=" + c.sandbox.Path("vschema"),
		"--log-level=warn",
	}
	if err := c.Restart(); err != nil {
		return err
	}
	db, err := sql.Open("mysql", c.DSN(Sharded))
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Exec("ALTER VSCHEMA CREATE VINDEX xxhash USING xxhash") // the first one makes a keyspace sharded
	return err
}

// DSN returns the DSN of a keyspace, or of one shard such as "app:-80".
func (c *Cluster) DSN(keyspace string) string {
	return "root@tcp(" + c.Addr + ")/" + keyspace + "?parseTime=true"
}

// Kill ends the router and the tablets as kill -9 does. MySQL goes on.
func (c *Cluster) Kill() { c.sandbox.Kill() }

// Restart kills the router and the tablets if they are running, starts them,
// and waits until they answer.
func (c *Cluster) Restart() error {
	probe, err := mysql.MySQLDriver{}.OpenConnector(c.DSN(Plain))
	if err != nil {
		return err
	}
	return c.sandbox.Serve(probe, c.binary, c.flags...)
}

// Stop kills everything and deletes the data.
func (c *Cluster) Stop() (err error) {
	c.Kill()
	if c.MySQL != nil {
		err = c.MySQL.Stop()
	}
	return errors.Join(err, c.sandbox.Remove())
}
