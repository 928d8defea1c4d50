package faults

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestOwnPoolCommitsWhateverTheDSNSays(t *testing.T) {
	testdb.Only(t, testdb.MySQL, "no other server can turn autocommit off")
	first := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Step: 1})
	for i, param := range []string{"autocommit=0", "AUTOCOMMIT=off", "@@session.autocommit=0"} {
		require.EqualValues(t, i+1, apptest.Via(t, first.Server, first.Server.DSN(param)).Next("s"))
		require.EqualValues(t, i+1, first.Row("s").Value)
	}
}

func TestBorrowedPoolWithoutAutocommitGivesNoNumber(t *testing.T) {
	testdb.Only(t, testdb.MySQL, "no other server can turn autocommit off")
	server := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Step: 1}).Server
	a := apptest.On(t, server, seqplugin.WithClaimPool(server.Open("autocommit=0")))
	apptest.RequireError(t, a.NextErr("s"), nil, `"s"`, "autocommit")
	apptest.RequireError(t, a.Seq.Advance(t.Context(), "s", 5), nil, "autocommit")
	apptest.RequireError(t, a.Seq.Define(t.Context(), seqplugin.Sequence{Name: "new"}), nil, "autocommit")

	pool := server.Open()
	pool.SetMaxOpenConns(1)
	a = apptest.On(t, server, seqplugin.WithClaimPool(pool))
	require.EqualValues(t, 1, a.Next("s"))
	_, err := pool.Exec("SET autocommit = 0")
	require.NoError(t, err)
	apptest.RequireError(t, a.NextErr("s"), nil, "autocommit")
	require.EqualValues(t, 2, a.Next("s"), "on a new connection")
	require.EqualValues(t, 2, a.Row("s").Value)
}

func TestChainedTransactionsLeaveNoClaimUncommitted(t *testing.T) {
	server := testdb.NewOnly(t, testdb.MySQL, "no other server has completion_type")
	a := apptest.Via(t, server, server.DSN("completion_type=1")).Define(seqplugin.Sequence{Name: "s"})
	a.Next("s")
	require.EqualValues(t, 1000, a.Row("s").Value)

	borrowed := server.Open("completion_type=1")
	tx, err := borrowed.Begin()
	require.NoError(t, err)
	require.NoError(t, tx.Commit())
	apptest.RequireError(t, apptest.On(t, server, seqplugin.WithClaimPool(borrowed)).NextErr("s"), nil, `"s"`, "completion_type=0")
}
