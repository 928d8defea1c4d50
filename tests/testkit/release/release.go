// Package release runs the last release of the library as a real process, so that a
// test can show that it and this tree work side by side on one database.
//
// The program is built from the clone's own history, once for each machine.
package release

import (
	"cmp"
	"errors"
	"io"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
)

// Commit is the last release.
const Commit = "e84af75"

// Config describes the app that the process runs.
type Config struct {
	// DSN is that of a MySQL or PostgreSQL database, or of an SQLite file.
	DSN string
	// Table holds the app's records, and must have the columns of Record. Empty means "records".
	Table string
	// IDTag and NoTag are the seq tags of Record's fields, if they have any.
	IDTag, NoTag string
	// FixedStep keeps blocks from growing, so that the process claims often.
	FixedStep bool
}

// Record is the app's one model.
type Record struct {
	ID       int64 `gorm:"primaryKey;autoIncrement:false"`
	TenantID int64
	No       string `gorm:"size:64"`
}

// A Process is an app on the last release. Its methods make the plugin's calls of the
// same names, and are safe for concurrent use. Their errors carry only their text.
type Process struct{ client *rpc.Client }

// Start returns a process that is killed when the test ends. Where the clone lacks
// the commit it skips the test, or fails it if the variable CI is set.
func Start(t testing.TB, config Config) *Process {
	t.Helper()
	path, err := program()
	if errors.Is(err, errNoCommit) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	require.NoError(t, err)

	cmd := exec.Command(path)
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		require.NoError(t, cmd.Process.Kill())
		require.ErrorContains(t, cmd.Wait(), "killed", "the process ended by itself")
	})

	p := &Process{client: jsonrpc.NewClient(pipes{output, input})}
	config.Table = cmp.Or(config.Table, "records")
	require.NoError(t, p.client.Call("App.Open", config, nil))
	return p
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

// NextN takes n numbers from a sequence.
func (p *Process) NextN(name string, n int) (numbers []int64, err error) {
	err = p.client.Call("App.NextN", map[string]any{"Name": name, "Count": n}, &numbers)
	return numbers, err
}

// Create stores a record, and returns it with its numbers.
func (p *Process) Create(record Record) (created Record, err error) {
	err = p.client.Call("App.Create", record, &created)
	return created, err
}

// Setup creates the sequence table and the rows of Record's tags, but not Record's table.
func (p *Process) Setup() error { return p.client.Call("App.Setup", struct{}{}, nil) }

// Sync moves the counters of Record's tags past the stored records.
func (p *Process) Sync() error { return p.client.Call("App.Sync", struct{}{}, nil) }

// Audit reports on the counters of Record's tags.
func (p *Process) Audit() (reports []seqplugin.Report, err error) {
	err = p.client.Call("App.Audit", struct{}{}, &reports)
	return reports, err
}

// List returns the rows of the sequence table.
func (p *Process) List() (rows []seqplugin.Sequence, err error) {
	err = p.client.Call("App.List", struct{}{}, &rows)
	return rows, err
}
