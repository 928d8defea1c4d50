package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

const allDistinct = "2000 orders: 2000 distinct IDs, 2000 distinct numbers"

func TestExampleOnAServer(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), testdb.New(t).DSN(), &out))
	require.Regexp(t, `rolled back +ID 3 .*\ncreated +ID 4 `, out.String())
	require.Contains(t, out.String(), allDistinct)
	require.Regexp(t, `claims for example_order_id: \d\n`, out.String())
}

func TestExampleWithoutAServer(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), "", &out))
	require.Contains(t, out.String(), "blocks need a server (make demo)")
	require.Contains(t, out.String(), allDistinct)
}
