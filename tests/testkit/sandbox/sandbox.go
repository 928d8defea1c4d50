// Package sandbox runs a server in a temporary folder. Neither outlives this
// process, even after a panic or kill -9.
package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// janitorScript remembers the last process group that it was told of. Its input
// ends when this process does, however that happens, and then it cleans up.
const janitorScript = `
while read -r line; do group=$line; done
if [ -n "$group" ]; then kill -s "$2" -- "-$group"; sleep 1; fi
rm -rf "$1"`

const nobody = 65534

// Options configure a Sandbox.
type Options struct {
	// KillSignal is the signal that ends the program and its children at once.
	KillSignal syscall.Signal
	// AvoidRoot runs the program as the user nobody if this process is root's.
	AvoidRoot bool
}

// A Sandbox is a temporary folder and one program at a time that works in it.
type Sandbox struct {
	dir        string
	killSignal syscall.Signal
	user       *syscall.Credential // nil for this process's own
	janitor    *exec.Cmd
	toJanitor  io.WriteCloser
	running    *process // nil before the first program
}

type process struct {
	pid    int
	exited chan struct{}
	err    error // set before exited is closed
}

// New makes an empty sandbox.
func New(opts Options) (*Sandbox, error) {
	dir, err := os.MkdirTemp("", "seqplugin-")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{dir: dir, killSignal: opts.KillSignal}
	s.janitor = detached("/bin/sh", "-c", janitorScript, "janitor", dir, strconv.Itoa(int(opts.KillSignal)))
	if opts.AvoidRoot && os.Geteuid() == 0 {
		s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		err = os.Chown(dir, nobody, nobody)
	}
	if err == nil {
		s.toJanitor, err = s.janitor.StdinPipe()
	}
	if err == nil {
		err = s.janitor.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return s, nil
}

// detached gives the command its own process group, out of reach of Ctrl-C.
func detached(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// Path returns the path of a file in the sandbox.
func (s *Sandbox) Path(name string) string { return filepath.Join(s.dir, name) }

// Run runs a program to its end.
func (s *Sandbox) Run(program string, args ...string) error {
	if err := s.start(program, args); err != nil {
		return err
	}
	if <-s.running.exited; s.running.err != nil {
		return s.explain(fmt.Errorf("%s: %w", filepath.Base(program), s.running.err))
	}
	return nil
}

func (s *Sandbox) start(program string, args []string) error {
	s.Kill()
	program, err := filepath.Abs(program)
	if err != nil {
		return err
	}
	log, err := os.Create(s.Path("log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := detached(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Credential = s.dir, log, log, s.user
	if err := cmd.Start(); err != nil {
		return err
	}
	p := &process{pid: cmd.Process.Pid, exited: make(chan struct{})}
	s.running = p
	fmt.Fprintln(s.toJanitor, p.pid)
	go func() {
		p.err = cmd.Wait()
		fmt.Fprintln(s.toJanitor) // the id may now be given to a stranger
		close(p.exited)
	}()
	return nil
}

// explain adds the end of the last program's output to err.
func (s *Sandbox) explain(err error) error {
	log, readErr := os.ReadFile(s.Path("log"))
	return errors.Join(fmt.Errorf("%w; its log ends:\n%s", err, log[max(0, len(log)-4000):]), readErr)
}

// Kill ends the program, if one is running, and waits until it is gone.
func (s *Sandbox) Kill() {
	if s.running == nil {
		return
	}
	select {
	case <-s.running.exited:
	default:
		_ = syscall.Kill(-s.running.pid, s.killSignal) // fails only if it has just exited
		<-s.running.exited
	}
}

// Copy kills the program, and replaces one folder of the sandbox with a copy of another.
func (s *Sandbox) Copy(from, to string) error {
	s.Kill()
	if err := os.RemoveAll(s.Path(to)); err != nil {
		return err
	}
	return s.Run("/bin/cp", "-Rp", from, to)
}

// Remove kills the program and deletes the folder.
func (s *Sandbox) Remove() error {
	s.Kill()
	return errors.Join(s.toJanitor.Close(), s.janitor.Wait())
}
