//go:build cluster

package vitess

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
	"github.com/seqplugin/seqplugin/tests/testkit/vitess"
)

type Order struct {
	ID       int64  `gorm:"primaryKey;autoIncrement:false" seq:"order_id"`
	No       string `gorm:"size:32;uniqueIndex" seq:"order_no,format=SO-{seq:8}"`
	TenantID int64
	Position int64 `seq:"order_position,scope=TenantID"`
	Note     string
}

func shardedOrders(t *testing.T, opts ...seqplugin.Option) *traffic.App {
	t.Helper()
	createTable(t, vitess.Sharded, "orders", &Order{})
	app := appOn(t, vitess.Sharded, opts...)
	require.NoError(t, app.Seq.Setup(t.Context(), &Order{}))
	return app
}

// createOrders stores 20 orders, which belong to the tenants 1 and 2 in turn.
func createOrders(t *testing.T, app *traffic.App) []Order {
	t.Helper()
	orders := make([]Order, 20)
	for i := range orders {
		orders[i].TenantID = int64(1 + i%2)
	}
	require.NoError(t, app.DB.CreateInBatches(orders, 1000).Error)
	requireOnBothShards(t, "orders")
	return orders
}

// inKeyOrder names the columns, since the router may not know those of a new table yet.
func inKeyOrder(app *traffic.App) *gorm.DB {
	return app.DB.Session(&gorm.Session{QueryFields: true}).Order("id")
}

func storedOrders(t *testing.T, app *traffic.App) (orders []Order) {
	t.Helper()
	require.NoError(t, inKeyOrder(app).Find(&orders).Error)
	return orders
}

func TestShardedRecordsGetKeysStringsAndScopedNumbers(t *testing.T) {
	app := shardedOrders(t)
	orders := createOrders(t, app)

	for i, order := range orders {
		require.Equal(t, Order{ID: int64(i + 1), No: fmt.Sprintf("SO-%08d", i+1), TenantID: int64(1 + i%2), Position: int64(1 + i/2)}, order)
	}
	require.Equal(t, orders, storedOrders(t, app))
}

func TestShardedRecordsWithNoOptionAreToldOfWithTable(t *testing.T) {
	createTable(t, vitess.Sharded, "orders", &Order{})
	app := traffic.Open(t, mysql.Open(cluster.DSN(vitess.Sharded)))
	const fix = `WithTable("keyspace.t_sequence")`

	require.ErrorContains(t, app.Seq.Setup(t.Context(), &Order{}), fix)
	require.ErrorContains(t, app.DB.Create(&Order{TenantID: 1}).Error, fix)
	_, err := app.Seq.Next(t.Context(), "order_id")
	require.ErrorIs(t, err, seqplugin.ErrNotFound)
	require.ErrorContains(t, err, fix)

	var tables []string
	require.NoError(t, app.DB.Raw("SHOW TABLES").Scan(&tables).Error)
	require.Equal(t, []string{"orders"}, tables, "a table was left on the shards")
}

func TestSaveOfStoredAndNewShardedRecords(t *testing.T) {
	app := shardedOrders(t)
	stored := createOrders(t, app)

	var saved []Order
	for _, order := range stored {
		saved = append(saved, Order{ID: order.ID, TenantID: order.TenantID, Note: "changed"})
	}
	saved = append(saved, Order{TenantID: 1}, Order{TenantID: 2, No: "imported"})
	require.NoError(t, app.DB.Save(&saved).Error)

	for i, order := range stored {
		order.Note = "changed"
		require.Equal(t, order, saved[i], "a stored record keeps its numbers")
	}
	require.Greater(t, saved[20].ID, stored[19].ID)
	require.Greater(t, saved[20].No, stored[19].No)
	require.Equal(t, saved, storedOrders(t, app))
}

func TestUpsertsOfShardedRecords(t *testing.T) {
	for name, onConflict := range map[string]clause.OnConflict{
		"UpdateAll": {UpdateAll: true},
		"DoUpdates": {DoUpdates: clause.AssignmentColumns([]string{"note"})},
	} {
		t.Run(name, func(t *testing.T) {
			app := shardedOrders(t)
			stored := createOrders(t, app)

			var upserted []Order
			for _, order := range stored {
				upserted = append(upserted, Order{ID: order.ID, TenantID: order.TenantID, Note: "changed"})
			}
			upserted = append(upserted, Order{TenantID: 1, Note: "new"})
			require.NoError(t, app.DB.Clauses(onConflict).Create(&upserted).Error)

			for i, order := range stored {
				order.Note = "changed"
				require.Equal(t, order, upserted[i], "a stored record keeps its numbers")
			}
			require.Equal(t, upserted, storedOrders(t, app))
		})
	}
}

func TestAssignNumbersAShardedDraft(t *testing.T) {
	type Quote struct {
		ID int64  `gorm:"primaryKey;autoIncrement:false" seq:"quote_id"`
		No string `gorm:"size:32" seq:"quote_no,format=Q-{seq:8},manual"`
	}
	createTable(t, vitess.Sharded, "quotes", &Quote{})
	app := appOn(t, vitess.Sharded)
	require.NoError(t, app.Seq.Setup(t.Context(), &Quote{}))
	quotes := make([]Quote, 20)
	require.NoError(t, app.DB.Create(quotes).Error)
	requireOnBothShards(t, "quotes")

	for i := range quotes {
		require.NoError(t, app.Seq.Assign(app.DB, &quotes[i]))
		require.Equal(t, fmt.Sprintf("Q-%08d", i+1), quotes[i].No)
	}
	var stored []Quote
	require.NoError(t, inKeyOrder(app).Find(&stored).Error)
	require.Equal(t, quotes, stored)
}

// A tablet allows 20 transactions, and a claim is one too.
func TestClaimsInAKeyspaceOfTheirOwnDoNotWaitForTheAppsTransactions(t *testing.T) {
	createTable(t, vitess.Other, "orders", &Order{})
	app := appOn(t, vitess.Other)
	require.NoError(t, app.Seq.Setup(t.Context(), &Order{}))

	var transactions []*gorm.DB
	for range 20 {
		tx := app.DB.Begin()
		defer tx.Rollback()
		require.NoError(t, tx.Find(&[]Order{}).Error)
		transactions = append(transactions, tx)
	}
	require.ErrorContains(t, app.DB.Exec("DELETE FROM orders").Error, "1203", "the tablet has room for more")

	for i, tx := range transactions {
		require.NoError(t, tx.Create(&Order{TenantID: int64(i + 1)}).Error)
	}
}

// The docs warn of these. The plugin has no part in them.
func TestLimitsOfPlainGORM(t *testing.T) {
	createTable(t, vitess.Sharded, "orders", &Order{})
	db := plainGORM(t, vitess.Sharded)

	require.ErrorContains(t, db.AutoMigrate(&Order{}), "1050")
	require.ErrorContains(t, db.Clauses(clause.OnConflict{DoNothing: true}).Create(&Order{ID: 1}).Error, "VT12001")

	stored := 0
	for id := range int64(20) {
		if db.Create(&Order{ID: id + 1, No: "the same"}).Error == nil {
			stored++
		}
	}
	require.Equal(t, 2, stored, "a unique index holds within each shard")
}
