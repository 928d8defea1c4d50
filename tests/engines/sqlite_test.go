package engines

import (
	"errors"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestSQLiteServesConcurrentTransactions(t *testing.T) {
	for name, open := range map[string]func(*testing.T) *apptest.App{
		"file":                func(t *testing.T) *apptest.App { return apptest.OnSQLite(t) },
		"file, pool of one":   func(t *testing.T) *apptest.App { return apptest.SQLitePoolOfOne(t, apptest.SQLiteFile(t)) },
		"memory, pool of one": func(t *testing.T) *apptest.App { return apptest.SQLitePoolOfOne(t, sqlite.Open(":memory:")) },
	} {
		t.Run(name, func(t *testing.T) {
			a := open(t).Migrate(&models.Order{}, &models.Invoice{})
			bare := a.DB.Session(&gorm.Session{SkipDefaultTransaction: true})
			apptest.Together(t, 8, func(int) error {
				return errors.Join(a.NextErr("seq1"), bare.Create(&models.Order{}).Error, a.DB.Transaction(func(tx *gorm.DB) error {
					return errors.Join(tx.Create(&models.Invoice{TenantID: 7}).Error, tx.Create(&models.Order{}).Error)
				}))
			})
			models.RequireInvoices(a, 7, 2026, 8)
			require.EqualValues(t, 8*5, a.Row("seq1").Value, "nothing is cached")
		})
	}
}

func TestSQLiteInMemoryWorksWithTheDefaultPool(t *testing.T) {
	a := apptest.Open(t, sqlite.Open(":memory:"), &gorm.Config{}).Migrate(&models.Invoice{})
	require.Error(t, a.NextErr("typo"))
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return tx.Create(&models.Invoice{TenantID: 7}).Error }))
	models.RequireInvoices(a, 7, 2026, 1)
}

func TestSQLiteNextInsideATransactionSaysWhyItFails(t *testing.T) {
	a := apptest.SQLitePoolOfOne(t, apptest.SQLiteFile(t), seqplugin.WithTimeout(time.Second)).Migrate(&models.Order{})
	err := a.DB.Transaction(func(*gorm.DB) error { return a.NextErr("seq1") })
	apptest.RequireError(t, err, nil, `"seq1"`, "outside transactions")
}

func TestSQLiteDatabasesCannotShareAPlugin(t *testing.T) {
	a := apptest.OnSQLite(t)
	apptest.RequireError(t, apptest.OpenGORM(t, apptest.SQLiteFile(t), &gorm.Config{}).Use(a.Seq), nil, "one for each")
}
