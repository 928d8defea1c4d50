// Invoicing numbers invoices per tenant and year, without gaps, when they are issued.
//
//	go run ./example/invoicing    # on embedded SQLite
//	go run ./example/invoicing -dsn 'user:password@/database'    # on MySQL
//	go run ./example/invoicing -dsn 'postgres://user:password@localhost/database'
//
// It creates the tables t_sequence and example_invoices if they are missing.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/example/internal/connect"
)

// Invoice is a draft until it has a number. Without manual, Create would number it.
type Invoice struct {
	ID       int64   `gorm:"primaryKey;autoIncrement:false" seq:"example_invoice_id"`
	TenantID int64   `gorm:"uniqueIndex:tenant_no"`
	No       *string `gorm:"size:20;uniqueIndex:tenant_no;<-:create" seq:"example_invoice,format=INV-{yyyy}-{seq:5},reset=yearly,scope=TenantID,gapless,manual"`
	Cents    int64
}

// TableName keeps the example away from a real invoices table.
func (Invoice) TableName() string { return "example_invoices" }

var errNothingToPay = errors.New("nothing to pay")

// issue may be called twice for one invoice, and still uses one number.
func issue(db *gorm.DB, seq *seqplugin.Plugin, invoice *Invoice) error {
	return db.Transaction(func(tx *gorm.DB) error {
		if err := seq.Assign(tx, invoice); err != nil {
			return err
		}
		// Booking would go here. If it fails, the rollback returns the number.
		if invoice.Cents == 0 {
			return errNothingToPay
		}
		return nil
	})
}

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
	seq := seqplugin.New()
	defer seq.Close()
	if err := errors.Join(db.Use(seq), db.AutoMigrate(&Invoice{})); err != nil {
		return err
	}
	if err := seq.Setup(ctx, &Invoice{}); err != nil {
		return err
	}

	drafts := []*Invoice{{TenantID: 1, Cents: 1200}, {TenantID: 1}, {TenantID: 1, Cents: 450}, {TenantID: 2, Cents: 9900}}
	if err := db.Create(drafts).Error; err != nil {
		return err
	}
	for _, invoice := range append(drafts, drafts[0]) { // the first one is clicked twice
		switch err := issue(db, seq, invoice); {
		case errors.Is(err, errNothingToPay):
			fmt.Fprintf(out, "tenant %d, invoice %d: rolled back\n", invoice.TenantID, invoice.ID)
		case err != nil:
			return err
		default:
			fmt.Fprintf(out, "tenant %d, invoice %d: %s\n", invoice.TenantID, invoice.ID, *invoice.No)
		}
	}
	return nil
}
