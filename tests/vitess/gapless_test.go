//go:build cluster

package vitess

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
	"github.com/seqplugin/seqplugin/tests/testkit/vitess"
)

const refusal = "unsharded keyspace"

func TestGaplessWorksWithinOneUnshardedKeyspace(t *testing.T) {
	createTable(t, vitess.Plain, "invoices", &traffic.Invoice{})
	first, second := appOn(t, vitess.Plain), appOn(t, vitess.Plain+"@primary")
	require.NoError(t, first.Seq.Setup(t.Context(), &traffic.Invoice{}))

	load := traffic.Start(t, first.CreateInvoice, second.CreateInvoice)
	load.AwaitNumbers(t, 50)
	load.Stop()

	load.RequireNoError(t)
	first.RequireInvoices(t, load.Numbers())
}

func TestGaplessFollowsTheRecordsTableAndNotTheSessionsKeyspace(t *testing.T) {
	createTable(t, vitess.Plain, "invoices", &traffic.Invoice{})
	createTable(t, vitess.Sharded, "invoices", &traffic.Invoice{})
	home := appOn(t, vitess.Plain)
	require.NoError(t, home.Seq.Setup(t.Context(), &traffic.Invoice{}))

	for _, app := range []*traffic.App{home, appOn(t, vitess.Sharded)} {
		require.NoError(t, app.DB.Table("main.invoices").Create(&traffic.Invoice{}).Error)
		require.ErrorContains(t, app.DB.Table("app.invoices").Create(&traffic.Invoice{}).Error, refusal)
	}
	home.RequireInvoices(t, []int64{1, 2})
}

func TestGaplessIsRefusedWhereCounterAndRecordCouldCommitApart(t *testing.T) {
	type Draft struct {
		ID int64  `gorm:"primaryKey;autoIncrement:false" seq:"invoice_id"`
		No string `gorm:"size:32" seq:"invoice_no,format={seq:8},gapless,manual"`
	}
	for _, keyspace := range []string{vitess.Sharded, vitess.Other} {
		t.Run(keyspace, func(t *testing.T) {
			createTable(t, keyspace, "invoices", &traffic.Invoice{})
			createTable(t, keyspace, "drafts", &Draft{})
			app := appOn(t, keyspace)
			require.NoError(t, app.Seq.CreateTable(t.Context()))
			require.NoError(t, app.Seq.Define(t.Context(), seqplugin.Sequence{Name: "invoice_id"}, seqplugin.Sequence{Name: "invoice_no"}))

			require.ErrorContains(t, app.DB.Create(&traffic.Invoice{}).Error, refusal)
			require.ErrorContains(t, app.DB.Save(&[]traffic.Invoice{{}}).Error, refusal)
			var draft Draft
			require.NoError(t, app.DB.Create(&draft).Error)
			require.ErrorContains(t, app.Seq.Assign(app.DB, &draft), refusal)
			require.ErrorContains(t, app.DB.Transaction(func(tx *gorm.DB) error {
				_, err := app.Seq.NextGapless(tx, "invoice_no")
				return err
			}), "transaction_mode='single'")

			var value int64
			require.NoError(t, app.DB.Raw("SELECT value FROM "+sequenceTable+" WHERE name = 'invoice_no'").Scan(&value).Error)
			require.Zero(t, value)
		})
	}
}

func TestGaplessIsRefusedWhenTheSequenceTableIsSharded(t *testing.T) {
	createTable(t, vitess.Sharded, "invoices", &traffic.Invoice{})
	db := plainGORM(t, vitess.Sharded)
	require.NoError(t, db.Migrator().CreateTable(&seqplugin.Sequence{}))
	defer db.Exec("DROP TABLE t_sequence")
	require.NoError(t, db.Exec("ALTER VSCHEMA ON t_sequence ADD VINDEX xxhash(name) USING xxhash").Error)
	defer db.Exec("ALTER VSCHEMA ON t_sequence DROP VINDEX xxhash")
	require.NoError(t, db.Create([]seqplugin.Sequence{{Name: "invoice_id"}, {Name: "invoice_no"}}).Error)

	app := traffic.Open(t, mysql.Open(cluster.DSN(vitess.Sharded)))
	require.ErrorContains(t, app.DB.Create(&traffic.Invoice{}).Error, refusal)
}

// In production each shard is a server of its own, and any of them may answer for @@hostname.
func TestGaplessTellsClustersApartWithoutAskingAShard(t *testing.T) {
	createTable(t, vitess.Plain, "invoices", &traffic.Invoice{})
	require.NoError(t, appOn(t, vitess.Plain).Seq.Setup(t.Context(), &traffic.Invoice{}))
	link := relay.Start(t, cluster.Addr)
	app := traffic.Open(t, mysql.Open(strings.Replace(cluster.DSN(vitess.Sharded), cluster.Addr, link.Addr(), 1)),
		seqplugin.WithTable(sequenceTable))
	require.NoError(t, app.DB.Table("main.invoices").Create(&traffic.Invoice{}).Error)
	require.Zero(t, link.Requests("hostname"))

	foreign, err := vitess.Start()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, foreign.Stop()) })
	db, err := gorm.Open(mysql.Open(foreign.DSN(vitess.Plain)), &gorm.Config{Logger: logger.Discard})
	require.NoError(t, err)
	require.NoError(t, db.AutoMigrate(&traffic.Invoice{}))
	require.NoError(t, db.Use(app.Seq))
	require.ErrorContains(t, db.Create(&traffic.Invoice{}).Error, "another shard or source")
}

// NextGapless cannot know where its number will be stored, so Vitess has to be the guard.
func TestNextGaplessInSingleModeCannotSpanShards(t *testing.T) {
	createTable(t, vitess.Sharded, "orders", &Order{})
	require.NoError(t, appOn(t, vitess.Plain).Seq.Setup(t.Context(), &Order{}))
	app := traffic.Open(t, mysql.Open(cluster.DSN(vitess.Plain)+"&transaction_mode=%27single%27"))
	require.NoError(t, app.Seq.Define(t.Context(), seqplugin.Sequence{Name: "receipt"}))
	takeThen := func(statement string) (number int64, err error) {
		err = app.DB.Transaction(func(tx *gorm.DB) (err error) {
			if number, err = app.Seq.NextGapless(tx, "receipt"); err != nil {
				return err
			}
			return tx.Exec(statement).Error
		})
		return number, err
	}

	_, err := takeThen("INSERT INTO app.orders (id) VALUES (1)")
	require.ErrorContains(t, err, "multi-db transaction attempted")

	number, err := takeThen("SELECT 1")
	require.NoError(t, err)
	require.EqualValues(t, 1, number)
}
