// Adopt starts from an app with AUTO_INCREMENT keys and old invoices, puts both
// on sequences, and prints an audit.
//
//	go run ./example/adopt    # on embedded SQLite
//	go run ./example/adopt -dsn 'user:password@/database?parseTime=true'    # on MySQL
//	go run ./example/adopt -dsn 'postgres://user:password@localhost/database'
//
// It creates the tables t_sequence, example_customers and example_bills if they are missing.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/example/internal/connect"
)

// Customer is as it was before the plugin.
type Customer struct {
	gorm.Model
	Name string
}

// Bill is an invoice. Its seq tag is the only change to the models.
type Bill struct {
	gorm.Model
	TenantID   int64
	CustomerID uint
	Customer   Customer
	IssuedAt   time.Time
	No         string `gorm:"size:20" seq:"example_bill,format=INV-{yyyy}-{seq:4},reset=yearly,date=IssuedAt,scope=TenantID,gapless"`
}

// TableName keeps the example away from a real customers table.
func (Customer) TableName() string { return "example_customers" }

// TableName keeps the example away from a real bills table.
func (Bill) TableName() string { return "example_bills" }

func main() {
	dsn := flag.String("dsn", os.Getenv("SEQPLUGIN_DSN"), "MySQL or PostgreSQL DSN; without one, SQLite in memory")
	flag.Parse()
	db, err := gorm.Open(connect.To(*dsn))
	if err == nil {
		err = run(context.Background(), db, os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, db *gorm.DB, out io.Writer) error {
	if err := oldRelease(db); err != nil {
		return err
	}

	// The old release must have stopped by now: its keys would land in this one's blocks.
	seq := seqplugin.New(seqplugin.WithTag(gorm.Model{}, "ID", "id,pertable"))
	defer seq.Close()
	if err := db.Use(seq); err != nil {
		return err
	}
	// The keys need nothing more. Setup reads the old invoices, and continues each counter.
	if err := seq.Setup(ctx, &Bill{}); err != nil {
		return err
	}

	for tenant := int64(1); tenant <= 2; tenant++ {
		bill := Bill{TenantID: tenant, Customer: Customer{Name: "New customer"}, IssuedAt: june(2026)}
		if err := db.Create(&bill).Error; err != nil {
			return err
		}
		fmt.Fprintf(out, "tenant %d: %s has ID %d, for customer %d\n", tenant, bill.No, bill.ID, bill.CustomerID)
	}

	reports, err := seq.Audit(db, &Bill{})
	for _, r := range reports {
		verdict := "ok"
		if !r.OK() {
			verdict = fmt.Sprintf("missing %v, repeated %v, unreadable %q", r.Missing, r.Repeated, r.Unreadable)
		}
		fmt.Fprintf(out, "%s: count %d, highest %d, %s\n", r.Row, r.Count, r.Highest, verdict)
	}
	return err
}

// oldRelease stores what the app had before the plugin, unless an earlier run has.
// The database gives the keys, and tenant 2 has skipped two numbers.
func oldRelease(db *gorm.DB) error {
	if db.Migrator().HasTable(&Bill{}) {
		return nil
	}
	if err := db.AutoMigrate(&Bill{}); err != nil {
		return err
	}
	customer := Customer{Name: "Old customer"}
	if err := db.Create(&customer).Error; err != nil {
		return err
	}
	return db.Create([]Bill{
		{TenantID: 1, CustomerID: customer.ID, IssuedAt: june(2025), No: "INV-2025-0001"},
		{TenantID: 1, CustomerID: customer.ID, IssuedAt: june(2026), No: "INV-2026-0001"},
		{TenantID: 1, CustomerID: customer.ID, IssuedAt: june(2026), No: "INV-2026-0002"},
		{TenantID: 2, CustomerID: customer.ID, IssuedAt: june(2026), No: "INV-2026-0001"},
		{TenantID: 2, CustomerID: customer.ID, IssuedAt: june(2026), No: "INV-2026-0004"},
	}).Error
}

func june(year int) time.Time { return time.Date(year, time.June, 15, 12, 0, 0, 0, time.UTC) }
