//go:build cluster

package vitess

import (
	"errors"
	"fmt"
	"os"
	"testing"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
	"github.com/seqplugin/seqplugin/tests/testkit/vitess"
)

const sequenceTable = vitess.Plain + ".t_sequence"

var cluster *vitess.Cluster

func TestMain(m *testing.M) {
	run := func() error { return runTests(m) }
	if dsn := os.Getenv(workerEnv); dsn != "" {
		run = func() error { return work(dsn) }
	}
	if err := errors.Join(mysqldriver.SetLogger(&mysqldriver.NopLogger{}), run()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	if cluster, err = vitess.Start(); err != nil {
		return err
	}
	if m.Run() != 0 {
		err = errors.New("tests failed")
	}
	return errors.Join(err, cluster.Stop())
}

// plainGORM returns GORM on a keyspace, without the plugin.
func plainGORM(t testing.TB, keyspace string) *gorm.DB {
	t.Helper()
	db, err := gorm.Open(mysql.Open(cluster.DSN(keyspace)), &gorm.Config{Logger: logger.Discard})
	require.NoError(t, err)
	pool, err := db.DB()
	require.NoError(t, err)
	pool.SetMaxIdleConns(0) // they would not survive a restart
	t.Cleanup(func() { pool.Close() })
	return db
}

// createTable creates a model's table for one test. In the sharded keyspace its records are spread by id.
func createTable(t testing.TB, keyspace, table string, model any) {
	t.Helper()
	db := plainGORM(t, keyspace)
	require.NoError(t, db.Table(table).Migrator().CreateTable(model))
	t.Cleanup(func() { require.NoError(t, db.Exec("DROP TABLE "+table).Error) })
	if keyspace == vitess.Sharded {
		require.NoError(t, db.Exec("ALTER VSCHEMA ON "+table+" ADD VINDEX xxhash(id) USING xxhash").Error)
		t.Cleanup(func() { require.NoError(t, db.Exec("ALTER VSCHEMA ON "+table+" DROP VINDEX xxhash").Error) })
	}
}

// appOn returns an app whose records are in a keyspace, and whose sequence table is in the plain one.
func appOn(t testing.TB, keyspace string, opts ...seqplugin.Option) *traffic.App {
	t.Helper()
	admin := plainGORM(t, vitess.Plain)
	t.Cleanup(func() { require.NoError(t, admin.Exec("DROP TABLE IF EXISTS t_sequence").Error) })
	return traffic.Open(t, mysql.Open(cluster.DSN(keyspace)), append(opts, seqplugin.WithTable(sequenceTable))...)
}

// requireOnBothShards fails the test unless each shard holds some of the table's records.
func requireOnBothShards(t *testing.T, table string) {
	t.Helper()
	for _, shard := range []string{"-80", "80-"} {
		var n int64
		require.NoError(t, plainGORM(t, vitess.Sharded+":"+shard).Table(table).Count(&n).Error)
		require.Positive(t, n, "shard %s", shard)
	}
}
