// Package mysqld runs a throwaway MySQL or MariaDB server on a loopback port.
package mysqld

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-sql-driver/mysql"

	"github.com/seqplugin/seqplugin/tests/testkit/sandbox"
)

// Options configure a Server. The zero value is a fast server from Find.
type Options struct {
	// Binary is the path of mysqld or mariadbd. Empty means the result of Find.
	Binary string
	// Durable flushes each commit to disk. Without it, Kill loses recent commits.
	Durable bool
	// Flags are added to the server's command line, and override the defaults.
	Flags []string
}

// A Server is a running server whose user root has no password. It ends with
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
	box, err := sandbox.New(sandbox.Options{KillSignal: syscall.SIGKILL})
	if err != nil {
		return nil, err
	}
	s := &Server{binary: opts.Binary, sandbox: box}
	if err := s.firstStart(opts); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", s.binary, err), s.Stop())
	}
	return s, nil
}

func (s *Server) firstStart(opts Options) error {
	if err := s.initialise(); err != nil {
		return err
	}
	port, err := sandbox.FreePort()
	if err != nil {
		return err
	}
	flush := "0"
	if opts.Durable {
		flush = "1"
	}
	s.Addr = sandbox.Loopback(port)
	s.flags = slices.Concat(s.storageFlags(), []string{
		"--bind-address=127.0.0.1",
		"--port=" + strconv.Itoa(port),
		"--socket=" + s.sandbox.Path("sock"),
		"--pid-file=" + s.sandbox.Path("pid"),
		"--secure-file-priv=" + s.sandbox.Path("tmp"),
		"--loose-mysqlx=OFF",
		"--skip-log-bin",
		"--max-connections=500",
		"--character-set-server=utf8mb4",
		"--innodb-flush-log-at-trx-commit=" + flush,
	}, opts.Flags)
	if os.Geteuid() == 0 {
		s.flags = append(s.flags, "--user=root")
	}
	return s.Restart()
}

// storageFlags are the flags that initialising and running must agree on.
func (s *Server) storageFlags() []string {
	return []string{
		"--no-defaults", // must come first
		"--datadir=" + s.sandbox.Path("data"),
		"--tmpdir=" + s.sandbox.Path("tmp"), // a starting server deletes others' files in a shared one
	}
}

func (s *Server) initialise() error {
	if err := os.Mkdir(s.sandbox.Path("tmp"), 0o700); err != nil {
		return err
	}
	version, err := exec.Command(s.binary, "--no-defaults", "--version").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, version)
	}
	program, flags := s.binary, []string{"--initialize-insecure", "--innodb-flush-log-at-trx-commit=0"}
	if strings.Contains(string(version), "MariaDB") {
		if program, err = findInstallDB(s.binary); err != nil {
			return err
		}
		flags = []string{"--auth-root-authentication-method=normal", "--skip-test-db", "--force"}
	}
	return s.sandbox.Run(program, append(s.storageFlags(), flags...)...)
}

// DSN returns root's DSN for a database, or for none if the name is empty.
func (s *Server) DSN(database string) string {
	return "root@tcp(" + s.Addr + ")/" + database + "?parseTime=true"
}

// Kill ends the server as kill -9 does, and keeps its data.
func (s *Server) Kill() { s.sandbox.Kill() }

// Restart kills the server if it is running, starts it on the same data and
// port, and waits until it answers. The flags apply to this start only.
func (s *Server) Restart(flags ...string) error {
	config, err := mysql.ParseDSN(s.DSN(""))
	if err != nil {
		return err
	}
	config.Logger = &mysql.NopLogger{}
	probe, err := mysql.NewConnector(config)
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
