//go:build torture

package torture

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const jobEnv = "SEQPLUGIN_TORTURE_JOB"

// A process is the run's handle on one worker.
type process struct {
	id     int
	cmd    *exec.Cmd
	input  io.WriteCloser
	exited chan struct{}

	mu  sync.Mutex
	log workerLog
}

// A workerLog is what a worker has reported so far.
type workerLog struct {
	tallies   map[string]tally     // by kind of work
	causes    map[string]int       // how often each error came
	succeeded map[string]time.Time // the start of each kind of work's latest good draw
	lastErr   map[string]string    // of each kind of work
	claims    int
	claimed   map[string]time.Time // each sequence's latest claim
	idle      bool
	closed    *closing
}

// spawn runs this test binary as a worker, which stops when this process does.
func spawn(t *testing.T, j job, checker *Checker) *process {
	t.Helper()
	encoded, err := json.Marshal(j)
	require.NoError(t, err)
	p := &process{id: j.ID, cmd: exec.Command(os.Args[0]), exited: make(chan struct{})}
	p.log = workerLog{
		tallies: map[string]tally{}, causes: map[string]int{}, lastErr: map[string]string{},
		succeeded: map[string]time.Time{}, claimed: map[string]time.Time{},
	}
	p.cmd.Env = append(os.Environ(), jobEnv+"="+string(encoded), "GORACE=halt_on_error=1")
	p.cmd.Stderr = os.Stderr
	p.input, err = p.cmd.StdinPipe()
	require.NoError(t, err)
	output, err := p.cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.cmd.Start())
	t.Cleanup(p.kill)
	go func() {
		defer close(p.exited)
		p.read(output, checker)
		_ = p.cmd.Wait() // callers look at cmd.ProcessState
	}()
	return p
}

// read stops at the end of the output, which kill -9 may leave half-written.
func (p *process) read(output io.Reader, checker *Checker) {
	for decoder := json.NewDecoder(output); ; {
		var m message
		if decoder.Decode(&m) != nil {
			return
		}
		if draw := cmp.Or(m.Draw, m.Part); draw != nil {
			checker.Draw(*draw)
		}
		p.mu.Lock()
		p.log.record(m)
		p.mu.Unlock()
	}
}

func (l *workerLog) record(m message) {
	switch {
	case m.Draw != nil:
		t := l.tallies[m.Draw.Work]
		t.draws++
		t.records += len(m.Draw.Records)
		if m.Draw.Err == "" {
			l.succeeded[m.Draw.Work] = m.Draw.Start
		} else {
			t.failed++
			l.lastErr[m.Draw.Work] = m.Draw.Err
			l.causes[causeOf(m.Draw.Err)]++
		}
		l.tallies[m.Draw.Work] = t
	case m.Idle:
		l.idle = true
	case m.Closed != nil:
		l.closed = m.Closed
	case m.Claimed != "":
		l.claims++
		l.claimed[m.Claimed] = time.Now()
	}
}

// reports tells whether the worker's log comes to meet a condition in time.
func (p *process) reports(condition func(*workerLog) bool) bool {
	return eventually(func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return condition(&p.log)
	})
}

// stalestWork describes the kind of work whose last success is the oldest.
func (p *process) stalestWork() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	stalest := slices.MinFunc(works, func(a, b work) int { return p.log.succeeded[a.name].Compare(p.log.succeeded[b.name]) })
	return fmt.Sprintf("its stalest work is %s, whose last error was %q", stalest.name, p.log.lastErr[stalest.name])
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has exited
	<-p.exited
}

// eventually tells whether a condition comes to hold within patience.
func eventually(condition func() bool) bool {
	deadline := time.Now().Add(patience)
	for now := range time.Tick(10 * time.Millisecond) {
		if condition() || now.After(deadline) {
			break
		}
	}
	return condition()
}
