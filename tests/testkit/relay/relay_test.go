package relay_test

import (
	"context"
	"database/sql"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

const increment = "UPDATE tally SET n = n + 1"

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

// relayed returns a relay, a pool through it, and a direct reader of the tally.
func relayed(t *testing.T) (*relay.Relay, *sql.DB, func() int64) {
	t.Helper()
	t.Cleanup(func() {
		goleak.VerifyNone(t, goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait")) // the shared server
	})
	d := testdb.New(t)
	d.Exec("CREATE TABLE tally AS SELECT 0 AS n")
	r := relay.Start(t, d.Addr)
	db, err := sql.Open("mysql", d.DSNVia(r.Addr()))
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	require.NoError(t, db.Ping())
	return r, db, func() int64 { return d.Int("SELECT n FROM tally") }
}

func incrementWithin(db *sql.DB, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	_, err := db.ExecContext(ctx, increment)
	return err
}

func TestLostReplyFailsTheClientAfterTheCommit(t *testing.T) {
	r, db, tally := relayed(t)
	r.LoseReplies(1, "UPDATE")
	require.NoError(t, db.Ping())
	require.Equal(t, 1, r.RepliesToLose())

	require.Error(t, incrementWithin(db, time.Minute))
	require.EqualValues(t, 1, tally())
	require.NoError(t, incrementWithin(db, time.Minute))
	require.Equal(t, 2, r.Requests(increment))
	require.Equal(t, 2, r.Accepted())
	require.Equal(t, 1, r.Open())
}

func TestCutRefusesUntilRestored(t *testing.T) {
	r, db, tally := relayed(t)
	r.Cut()
	require.Zero(t, r.Open())
	require.Error(t, incrementWithin(db, time.Minute))
	r.Restore()
	require.NoError(t, incrementWithin(db, time.Minute))
	require.EqualValues(t, 1, tally())
}

func TestStallSwallowsRequestsUntilRestored(t *testing.T) {
	r, db, tally := relayed(t)
	r.Stall()
	require.ErrorIs(t, incrementWithin(db, 200*time.Millisecond), context.DeadlineExceeded)
	r.Restore()
	require.NoError(t, incrementWithin(db, time.Minute))
	require.EqualValues(t, 1, tally())
}

func TestDelayHoldsEachRequest(t *testing.T) {
	r, db, _ := relayed(t)
	r.SetDelay(100 * time.Millisecond)
	start := time.Now()
	require.NoError(t, incrementWithin(db, time.Minute))
	require.GreaterOrEqual(t, time.Since(start), 100*time.Millisecond)
}
