package main

import "time"

// Tenant is a business that uses the program, with the numbering that it chose.
type Tenant struct {
	ID         int64 `gorm:"primaryKey;autoIncrement:false" seq:"example_tenant_id"`
	Name       string
	Format     string // such as INV-{yyyy}-{seq:5}
	Period     string // daily, monthly, yearly or empty
	FirstMonth int    // of the fiscal year
	Zone       string // such as Asia/Kolkata
}

// Invoice is a draft until it has a number. Without manual, Create would number it.
type Invoice struct {
	ID       int64 `gorm:"primaryKey;autoIncrement:false" seq:"example_invoice_id"`
	TenantID int64 `gorm:"uniqueIndex:tenant_no"`
	Tenant   Tenant
	Branch   string
	Date     time.Time
	Cents    int64
	No       *string `gorm:"size:32;uniqueIndex:tenant_no" seq:"example_invoice,format=.Format,fields=Branch,scope=TenantID,reset=.Period,fiscal=.FirstMonth,zone=.Zone,date=Date,gapless,manual"`
}

// Format gives the tag the tenant's format, which may print {.Branch}.
func (i *Invoice) Format() string { return i.Tenant.Format }

// Period gives the tag the tenant's period.
func (i *Invoice) Period() string { return i.Tenant.Period }

// FirstMonth gives the tag the start of the tenant's fiscal year.
func (i *Invoice) FirstMonth() int { return i.Tenant.FirstMonth }

// Zone gives the tag the tenant's time zone.
func (i *Invoice) Zone() string { return i.Tenant.Zone }

// TableName keeps the example away from a real tenants table.
func (Tenant) TableName() string { return "example_tenants" }

// TableName keeps the example away from a real invoices table.
func (Invoice) TableName() string { return "example_invoices" }
