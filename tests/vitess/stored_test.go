//go:build cluster

package vitess

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/vitess"
)

// Vitess refuses a result of more than 10,000 lines from one shard.
const beyondOneResult = 10_001

func TestPerTableKeysStartAboveThoseOfEveryShard(t *testing.T) {
	type User struct {
		gorm.Model
		Name string
	}
	createTable(t, vitess.Sharded, "users", &User{})
	old := make([]User, 20)
	for i := range old {
		old[i].ID = uint(100 + i)
	}
	require.NoError(t, plainGORM(t, vitess.Sharded).Create(old).Error)
	requireOnBothShards(t, "users")

	app := appOn(t, vitess.Sharded, seqplugin.WithTag(gorm.Model{}, "ID", "id,pertable"))
	var user User
	require.NoError(t, app.DB.Create(&user).Error)
	require.EqualValues(t, 120, user.ID)
}

func TestSyncAndAuditReadEveryShard(t *testing.T) {
	const imported = 2*beyondOneResult + 1000
	app := shardedOrders(t)
	orders := make([]Order, imported)
	for i := range orders {
		n := int64(i + 1)
		orders[i] = Order{ID: n, No: fmt.Sprintf("SO-%08d", n), TenantID: 7, Position: n}
	}
	require.NoError(t, plainGORM(t, vitess.Sharded).CreateInBatches(orders, 1000).Error)

	reports, err := app.Seq.Audit(app.DB, &Order{})
	require.NoError(t, err)
	require.Len(t, reports, 3)
	for _, report := range reports {
		require.EqualValues(t, imported, report.Count, report.Row)
		require.False(t, report.OK(), "%s is behind its records", report.Row)
	}

	require.NoError(t, app.Seq.Sync(app.DB, &Order{}))
	order := Order{TenantID: 7}
	require.NoError(t, app.DB.Create(&order).Error)
	require.Equal(t, Order{ID: imported + 1, No: fmt.Sprintf("SO-%08d", imported+1), TenantID: 7, Position: imported + 1}, order)

	reports, err = app.Seq.Audit(app.DB, &Order{})
	require.NoError(t, err)
	for _, report := range reports {
		require.True(t, report.OK(), "%+v", report)
	}
}

func TestAuditFindsARepeatAcrossShards(t *testing.T) {
	app := shardedOrders(t)
	createOrders(t, app)
	db, stored := plainGORM(t, vitess.Sharded), 0
	for id := range int64(20) { // only the other shard takes the copy
		if db.Create(&Order{ID: 100 + id, No: "SO-00000001", TenantID: 1, Position: 100}).Error == nil {
			stored++
		}
	}
	require.Equal(t, 1, stored)

	reports, err := app.Seq.Audit(app.DB, &Order{})
	require.NoError(t, err)
	require.Equal(t, "order_no", reports[1].Row)
	require.Equal(t, []int64{1}, reports[1].Repeated)
}

func TestListAndAuditReadMoreRowsThanOneResultHolds(t *testing.T) {
	app := shardedOrders(t)
	rows := make([]seqplugin.Sequence, beyondOneResult)
	for i := range rows {
		rows[i].Name = seqplugin.RowName("order_position", strconv.Itoa(i+1), "")
	}
	require.NoError(t, plainGORM(t, vitess.Plain).CreateInBatches(rows, 1000).Error)

	listed, err := app.Seq.List(t.Context())
	require.NoError(t, err)
	require.Len(t, listed, beyondOneResult+3)
	_, err = app.Seq.Audit(app.DB, &Order{})
	require.NoError(t, err)
}
