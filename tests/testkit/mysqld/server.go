// Package mysqld runs a throwaway MySQL or MariaDB server on a loopback port.
package mysqld

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

const startTimeout = 2 * time.Minute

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
	sandbox *sandbox
	process *process
}

// Start initialises a server in a temporary folder and waits until it answers.
func Start(opts Options) (*Server, error) {
	if opts.Binary == "" {
		var err error
		if opts.Binary, err = Find(); err != nil {
			return nil, err
		}
	}
	box, err := newSandbox()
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
	port, err := FreePort()
	if err != nil {
		return err
	}
	flush := "0"
	if opts.Durable {
		flush = "1"
	}
	s.Addr = loopback(port)
	s.flags = slices.Concat(s.storageFlags(), []string{
		"--bind-address=127.0.0.1",
		"--port=" + strconv.Itoa(port),
		"--socket=" + s.sandbox.path("sock"),
		"--pid-file=" + s.sandbox.path("pid"),
		"--secure-file-priv=" + s.sandbox.path("tmp"),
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
		"--datadir=" + s.sandbox.path("data"),
		"--tmpdir=" + s.sandbox.path("tmp"), // a starting server deletes others' files in a shared one
	}
}

func (s *Server) initialise() error {
	if err := os.Mkdir(s.sandbox.path("tmp"), 0o700); err != nil {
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
	p, err := s.sandbox.start(program, append(s.storageFlags(), flags...)...)
	if err != nil {
		return err
	}
	if <-p.exited; p.err != nil {
		return s.sandbox.explain(fmt.Errorf("%s: %w", filepath.Base(program), p.err))
	}
	return nil
}

// DSN returns root's DSN for a database, or for none if the name is empty.
func (s *Server) DSN(database string) string {
	return "root@tcp(" + s.Addr + ")/" + database + "?parseTime=true"
}

// Kill ends the server as kill -9 does, and keeps its data.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.kill()
	}
}

// Restart kills the server if it is running, starts it on the same data and
// port, and waits until it answers. The flags apply to this start only.
func (s *Server) Restart(flags ...string) error {
	s.Kill()
	var err error
	if s.process, err = s.sandbox.start(s.binary, slices.Concat(s.flags, flags)...); err != nil {
		return err
	}
	if err := s.awaitReady(); err != nil {
		return s.sandbox.explain(err)
	}
	return nil
}

func (s *Server) awaitReady() error {
	cfg, err := mysql.ParseDSN(s.DSN(""))
	if err != nil {
		return err
	}
	cfg.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		if err = db.PingContext(ctx); err == nil {
			return nil
		}
		select {
		case <-s.process.exited:
			return errors.Join(errors.New("the server exited"), s.process.err)
		case <-ctx.Done():
			return fmt.Errorf("no answer within %v: %w", startTimeout, err)
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// Stop kills the server and deletes its data.
func (s *Server) Stop() error {
	s.Kill()
	return s.sandbox.remove()
}
