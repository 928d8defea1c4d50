package tests

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/plugin/dbresolver"

	"github.com/seqplugin/seqplugin"
)

// manyRecords is more than Sync and Audit read at a time.
const manyRecords = 2500

// requireWhole checks that Sync and Audit each see the numbers 1 to n exactly once.
func (a *app) requireWhole(db *gorm.DB, model any, n int64) {
	a.t.Helper()
	require.NoError(a.t, a.seq.Sync(db, model))
	report := a.auditOne(db, model)
	require.True(a.t, report.OK(), "%+v", report)
	require.Equal(a.t, []int64{n, n, n}, []int64{report.Count, report.Highest, report.Value})
}

func TestStoredNumbersAreReadWhateverThePrimaryKey(t *testing.T) {
	type TextKey struct {
		Code string `gorm:"primaryKey;size:16"`
		N    int64  `seq:"text,gapless"`
	}
	type SignedKey struct {
		ID int64 `gorm:"primaryKey;autoIncrement:false"`
		N  int64 `seq:"signed,gapless"`
	}
	type TwoKeys struct {
		Shelf int64 `gorm:"primaryKey;autoIncrement:false"`
		ID    int64 `gorm:"primaryKey;autoIncrement:false"`
		N     int64 `seq:"two,gapless"`
	}
	type BinaryKey struct {
		ID []byte `gorm:"primaryKey;size:16"`
		N  int64  `seq:"binary,gapless"`
	}
	type NoKey struct {
		N int64 `seq:"none,gapless"`
	}
	text, signed, two, binary, none := []TextKey{}, []SignedKey{}, []TwoKeys{}, []BinaryKey{}, []NoKey{}
	for i := range int64(manyRecords) {
		n := i*7%manyRecords + 1 // in no key's order
		text = append(text, TextKey{fmt.Sprintf("%c%d", "aB"[i%2], i), n})
		signed = append(signed, SignedKey{i - 999, n}) // the thousandth key is 0
		two = append(two, TwoKeys{i % 3, i / 3, n})
		binary = append(binary, BinaryKey{[]byte{byte(i), 0xff, byte(i >> 8)}, n})
		none = append(none, NoKey{n})
	}
	onEachEngine(t, func(_ *testing.T, a *app) {
		a.holding(text, signed, two, binary, none).limitToOneConnection()
		for _, model := range []any{&TextKey{}, &SignedKey{}, &TwoKeys{}, &BinaryKey{}, &NoKey{}} {
			a.requireWhole(a.db, model, manyRecords)
		}
	})
}

func TestStoredNumbersAreReadInBatchesUnderAnyCondition(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding(oldInvoices(1, 2026, span(1, manyRecords)...), oldInvoices(2, 2026, 1))
		var largest int64
		require.NoError(t, a.db.Callback().Query().After("gorm:query").Register("largest", func(db *gorm.DB) {
			largest = max(largest, db.RowsAffected)
		}))
		ofFirstTenant := func(db *gorm.DB) *gorm.DB { return db.Where("tenant_id = 1").Or("tenant_id = 9") }
		for _, db := range []*gorm.DB{
			a.db.Where("tenant_id = ?", 1),
			a.db.Where(&OldInvoice{TenantID: 1}),
			a.db.Where("tenant_id = 1").Or("tenant_id = 9"),
			a.db.Where("tenant_id = 1\nor tenant_id = 9"),
			a.db.Or("tenant_id = 1"),
			a.db.Not("tenant_id = 2"),
			a.db.Scopes(ofFirstTenant),
			a.db.Model(&OldInvoice{}).Where("tenant_id = 1").Order("no DESC"),
			a.db.Where("tenant_id = 1").Select("id").Limit(5).Offset(2),
			a.db.Where("tenant_id = 1").Omit("no"),
			a.db.Table("old_invoices AS i").Where("i.tenant_id = 1"),
			a.db.Joins("JOIN (SELECT 1 AS id) chosen ON chosen.id = old_invoices.tenant_id"),
			a.db.Joins("JOIN (SELECT 1 AS id UNION ALL SELECT 1 UNION ALL SELECT 1) thrice ON thrice.id = old_invoices.tenant_id"),
		} {
			a.requireWhole(db, &OldInvoice{}, manyRecords)
		}
		require.Positive(t, largest)
		require.Less(t, largest, int64(manyRecords))
	})
}

func TestStoredNumbersAreReadFromTheTableGiven(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding([]Member{{ID: 40}})
		archive := a.bare().Table("former_members").Session(&gorm.Session{})
		require.NoError(t, archive.AutoMigrate(&Member{}))
		require.NoError(t, archive.Create([]Member{{ID: 1}, {ID: 2}}).Error)

		a.requireWhole(a.db.Table("former_members"), &Member{}, 2)
		a.requireWhole(a.db.Table("former_members AS f"), &Member{}, 2)
		require.Equal(t, map[string]int64{"former_members.id": 2}, a.counters())
	})
}

type Depot struct {
	ID     int64
	Region string
}

// Waybill's counter depends on a record that must be preloaded, and on a field that a hook sets.
type Waybill struct {
	ID      int64
	DepotID int64
	Depot   Depot
	Kind    string `gorm:"-"`
	N       int64  `seq:"waybill,scope=Region+Kind,gapless"`
}

func (w Waybill) Region() string { return w.Depot.Region }

func (w *Waybill) AfterFind(*gorm.DB) error {
	w.Kind = "road"
	return nil
}

func TestStoredNumbersAreReadWithPreloadsAndHooks(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding([]Waybill{{Depot: Depot{Region: "north"}, N: 1}}).limitToOneConnection()
		requireError(t, a.seq.Sync(a.db, &Waybill{}), seqplugin.ErrInvalidTag, "Waybill.N", "Region")

		a.requireWhole(a.db.Preload("Depot"), &Waybill{}, 1)
		a.requireWhole(a.db.Joins("Depot"), &Waybill{}, 1)
		require.Equal(t, map[string]int64{"waybill": 0, "waybill:s=north+road": 1}, a.counters())
		require.Equal(t, []string{"north", "road"}, a.auditOne(a.db.Preload("Depot"), &Waybill{}).Scope)
	})
}

func TestStoredNumbersAreReadFromThePrimary(t *testing.T) {
	primary := serverApp(t).holding(oldInvoices(1, 2026, 1, 2, 3), []Member{{ID: 40}}, []Waybill{{Depot: Depot{Region: "north"}, N: 1}})
	lagging := serverApp(t).holding(oldInvoices(1, 2026, 1), []Member{{ID: 4}}, []Waybill{{Depot: Depot{Region: "stale"}, N: 1}})
	replicas := []gorm.Dialector{lagging.server.Engine.DialectorOn(lagging.server.Open())}
	require.NoError(t, primary.db.Use(dbresolver.Register(dbresolver.Config{Replicas: replicas})))
	require.EqualValues(t, 1, primary.count(&OldInvoice{}), "the app's own reads go to the replica")

	require.NoError(t, primary.seq.Setup(t.Context(), &OldInvoice{}))
	next, err := primary.seq.Peek(primary.db, &OldInvoice{TenantID: 1}, "No")
	require.NoError(t, err)
	require.Equal(t, "INV-2026-00004", next)
	primary.requireWhole(primary.db, &OldInvoice{}, 3)
	require.EqualValues(t, 41, primary.createMember(primary.db))
	primary.requireWhole(primary.db.Preload("Depot"), &Waybill{}, 1)
	require.EqualValues(t, 1, primary.server.Int("SELECT value FROM t_sequence WHERE name = 'waybill:s=north+road'"))
	require.Empty(t, lagging.counters())
}

// Stamp has no primary key, and a scope that a hook sets.
type Stamp struct {
	Kind string `gorm:"-"`
	N    int64  `seq:"stamp,scope=Kind"`
}

func (s *Stamp) AfterFind(*gorm.DB) error {
	s.Kind = "road"
	return nil
}

func TestSyncAsksForAPrimaryKeyWhereItNeedsAHook(t *testing.T) {
	a := sqliteApp(t).holding([]Stamp{{N: 1}})
	requireError(t, a.seq.Sync(a.db, &Stamp{}), seqplugin.ErrInvalidTag, "Stamp.N", "Kind", "primary key")
}
