package models

import (
	"fmt"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// Docket has a cached key and a gapless number for each tenant.
type Docket struct {
	ID       int64 `seq:"docket_id"`
	TenantID int64
	No       int64   `seq:"docket,scope=TenantID,gapless"`
	Ref      *string `gorm:"size:32;unique"`
	BinderID *int64
	Note     string
}

// DraftDocket is a Docket that Assign numbers.
type DraftDocket struct {
	ID       int64 `seq:"docket_id"`
	TenantID int64
	No       int64 `seq:"docket,scope=TenantID,gapless,manual"`
}

// TableName implements GORM's Tabler.
func (DraftDocket) TableName() string { return "dockets" }

// Binder has dockets as an association.
type Binder struct {
	ID      int64
	Name    string
	Dockets []Docket
}

// WithDockets migrates Binder and Docket.
func WithDockets(a *apptest.App) *apptest.App { return a.Migrate(&Binder{}, &Docket{}) }

// DocketRow returns the name of the row that counts a tenant's dockets.
func DocketRow(tenant int64) string { return seqplugin.RowName("docket", fmt.Sprint(tenant), "") }

// NumberDocket stores one docket with the tenant's next number.
type NumberDocket func(a *apptest.App, db *gorm.DB, tenant int64) error

// DocketPaths holds each way to take a gapless number.
var DocketPaths = map[string]NumberDocket{
	"Create": func(_ *apptest.App, db *gorm.DB, tenant int64) error {
		return db.Create(&Docket{TenantID: tenant}).Error
	},
	"Save": func(_ *apptest.App, db *gorm.DB, tenant int64) error {
		return db.Save([]Docket{{TenantID: tenant}}).Error
	},
	"map": func(_ *apptest.App, db *gorm.DB, tenant int64) error {
		return db.Model(&Docket{}).Create(apptest.Entries{"TenantID": tenant}).Error
	},
	"association": func(_ *apptest.App, db *gorm.DB, tenant int64) error {
		return db.Create(&Binder{Dockets: []Docket{{TenantID: tenant}}}).Error
	},
	"Assign": func(a *apptest.App, db *gorm.DB, tenant int64) error {
		draft := DraftDocket{TenantID: tenant}
		if err := db.Create(&draft).Error; err != nil {
			return err
		}
		return a.Seq.Assign(db, &draft)
	},
}

// RequireDockets checks that a tenant's numbers are exactly 1..n, and its row says n.
func RequireDockets(a *apptest.App, tenant, n int64) {
	a.T.Helper()
	var numbers []int64
	require.NoError(a.T, a.DB.Model(&Docket{}).Where("tenant_id = ? AND no > 0", tenant).Order("no").Pluck("no", &numbers).Error)
	require.Equal(a.T, fmt.Sprint(apptest.Span(1, n)), fmt.Sprint(numbers), "tenant %d", tenant)
	var row seqplugin.Sequence
	require.NoError(a.T, a.DB.Find(&row, "name = ?", DocketRow(tenant)).Error)
	require.Equal(a.T, n, row.Value, "the row of tenant %d", tenant)
}

// DocketsOf returns a new docket for each tenant.
func DocketsOf(tenants ...int64) []Docket {
	dockets := make([]Docket, len(tenants))
	for i, tenant := range tenants {
		dockets[i].TenantID = tenant
	}
	return dockets
}
