// Invoicing numbers the invoices of several tenants without gaps, each in the
// format, fiscal year and time zone that the tenant chose. It sets where they
// start, previews numbers, issues drafts, and audits the result.
//
//	go run ./example/invoicing    # on embedded SQLite
//	go run ./example/invoicing -dsn 'user:password@/database?parseTime=true'    # on MySQL
//	go run ./example/invoicing -dsn 'postgres://user:password@localhost/database'
//
// It creates the tables t_sequence, example_tenants and example_invoices if they
// are missing.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"time"
	_ "time/tzdata" // the tenants' zones, on a machine without zone files

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/example/internal/connect"
)

// lateInMarch is already April, and a new fiscal year, in India.
var lateInMarch = time.Date(2026, time.March, 31, 20, 0, 0, 0, time.UTC)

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
	if err := errors.Join(db.Use(seq), db.AutoMigrate(&Tenant{}, &Invoice{})); err != nil {
		return err
	}
	if err := seq.Setup(ctx, &Tenant{}, &Invoice{}); err != nil {
		return err
	}

	b := books{db: db.WithContext(ctx), seq: seq}
	for _, tenant := range []Tenant{
		{Name: "Chai Traders", Format: "{.Branch}/{fy:2}-{fyend:2}/{seq:4+}", Period: "yearly", FirstMonth: 4, Zone: "Asia/Kolkata"},
		{Name: "Maple Goods", Format: "INV-{yyyy}{MM}-{seq:3}{check:luhn}", Period: "monthly", Zone: "America/Toronto"},
		{Name: "Hasty Ltd", Format: "INV-{seq}", Period: "yearly"},
	} {
		fmt.Fprintln(out, tenant.Name)
		if err := serve(b, tenant, out); err != nil {
			return err
		}
	}
	return nil
}

// serve takes a new tenant from the settings page to the first audit.
func serve(b books, tenant Tenant, out io.Writer) error {
	if err := b.db.Create(&tenant).Error; err != nil {
		return err
	}
	draft := func(cents int64) *Invoice {
		return &Invoice{TenantID: tenant.ID, Tenant: tenant, Branch: "HQ", Date: lateInMarch, Cents: cents}
	}

	for _, next := range []int64{821, 82} { // the second mends a typo
		err := b.saveSettings(draft(0), next)
		if errors.Is(err, seqplugin.ErrInvalidTag) {
			fmt.Fprintln(out, "  settings refused:", err)
			return nil
		}
		if err != nil {
			return err
		}
		no, err := b.preview(draft(0))
		if err != nil {
			return err
		}
		fmt.Fprintln(out, "  preview:", no)
	}

	drafts := []*Invoice{draft(1200), draft(0), draft(450)}
	if err := b.db.Create(drafts).Error; err != nil {
		return err
	}
	for _, i := range []int{0, 1, 2, 0} { // the first one is clicked twice
		switch invoice, err := b.issue(drafts[i].ID); {
		case errors.Is(err, errNothingToPay):
			fmt.Fprintf(out, "  draft %d: rolled back\n", i+1)
		case err != nil:
			return err
		default:
			fmt.Fprintf(out, "  draft %d: %s\n", i+1, *invoice.No)
		}
	}

	if err := b.saveSettings(draft(0), 1); !errors.Is(err, seqplugin.ErrRegressed) {
		return err
	}
	fmt.Fprintln(out, "  back to 1: refused")

	reports, err := b.audit(tenant)
	for _, r := range reports {
		fmt.Fprintf(out, "  audit of %s: %d numbers, missing %v, ok %t\n", r.Period, r.Count, r.Missing, r.OK())
	}
	return err
}
