//go:build torture

package torture

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/mysqld"
)

const ownerEnv = "SEQPLUGIN_TEST_OWNER"

// ownServer starts a server, prints its address and never stops it.
func ownServer() {
	server, err := mysqld.Start(mysqld.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(server.Addr)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestServerAndFilesEndWithAKilledOwner(t *testing.T) {
	tmp, err := os.MkdirTemp("", "owner") //nolint:usetesting // t.TempDir is too long for a socket's path
	require.NoError(t, err)
	defer os.RemoveAll(tmp)

	owner := exec.Command(os.Args[0])
	owner.Env, owner.Stderr = append(os.Environ(), ownerEnv+"=1", "TMPDIR="+tmp), os.Stderr
	input, err := owner.StdinPipe()
	require.NoError(t, err)
	defer input.Close()
	output, err := owner.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, owner.Start())
	addr, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)

	listening := func() bool {
		conn, err := net.Dial("tcp", strings.TrimSpace(addr))
		return err == nil && conn.Close() == nil
	}
	hasFiles := func() bool {
		entries, err := os.ReadDir(tmp)
		return err != nil || len(entries) > 0
	}
	require.True(t, listening() && hasFiles())

	require.NoError(t, owner.Process.Kill())
	require.Error(t, owner.Wait())
	require.Eventually(t, func() bool { return !listening() && !hasFiles() }, time.Minute, 20*time.Millisecond)
}
