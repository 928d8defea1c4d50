// Package gapless tests gapless numbers: their transactions, their locks, and Assign.
package gapless

import (
	"testing"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestMain(m *testing.M) {
	apptest.Main(m,
		apptest.Job{Name: "invoices", Goroutines: 8, Run: writeInvoices(oneTenant)},
		apptest.Job{Name: "invoice batches", Goroutines: 8, Run: writeInvoices(tenantsInOppositeOrders)},
	)
}
