package postgres

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqplugin/seqplugin/tests/testkit/sandbox"
)

// BouncerEnv names the environment variable that holds the path of PgBouncer.
const BouncerEnv = "SEQPLUGIN_PGBOUNCER"

// A Bouncer is a running PgBouncer in transaction mode. Its clients need no
// password, and must not prepare named statements.
type Bouncer struct {
	// Addr is the host and port for clients.
	Addr string

	sandbox *sandbox.Sandbox
}

// StartBouncer puts PgBouncer in front of the database that a DSN names. Its
// clients share that many connections to the server.
func StartBouncer(dsn string, connections int) (*Bouncer, error) {
	binary, err := sandbox.Find(BouncerEnv, "pgbouncer", "/usr/sbin/pgbouncer", cached("pgbouncer/bin/pgbouncer"))
	if err != nil {
		return nil, err
	}
	box, err := sandbox.New(sandbox.Options{KillSignal: syscall.SIGKILL, AvoidRoot: true})
	if err != nil {
		return nil, err
	}
	b := &Bouncer{sandbox: box}
	if err := b.start(binary, dsn, connections); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", binary, err), b.Stop())
	}
	return b, nil
}

func (b *Bouncer) start(binary, dsn string, connections int) error {
	server, err := pgconn.ParseConfig(dsn)
	if err != nil {
		return err
	}
	port, err := sandbox.FreePort()
	if err != nil {
		return err
	}
	b.Addr = sandbox.Loopback(port)
	target := fmt.Sprintf("host=%s port=%d user=%s", server.Host, server.Port, server.User)
	if server.Password != "" {
		target += " password='" + strings.ReplaceAll(server.Password, "'", "''") + "'"
	}
	config := fmt.Appendf(nil, `[databases]
%s = %s

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = %d
max_client_conn = 500
`, server.Database, target, port, connections)
	file := b.sandbox.Path("pgbouncer.ini")
	if err := os.WriteFile(file, config, 0o644); err != nil { // the folder is private
		return err
	}
	probe, err := connector("postgres://any@" + b.Addr + "/" + server.Database + "?sslmode=disable")
	if err != nil {
		return err
	}
	return b.sandbox.Serve(probe, binary, file)
}

// Stop kills PgBouncer.
func (b *Bouncer) Stop() error { return b.sandbox.Remove() }
