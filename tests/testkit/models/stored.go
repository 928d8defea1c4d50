package models

import (
	"fmt"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// OldInvoice is the model of a company that had invoices before it had the plugin.
type OldInvoice struct {
	ID        int64
	TenantID  int64
	No        string `gorm:"size:32" seq:"inv,format=INV-{yyyy}-{seq:5},reset=yearly,scope=TenantID,gapless"`
	DeletedAt gorm.DeletedAt
}

// OldInvoices returns one tenant's invoices of a year, with these numbers.
func OldInvoices(tenant int64, year int, numbers ...int64) (invoices []OldInvoice) {
	for _, n := range numbers {
		invoices = append(invoices, OldInvoice{TenantID: tenant, No: fmt.Sprintf("INV-%d-%05d", year, n)})
	}
	return invoices
}

// CreateOldInvoice creates an invoice and returns its number.
func CreateOldInvoice(a *apptest.App, tenant int64) string {
	a.T.Helper()
	invoice := OldInvoice{TenantID: tenant}
	a.Create(&invoice)
	return invoice.No
}

// Depot is what a Waybill belongs to.
type Depot struct {
	ID     int64
	Region string
}

// Waybill has a counter that depends on a record that must be preloaded, and on a field that a hook sets.
type Waybill struct {
	ID      int64
	DepotID int64
	Depot   Depot
	Kind    string `gorm:"-"`
	N       int64  `seq:"waybill,scope=Region+Kind,gapless"`
}

// Region is one of the counter's scopes.
func (w Waybill) Region() string { return w.Depot.Region }

// AfterFind sets the other scope.
func (w *Waybill) AfterFind(*gorm.DB) error {
	w.Kind = "road"
	return nil
}
