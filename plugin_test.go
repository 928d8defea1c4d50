package seqplugin_test

import (
	"crypto/rand"
	"database/sql"
	"os"
	"strings"
	"testing"

	driver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

// The other tests that need a database are in tests/, which this module must
// not import: every app would inherit its requirements.
func TestFirstExampleOfTheREADME(t *testing.T) {
	ctx, db := t.Context(), emptyDatabase(t)

	type Order struct {
		ID int64  `gorm:"primaryKey;autoIncrement:false" seq:"order_id"`
		No string `gorm:"size:32;uniqueIndex" seq:"order_no,format=SO-{seq:6},gapless"`
	}

	seq := seqplugin.New()
	defer seq.Close()
	require.NoError(t, db.Use(seq))
	require.NoError(t, db.AutoMigrate(&Order{}))
	require.NoError(t, seq.Setup(ctx, &Order{}))

	orders := make([]Order, 2)
	require.NoError(t, db.Create(&orders).Error)
	require.Equal(t, []Order{{ID: 1, No: "SO-000001"}, {ID: 2, No: "SO-000002"}}, orders)

	var stored []Order
	require.NoError(t, db.Order("id").Find(&stored).Error)
	require.Equal(t, orders, stored)

	var row seqplugin.Sequence
	require.NoError(t, db.Take(&row, "name = ?", "order_id").Error)
	require.EqualValues(t, row.Step, row.Value, "one block served both orders")
}

// emptyDatabase creates a database on the server in SEQPLUGIN_DSN, and drops it when the test ends.
func emptyDatabase(t *testing.T) *gorm.DB {
	dsn := os.Getenv("SEQPLUGIN_DSN")
	if dsn == "" {
		require.Empty(t, os.Getenv("CI"), "CI is set, so this test may not be skipped. Run `make test`.")
		t.Skip("This test needs a server. Run `make test`, which starts one, or set SEQPLUGIN_DSN.")
	}
	if strings.HasPrefix(dsn, "postgres://") || strings.HasPrefix(dsn, "postgresql://") || strings.Contains(dsn, "host=") {
		t.Skip("This module has no PostgreSQL driver. The tests in tests/manual run the same example there.")
	}
	config, err := driver.ParseDSN(dsn)
	require.NoError(t, err)
	admin, err := sql.Open("mysql", dsn)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, admin.Close()) })

	config.DBName, config.ParseTime = "seqplugin_"+strings.ToLower(rand.Text()[:12]), true
	_, err = admin.Exec("CREATE DATABASE " + config.DBName)
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := admin.Exec("DROP DATABASE " + config.DBName)
		require.NoError(t, err)
	})

	db, err := gorm.Open(mysql.Open(config.FormatDSN()))
	require.NoError(t, err)
	pool, err := db.DB()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, pool.Close()) })
	return db
}
