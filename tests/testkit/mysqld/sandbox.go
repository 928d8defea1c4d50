package mysqld

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// janitorScript remembers the last process group that it was told of. Its input
// ends when this process does, however that happens, and then it cleans up.
const janitorScript = `
while read -r line; do group=$line; done
if [ -n "$group" ]; then kill -s KILL -- "-$group"; sleep 1; fi
rm -rf "$1"`

// A sandbox is a temporary folder and one process at a time that works in it.
// Neither outlives this process, even after a panic or kill -9.
type sandbox struct {
	dir       string
	janitor   *exec.Cmd
	toJanitor io.WriteCloser
}

// A process is a program running in a sandbox, with its children.
type process struct {
	pid    int
	exited chan struct{}
	err    error // set before exited is closed
}

func newSandbox() (*sandbox, error) {
	dir, err := os.MkdirTemp("", "seqplugin-")
	if err != nil {
		return nil, err
	}
	janitor := detached("/bin/sh", "-c", janitorScript, "janitor", dir)
	toJanitor, err := janitor.StdinPipe()
	if err == nil {
		err = janitor.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return &sandbox{dir: dir, janitor: janitor, toJanitor: toJanitor}, nil
}

// detached gives the command its own process group, out of reach of Ctrl-C.
func detached(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func (s *sandbox) path(name string) string { return filepath.Join(s.dir, name) }

func (s *sandbox) start(name string, args ...string) (*process, error) {
	log, err := os.Create(s.path("log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := detached(name, args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{pid: cmd.Process.Pid, exited: make(chan struct{})}
	fmt.Fprintln(s.toJanitor, p.pid)
	go func() {
		p.err = cmd.Wait()
		fmt.Fprintln(s.toJanitor) // the id may now be given to a stranger
		close(p.exited)
	}()
	return p, nil
}

// explain adds the end of the last process's output to err.
func (s *sandbox) explain(err error) error {
	log, readErr := os.ReadFile(s.path("log"))
	return errors.Join(fmt.Errorf("%w; its log ends:\n%s", err, log[max(0, len(log)-4000):]), readErr)
}

func (s *sandbox) remove() error {
	return errors.Join(s.toJanitor.Close(), s.janitor.Wait())
}

func (p *process) kill() {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(-p.pid, syscall.SIGKILL) // fails only if it has just exited
		<-p.exited
	}
}
