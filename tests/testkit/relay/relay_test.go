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
	db := d.OpenDSN(d.DSNVia(r.Addr()))
	require.NoError(t, db.Ping())
	return r, db, func() int64 { return d.Int("SELECT n FROM tally") }
}

func incrementWithin(db *sql.DB, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	conn, err := db.Conn(ctx) // on the pool, pgx runs a statement again if its reply is lost
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.ExecContext(ctx, increment)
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
	require.Contains(t, []int{2, 3}, r.Accepted(), "pgx opens one more, to cancel the statement")
	require.Eventually(t, func() bool { return r.Open() == 1 }, time.Minute, time.Millisecond)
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

func TestCommitIsFoundInAnyCaseAndOnlyAsAWord(t *testing.T) {
	r, db, tally := relayed(t)
	r.LoseReplies(1, "COMMIT")
	tx, err := db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	require.NoError(t, err)
	_, err = tx.Exec(increment + " /* synchronous_commit */")
	require.NoError(t, err)
	require.Error(t, tx.Commit())
	require.EqualValues(t, 1, tally())
	require.Equal(t, 1, r.Requests("Commit"))
}

func TestClosingAStatementIsNoRoundTrip(t *testing.T) {
	testdb.Only(t, testdb.MySQL, "PostgreSQL replies to it")
	r, db, _ := relayed(t)
	before := r.Requests("")
	_, err := db.Exec("UPDATE tally SET n = ?", 1)
	require.NoError(t, err)
	require.NoError(t, db.Ping())
	require.Equal(t, 3, r.Requests("")-before, "prepare, execute and ping")
}

func TestCachedStatementCountsEachTimeItRuns(t *testing.T) {
	testdb.Only(t, testdb.Postgres, "pgx caches prepared statements")
	r, db, tally := relayed(t)
	conn, err := db.Conn(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	add := func() error {
		_, err := conn.ExecContext(t.Context(), "UPDATE tally SET n = n + $1", 10)
		return err
	}
	before := r.Requests("")
	require.NoError(t, add())
	require.NoError(t, add())
	require.Equal(t, 3, r.Requests("")-before, "one prepares and two run")
	require.Equal(t, 2, r.Requests("UPDATE tally"))

	r.LoseReplies(1, "UPDATE tally")
	require.Error(t, add())
	require.EqualValues(t, 30, tally())
}
