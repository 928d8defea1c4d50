// Package vitess runs a throwaway Vitess on loopback: vtcombo, which is the
// router and all tablets in one process, in front of one MySQL server.
package vitess

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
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

// spareKeyspaces is how many empty keyspaces there are for testdb to lend.
const spareKeyspaces = 6

// layout returns vtcombo's topology, and the SQL that creates its databases.
func layout() (topology, script string) {
	var keyspaces []string
	add := func(keyspace string, databaseByShard map[string]string) {
		var shards []string
		for shard, database := range databaseByShard {
			shards = append(shards, fmt.Sprintf(`{"name": %q, "dbNameOverride": %q}`, shard, database))
			script += "CREATE DATABASE IF NOT EXISTS `" + database + "` CHARACTER SET utf8mb4;\n"
		}
		// A count of -1 asks for none, where 0 would ask for the default.
		keyspaces = append(keyspaces, fmt.Sprintf(`{"name": %q, "replicaCount": 1, "rdonlyCount": -1, "shards": [%s]}`,
			keyspace, strings.Join(shards, ", ")))
	}
	add(Plain, map[string]string{"0": "vt_main"})
	add(Other, map[string]string{"0": "vt_other"})
	add(Sharded, map[string]string{"-80": "vt_app_low", "80-": "vt_app_high"})
	// GORM's migrator sees a table only if the database is named as its keyspace.
	for i := range spareKeyspaces {
		name := fmt.Sprint("seqplugin_spare", i)
		add(name, map[string]string{"0": name})
	}
	return `{"keyspaces": [` + strings.Join(keyspaces, ", ") + "]}", script
}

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
	topology, script := layout()
	if err := os.WriteFile(databases, []byte(script), 0o600); err != nil {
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
// and waits until they answer. The flags last until the next restart.
func (c *Cluster) Restart(flags ...string) error {
	probe, err := mysql.MySQLDriver{}.OpenConnector(c.DSN(Plain))
	if err != nil {
		return err
	}
	return c.sandbox.Serve(probe, c.binary, slices.Concat(c.flags, flags)...)
}

// Stop kills everything and deletes the data.
func (c *Cluster) Stop() (err error) {
	c.Kill()
	if c.MySQL != nil {
		err = c.MySQL.Stop()
	}
	return errors.Join(err, c.sandbox.Remove())
}
