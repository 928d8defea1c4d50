//go:build torture

package torture

import (
	"strconv"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

// The cached sequences.
const (
	keys     = "keys"     // the primary keys of all tables but shipments
	tickets  = "tickets"  // small blocks, taken by every drawing call at once
	bulk     = "bulk"     // large blocks, which give most of the run's numbers
	uncached = "uncached" // step 1: each success proves that the server was reached
	floored  = "floored"  // timefloor: the keys of shipments, which no operator ever repairs
)

// The tables. The last three have a gapless sequence of the same name, and pallets a floored one.
const (
	orders    = "orders"
	shipments = "shipments"
	pallets   = "pallets"
	invoices  = "invoices"
	drafts    = "drafts"
	accounts  = "accounts"
)

var (
	unfloored = []string{keys, tickets, bulk, uncached}
	sequences = []string{keys, tickets, bulk, uncached, floored}
	tables    = []string{orders, shipments, pallets, invoices, drafts, accounts}
)

// Keyed is what all models share. Ref has no unique key, so nothing but the
// library keeps a retry from storing a record twice.
type Keyed struct {
	ID  int64  `gorm:"primaryKey;autoIncrement:false" seq:"keys"`
	Ref string `gorm:"size:40;index"`

	numbered func(id int64)
	reported int64
}

// BeforeCreate sees each new key, even if the insert then fails or is rolled back.
func (k *Keyed) BeforeCreate(*gorm.DB) error {
	if k.ID != k.reported {
		k.reported = k.ID
		k.numbered(k.ID)
	}
	return nil
}

type order struct{ Keyed }

// A shipment takes its key from the sequence floored, by the option flooredKeys.
type shipment struct{ Keyed }

var flooredKeys = seqplugin.WithTag(shipment{}, "ID", floored+",timefloor")

// A pallet's sequence has a step of 1, so a batch claims from the rows of all its depots together.
type pallet struct {
	Keyed
	Depot  int64
	Serial int64 `seq:"pallets,scope=Depot,timefloor"`
}

type invoice struct {
	Keyed
	Tenant int64
	Number int64 `seq:"invoices,scope=Tenant,gapless"`
}

type draft struct {
	Keyed
	Number int64 `seq:"drafts,gapless,manual"`
}

// An account is upserted by its Email, which is the same as its Ref.
type account struct {
	Keyed
	Email  string `gorm:"size:40;uniqueIndex"`
	Tenant int64  `gorm:"uniqueIndex:tenant_number"`
	Number int64  `gorm:"uniqueIndex:tenant_number" seq:"accounts,scope=Tenant,gapless"`
	Visit  int64
}

type model interface{ record() Record }

func (o order) record() Record    { return recordOf(orders, o.Keyed, 0, 0) }
func (s shipment) record() Record { return recordOf(shipments, s.Keyed, 0, 0) }
func (p pallet) record() Record   { return recordOf(pallets, p.Keyed, 0, 0) }
func (i invoice) record() Record  { return recordOf(invoices, i.Keyed, i.Tenant, i.Number) }
func (d draft) record() Record    { return recordOf(drafts, d.Keyed, 0, d.Number) }
func (a account) record() Record  { return recordOf(accounts, a.Keyed, a.Tenant, a.Number) }

// tenantAndNumber selects the last two arguments of recordOf from each table.
var tenantAndNumber = map[string]string{
	orders: "0, 0", shipments: "0, 0", pallets: "0, 0",
	invoices: "tenant, number", drafts: "0, number", accounts: "tenant, number",
}

func recordOf(table string, k Keyed, tenant, number int64) Record {
	return Record{Table: table, Ref: k.Ref, ID: k.ID, Counter: counterOf(table, tenant), Number: number}
}

func counterOf(table string, tenant int64) string {
	if tenant == 0 {
		return table
	}
	return seqplugin.RowName(table, strconv.FormatInt(tenant, 10), "")
}
