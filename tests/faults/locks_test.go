package faults

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestLockedRowIsRetriedAndDelaysNoOtherSequence(t *testing.T) {
	a, link, direct := apptest.Relayed(t, seqplugin.Sequence{Name: "locked"}, seqplugin.WithTimeout(time.Minute))
	direct.Define(seqplugin.Sequence{Name: "free"})
	lock := apptest.LockRow(t, a.Server, "locked")
	waiting := make(chan error)
	go func() { waiting <- a.NextErr("locked") }()

	apptest.Eventually(t, "the lock wait times out and is retried", func() bool { return link.Requests(a.ClaimText()) >= 2 })
	require.EqualValues(t, 1, a.Next("free"))
	require.NoError(t, lock.Rollback())
	require.NoError(t, <-waiting)
	require.Zero(t, a.Stats("locked").Failures)
}

func TestDeadlockedClaimIsRetried(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s"})
	// A MyISAM table and a native sequence keep the count when the statement rolls back.
	a.Exec(a.Pick(apptest.PerEngine{MySQL: "CREATE TABLE attempts (n int) ENGINE=MyISAM", Postgres: "CREATE SEQUENCE attempts"}))
	a.Trigger("BEFORE", a.Pick(apptest.PerEngine{
		MySQL: `INSERT INTO attempts VALUES (1);
			IF (SELECT COUNT(*) FROM attempts) <= 5 THEN SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213; END IF`,
		Postgres: "IF nextval('attempts') <= 5 THEN RAISE deadlock_detected; END IF",
	}))
	require.Positive(t, a.Next("s"))
	attempts := a.Server.Int(a.Pick(apptest.PerEngine{MySQL: "SELECT COUNT(*) FROM attempts", Postgres: "SELECT last_value FROM attempts"}))
	require.Greater(t, attempts, int64(5))
}
