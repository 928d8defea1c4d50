package bench

import (
	"fmt"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// This file has the ways in which an app makes gapless numbers without the plugin.

type (
	plainInvoice struct {
		ID       int64
		TenantID int64
		No       string `gorm:"size:20"`
	}
	tally struct {
		TenantID int64 `gorm:"primaryKey;autoIncrement:false"`
		Value    int64
	}
)

// openByHand returns plain GORM with a tally for each of the first tenants.
func openByHand(b *testing.B, dsn string, tenants int) *gorm.DB {
	db := openPlain(b, dsn, &plainInvoice{}, &tally{})
	check(db.Create(batchOf(tenants, func(i int) tally { return tally{TenantID: int64(i + 1)} })).Error)
	return db
}

func numbered(tenant, n int64) plainInvoice {
	return plainInvoice{TenantID: tenant, No: fmt.Sprintf("INV-%d-%08d", time.Now().Year(), n)}
}

// createForUpdate is the usual way.
func createForUpdate(tx *gorm.DB, tenant int64) error {
	var last int64
	check(tx.Raw("SELECT value FROM tallies WHERE tenant_id = ? FOR UPDATE", tenant).Scan(&last).Error)
	check(tx.Exec("UPDATE tallies SET value = ? WHERE tenant_id = ?", last+1, tenant).Error)
	invoice := numbered(tenant, last+1)
	return tx.Create(&invoice).Error
}

// createOneUpdate is the fastest way. It checks no limit and does not bound its wait.
func createOneUpdate(tx *gorm.DB, tenant int64) error {
	var n int64
	if tx.Name() == string(testdb.Postgres) {
		check(tx.Raw("UPDATE tallies SET value = value + 1 WHERE tenant_id = ? RETURNING value", tenant).Scan(&n).Error)
	} else {
		result, err := tx.Statement.ConnPool.ExecContext(ctx, "UPDATE tallies SET value = LAST_INSERT_ID(value + 1) WHERE tenant_id = ?", tenant)
		check(err)
		n, err = result.LastInsertId()
		check(err)
	}
	invoice := numbered(tenant, n)
	return tx.Create(&invoice).Error
}

// createWithBoundedWait is the fastest way on MySQL whose wait has a limit, which only a SELECT can carry.
func createWithBoundedWait(tx *gorm.DB, tenant int64) error {
	conn := tx.Statement.ConnPool
	var last int64
	lock := fmt.Sprintf("SELECT /*+ MAX_EXECUTION_TIME(1000) */ value FROM tallies WHERE tenant_id = %d FOR UPDATE", tenant)
	check(conn.QueryRowContext(ctx, lock).Scan(&last))
	_, err := conn.ExecContext(ctx, fmt.Sprintf("UPDATE tallies SET value = %d WHERE tenant_id = %d", last+1, tenant))
	check(err)
	invoice := numbered(tenant, last+1)
	return tx.Create(&invoice).Error
}

// createForEach makes an invoice for each tenant, with one upsert of all their tallies.
func createForEach(tx *gorm.DB, tenants []int64) error {
	tallies := batchOf(len(tenants), func(i int) tally { return tally{tenants[i], 1} })
	check(tx.Clauses(clause.OnConflict{
		Columns:   []clause.Column{{Name: "tenant_id"}},
		DoUpdates: []clause.Assignment{{Column: clause.Column{Name: "value"}, Value: gorm.Expr("tallies.value + 1")}},
	}).Create(tallies).Error)
	check(tx.Find(&tallies, tenants).Error)
	return tx.Create(batchOf(len(tallies), func(i int) plainInvoice { return numbered(tallies[i].TenantID, tallies[i].Value) })).Error
}

// inTransaction gives each call of create a transaction of its own.
func inTransaction[T any](db *gorm.DB, create func(*gorm.DB, T) error) func(T) {
	return func(argument T) {
		check(db.Transaction(func(tx *gorm.DB) error { return create(tx, argument) }))
	}
}
