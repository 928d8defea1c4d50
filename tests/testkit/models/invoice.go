package models

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// Invoice has a cached key, and a gapless text number for each tenant and year.
type Invoice struct {
	ID       int64   `seq:"invoice_id"`
	TenantID int64   `gorm:"uniqueIndex:tenant_no"`
	No       string  `gorm:"size:32;uniqueIndex:tenant_no" seq:"invoice,format=INV-{yyyy}-{seq:5},reset=yearly,scope=TenantID,gapless"`
	Ref      *string `gorm:"size:32;unique"`
	Note     string
}

// AfterCreate fails an invoice whose note is "refuse".
func (i *Invoice) AfterCreate(*gorm.DB) error {
	if i.Note == "refuse" {
		return ErrAfterCreate
	}
	return nil
}

// ErrAfterCreate is the error of a hook that runs after the insert.
var ErrAfterCreate = errors.New("refused after the insert")

// RequireInvoices checks that a tenant holds exactly 1..n, and its row says n.
func RequireInvoices(a *apptest.App, tenant int64, year, n int) {
	a.T.Helper()
	var got, want []string
	ofYear := a.DB.Model(&Invoice{}).Where("tenant_id = ? AND no LIKE ?", tenant, fmt.Sprint("INV-", year, "-%"))
	require.NoError(a.T, ofYear.Order("no").Pluck("no", &got).Error)
	for i := range n {
		want = append(want, fmt.Sprintf("INV-%d-%05d", year, i+1))
	}
	require.True(a.T, slices.Equal(want, got), "tenant %d holds %v, want 1..%d", tenant, got, n)
	require.EqualValues(a.T, n, a.Row(seqplugin.RowName("invoice", fmt.Sprint(tenant), fmt.Sprint(year))).Value)
}

// DatedInvoice lets each row choose its year.
type DatedInvoice struct {
	ID       int64 `seq:"invoice_id"`
	TenantID int64
	No       string `seq:"invoice,format=INV-{yyyy}-{seq:5},reset=yearly,scope=TenantID,date=IssuedAt,gapless"`
	IssuedAt time.Time
}

// TableName implements GORM's Tabler.
func (DatedInvoice) TableName() string { return "invoices" }
