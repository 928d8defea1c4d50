// Package postgres runs a throwaway PostgreSQL server, or PgBouncer, on a
// loopback port. Both refuse to run as root, so root runs them as the user nobody.
package postgres

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/seqplugin/seqplugin/tests/testkit/sandbox"
)

// BinaryEnv names the environment variable that holds the path of the server to run.
const BinaryEnv = "SEQPLUGIN_POSTGRES"

// Find returns the path of a server binary: the one in BinaryEnv, else one on
// PATH, else one that scripts/install put in the cache.
func Find() (string, error) {
	return sandbox.Find(BinaryEnv, "postgres", cached("postgres-18/bin/postgres"), cached("postgres-15/bin/postgres"))
}

// cached follows scripts/install, which keeps root's copy where the user nobody can read it.
func cached(file string) string {
	if os.Geteuid() == 0 {
		return filepath.Join("/var/cache/seqplugin", file)
	}
	return sandbox.Cached(file)
}

// Options configure a Server. The zero value is a fast server from Find.
type Options struct {
	// Binary is the path of postgres, with initdb beside it. Empty means the result of Find.
	Binary string
	// Durable flushes each commit to disk. Without it a commit still outlives Kill.
	Durable bool
	// Flags, such as "--synchronous_commit=off", override the defaults.
	Flags []string
}

// A Server is a running server whose user postgres has no password. It ends with
// this process at the latest. Kill, Restart and Stop must not run concurrently.
type Server struct {
	// Addr is the host and port, which stay the same across restarts.
	Addr string

	binary  string
	flags   []string
	sandbox *sandbox.Sandbox
}

// Start initialises a server in a temporary folder and waits until it answers.
func Start(opts Options) (*Server, error) {
	if opts.Binary == "" {
		var err error
		if opts.Binary, err = Find(); err != nil {
			return nil, err
		}
	}
	return start(opts, "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C")
}

// StartReplica copies the server, and starts the copy as a standby that streams from it.
func (s *Server) StartReplica(opts Options) (*Server, error) {
	opts.Binary = s.binary
	return start(opts, "pg_basebackup", "--dbname="+s.DSN("postgres"), "--write-recovery-conf", "--checkpoint=fast")
}

// start runs a server on the data that a program beside its binary writes.
func start(opts Options, program string, args ...string) (*Server, error) {
	// SIGKILL would miss the server's children, which leave its process group.
	box, err := sandbox.New(sandbox.Options{KillSignal: syscall.SIGQUIT, AvoidRoot: true})
	if err != nil {
		return nil, err
	}
	s := &Server{binary: opts.Binary, sandbox: box}
	if err := s.firstStart(opts, program, args); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", s.binary, err), s.Stop())
	}
	return s, nil
}

func (s *Server) firstStart(opts Options, program string, args []string) error {
	data := s.sandbox.Path("data")
	if err := s.sandbox.Run(filepath.Join(filepath.Dir(s.binary), program), append(args, "-D", data, "--no-sync")...); err != nil {
		return err
	}
	port, err := sandbox.FreePort()
	if err != nil {
		return err
	}
	s.Addr = sandbox.Loopback(port)
	s.flags = slices.Concat([]string{
		"-D", data,
		"--listen_addresses=127.0.0.1",
		"--port=" + strconv.Itoa(port),
		"--unix_socket_directories=",
		"--max_connections=500",
		"--dynamic_shared_memory_type=mmap", // leaves nothing outside the sandbox
		"--timezone=UTC",
		"--fsync=" + strconv.FormatBool(opts.Durable),
	}, opts.Flags)
	return s.Restart()
}

// DSN returns the superuser's DSN for a database, or for "postgres" if the name is empty.
func (s *Server) DSN(database string) string {
	return "postgres://postgres@" + s.Addr + "/" + database + "?sslmode=disable"
}

// Kill crashes the server, and keeps its data: every process exits at once and
// writes nothing more, and the next start recovers from the log.
func (s *Server) Kill() { s.sandbox.Kill() }

// Restart kills the server if it is running, starts it on the same data and
// port, and waits until it answers. The flags apply to this start only.
func (s *Server) Restart(flags ...string) error {
	probe, err := connector(s.DSN("postgres"))
	if err != nil {
		return err
	}
	return s.sandbox.Serve(probe, s.binary, slices.Concat(s.flags, flags)...)
}

// SaveData kills the server, and keeps a copy of its data in place of any earlier one.
func (s *Server) SaveData() error { return s.sandbox.Copy("data", "saved") }

// RestoreData kills the server, and replaces its data with the copy.
func (s *Server) RestoreData() error { return s.sandbox.Copy("saved", "data") }

// Stop kills the server and deletes its data.
func (s *Server) Stop() error { return s.sandbox.Remove() }

func connector(dsn string) (driver.Connector, error) {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	return stdlib.GetConnector(*config), nil
}
