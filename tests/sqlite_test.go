package tests

import (
	"errors"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

func TestSQLiteServesConcurrentTransactions(t *testing.T) {
	for name, open := range map[string]func(*testing.T) *app{
		"file":                func(t *testing.T) *app { return sqliteApp(t) },
		"file, pool of one":   func(t *testing.T) *app { return sqlitePoolOfOne(t, sqliteFile(t)) },
		"memory, pool of one": func(t *testing.T) *app { return sqlitePoolOfOne(t, sqlite.Open(":memory:")) },
	} {
		t.Run(name, func(t *testing.T) {
			a := open(t).migrate(&Order{}, &Invoice{})
			bare := a.db.Session(&gorm.Session{SkipDefaultTransaction: true})
			together(t, 8, func(int) error {
				return errors.Join(a.nextErr("seq1"), bare.Create(&Order{}).Error, a.db.Transaction(func(tx *gorm.DB) error {
					return errors.Join(tx.Create(&Invoice{TenantID: 7}).Error, tx.Create(&Order{}).Error)
				}))
			})
			a.requireGapless(7, 2026, 8)
			require.EqualValues(t, 8*5, a.row("seq1").Value, "nothing is cached")
		})
	}
}

func TestSQLiteInMemoryWorksWithTheDefaultPool(t *testing.T) {
	a := newApp(t, sqlite.Open(":memory:"), &gorm.Config{}).migrate(&Invoice{})
	require.Error(t, a.nextErr("typo"))
	require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error { return tx.Create(&Invoice{TenantID: 7}).Error }))
	a.requireGapless(7, 2026, 1)
}

func TestSQLiteNextInsideATransactionSaysWhyItFails(t *testing.T) {
	a := sqlitePoolOfOne(t, sqliteFile(t), seqplugin.WithTimeout(time.Second)).migrate(&Order{})
	err := a.db.Transaction(func(*gorm.DB) error { return a.nextErr("seq1") })
	requireError(t, err, nil, `"seq1"`, "outside transactions")
}

func TestSQLiteDatabasesCannotShareAPlugin(t *testing.T) {
	a := sqliteApp(t)
	requireError(t, openGORM(t, sqliteFile(t), &gorm.Config{}).Use(a.seq), nil, "one for each")
}
