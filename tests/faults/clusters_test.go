package faults

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// failingOnce is a trigger's body that raises a server error the first time only.
func failingOnce(a *apptest.App, number int, message string) string {
	a.Exec("CREATE TABLE attempts (n int) ENGINE=MyISAM") // it keeps the count when the statement rolls back
	return fmt.Sprintf(`INSERT INTO attempts VALUES (1); IF (SELECT COUNT(*) FROM attempts) = 1 THEN
		SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = %d, MESSAGE_TEXT = '%s'; END IF`, number, message)
}

func TestClaimThatLosesToAnotherNodeIsRetried(t *testing.T) {
	for _, c := range []struct {
		number  int
		message string
		retried bool
	}{
		{3101, "Plugin instructed the server to rollback the current transaction.", true},
		{1180, "Got error 149 during COMMIT", true},
		{1180, "Got error 28 during COMMIT", false},
	} {
		t.Run(c.message, func(t *testing.T) {
			a := apptest.On(t, testdb.NewOnly(t, testdb.MySQL, "these are Group Replication's errors")).Define(seqplugin.Sequence{Name: "s"})
			a.Trigger("BEFORE", failingOnce(a, c.number, c.message))
			err := a.NextErr("s")
			require.Equal(t, c.retried, err == nil, err)
		})
	}
}

func TestGaplessInsertThatLosesToAnotherNodeSaysToRunAgain(t *testing.T) {
	a := apptest.On(t, testdb.NewOnly(t, testdb.MySQL, "this is Galera's error")).Migrate(&models.Invoice{})
	a.Exec("CREATE TRIGGER on_insert BEFORE INSERT ON invoices FOR EACH ROW BEGIN " + failingOnce(a, 1213, "Deadlock found") + "; END")

	invoice := models.Invoice{TenantID: 1}
	apptest.RequireError(t, a.DB.Create(&invoice).Error, nil, "Invoice.No", "1213", "run the whole transaction again")
	a.Create(&invoice)
	require.Equal(t, "INV-2026-00001", invoice.No)
}

func TestRowThatWentBackIsReadAgainWithTheClustersCommitsApplied(t *testing.T) {
	server := testdb.NewOnly(t, testdb.MySQL, "only its clusters have nodes that lag")
	setting := "group_replication_consistency"
	if server.MariaDB {
		setting = "wsrep_sync_wait"
	}
	link := relay.Start(t, server.Addr)
	pool := server.OpenDSN(server.DSNVia(link.Addr()))
	pool.SetMaxOpenConns(1)
	var before, after string
	if err := pool.QueryRow("SELECT @@" + setting).Scan(&before); err != nil {
		t.Skip(err)
	}
	a := apptest.On(t, server, seqplugin.WithClaimPool(pool), seqplugin.WithoutCycle(), seqplugin.WithoutPrefetch(), seqplugin.WithFixedStep())
	a.Define(seqplugin.Sequence{Name: "s", Step: 1}).Next("s")
	a.Exec("UPDATE t_sequence SET value = 0")

	require.ErrorIs(t, a.NextErr("s"), seqplugin.ErrRegressed)
	require.Equal(t, 2, link.Requests("SESSION "+setting), "it is set, and then put back")
	require.NoError(t, pool.QueryRow("SELECT @@"+setting).Scan(&after))
	require.Equal(t, before, after)
}

func TestClaimWaitsForAStandbyThatTheAppDoesNotWaitFor(t *testing.T) {
	server := testdb.NewOnly(t, testdb.Postgres, "no other server has synchronous_commit")
	a := apptest.Open(t, server.Dialector("synchronous_commit=local"), &gorm.Config{}).Define(seqplugin.Sequence{Name: "s"})
	a.Exec(`CREATE FUNCTION at_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO commits VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$`)
	a.Exec("CREATE TABLE commits (setting text)")
	a.Exec("CREATE CONSTRAINT TRIGGER at_commit AFTER UPDATE ON t_sequence INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION at_commit()")

	a.Next("s")
	var settings []string
	require.NoError(t, a.DB.Raw("SELECT DISTINCT setting FROM commits").Scan(&settings).Error)
	require.Equal(t, []string{"on"}, settings)
}
