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
		TenantID int64  `gorm:"uniqueIndex:,composite:no"`
		No       string `gorm:"size:20;uniqueIndex:,composite:no"`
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

// nextForUpdate is the usual way to take a number.
func nextForUpdate(tx *gorm.DB, tenant int64) int64 {
	last := lockTally(tx, tenant)
	check(tx.Exec("UPDATE tallies SET value = ? WHERE tenant_id = ?", last+1, tenant).Error)
	return last + 1
}

func lockTally(tx *gorm.DB, tenant int64) (last int64) {
	check(tx.Raw("SELECT value FROM tallies WHERE tenant_id = ? FOR UPDATE", tenant).Scan(&last).Error)
	return last
}

func peekByHand(tx *gorm.DB, tenant int64) string {
	var last int64
	check(tx.Raw("SELECT value FROM tallies WHERE tenant_id = ?", tenant).Scan(&last).Error)
	return numbered(tenant, last+1).No
}

// setNextByHand refuses, as SetNext does, a number that the tally has passed or that an invoice holds.
func setNextByHand(tx *gorm.DB, tenant, next int64) error {
	last := lockTally(tx, tenant)
	var held int64
	check(tx.Model(&plainInvoice{}).Where("tenant_id = ? AND no >= ?", tenant, numbered(tenant, next).No).Count(&held).Error)
	if next <= last || held > 0 {
		return fmt.Errorf("%d is taken", next)
	}
	return tx.Exec("UPDATE tallies SET value = ? WHERE tenant_id = ?", next-1, tenant).Error
}

// createForUpdate is the usual way to create an invoice.
func createForUpdate(tx *gorm.DB, tenant int64) error {
	invoice := numbered(tenant, nextForUpdate(tx, tenant))
	return tx.Create(&invoice).Error
}

// createOneUpdate is the fastest way in which GORM still inserts the invoice.
// It checks no limit and does not bound its wait.
func createOneUpdate(tx *gorm.DB, tenant int64) error {
	invoice := numbered(tenant, raiseTally(tx, tenant))
	return tx.Create(&invoice).Error
}

// raiseTally takes a number with one UPDATE.
func raiseTally(tx *gorm.DB, tenant int64) (n int64) {
	if tx.Name() == string(testdb.Postgres) {
		check(tx.Raw("UPDATE tallies SET value = value + 1 WHERE tenant_id = ? RETURNING value", tenant).Scan(&n).Error)
	} else {
		result, err := tx.Statement.ConnPool.ExecContext(ctx, "UPDATE tallies SET value = LAST_INSERT_ID(value + 1) WHERE tenant_id = ?", tenant)
		check(err)
		n, err = result.LastInsertId()
		check(err)
	}
	return n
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

// createOnServer returns the fastest way of all: a CTE on PostgreSQL, and a stored procedure on MySQL.
// The server numbers, inserts and commits in one round trip, so the tally is never locked while it waits for the app.
func createOnServer(db *gorm.DB) func(tenant int64) {
	statement := `WITH raised AS (UPDATE tallies SET value = value + 1 WHERE tenant_id = ? RETURNING tenant_id, value)
		INSERT INTO plain_invoices (tenant_id, no)
		SELECT tenant_id, 'INV-' || to_char(now(), 'YYYY') || '-' || lpad(value::text, 8, '0') FROM raised RETURNING id, no`
	if db.Name() != string(testdb.Postgres) {
		statement = "CALL create_invoice(?)"
		check(db.Exec(`CREATE PROCEDURE create_invoice(tenant bigint) BEGIN
			DECLARE printed varchar(20);
			START TRANSACTION;
			UPDATE tallies SET value = LAST_INSERT_ID(value + 1) WHERE tenant_id = tenant;
			SET printed = CONCAT('INV-', YEAR(NOW()), '-', LPAD(LAST_INSERT_ID(), 8, '0'));
			INSERT INTO plain_invoices (tenant_id, no) VALUES (tenant, printed);
			COMMIT;
			SELECT LAST_INSERT_ID(), printed;
		END`).Error)
	}
	return func(tenant int64) {
		var invoice plainInvoice
		check(db.Raw(statement, tenant).Row().Scan(&invoice.ID, &invoice.No))
	}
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
