package operations

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/plugin/dbresolver"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

// manyRecords is more than Sync and Audit read at a time.
const manyRecords = 2500

// requireWhole checks that Sync and Audit each see the numbers 1 to n exactly once.
func requireWhole(a *apptest.App, db *gorm.DB, model any, n int64) {
	a.T.Helper()
	require.NoError(a.T, a.Seq.Sync(db, model))
	report := a.AuditOne(db, model)
	require.True(a.T, report.OK(), "%+v", report)
	require.Equal(a.T, []int64{n, n, n}, []int64{report.Count, report.Highest, report.Value})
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
	apptest.OnEachEngine(t, func(_ *testing.T, a *apptest.App) {
		a.Holding(text, signed, two, binary, none).LimitToOneConnection()
		for _, model := range []any{&TextKey{}, &SignedKey{}, &TwoKeys{}, &BinaryKey{}, &NoKey{}} {
			requireWhole(a, a.DB, model, manyRecords)
		}
	})
}

func TestStoredNumbersAreReadInBatchesUnderAnyCondition(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding(models.OldInvoices(1, 2026, apptest.Span(1, manyRecords)...), models.OldInvoices(2, 2026, 1))
		var largest int64
		require.NoError(t, a.DB.Callback().Query().After("gorm:query").Register("largest", func(db *gorm.DB) {
			largest = max(largest, db.RowsAffected)
		}))
		ofFirstTenant := func(db *gorm.DB) *gorm.DB { return db.Where("tenant_id = 1").Or("tenant_id = 9") }
		for _, db := range []*gorm.DB{
			a.DB.Where("tenant_id = ?", 1),
			a.DB.Where(&models.OldInvoice{TenantID: 1}),
			a.DB.Where("tenant_id = 1").Or("tenant_id = 9"),
			a.DB.Where("tenant_id = 1\nor tenant_id = 9"),
			a.DB.Or("tenant_id = 1"),
			a.DB.Not("tenant_id = 2"),
			a.DB.Scopes(ofFirstTenant),
			a.DB.Model(&models.OldInvoice{}).Where("tenant_id = 1").Order("no DESC"),
			a.DB.Where("tenant_id = 1").Select("id").Limit(5).Offset(2),
			a.DB.Where("tenant_id = 1").Omit("no"),
			a.DB.Table("old_invoices AS i").Where("i.tenant_id = 1"),
			a.DB.Joins("JOIN (SELECT 1 AS id) chosen ON chosen.id = old_invoices.tenant_id"),
			a.DB.Joins("JOIN (SELECT 1 AS id UNION ALL SELECT 1 UNION ALL SELECT 1) thrice ON thrice.id = old_invoices.tenant_id"),
		} {
			requireWhole(a, db, &models.OldInvoice{}, manyRecords)
		}
		require.Positive(t, largest)
		require.Less(t, largest, int64(manyRecords))
	})
}

func TestStoredNumbersAreReadFromTheTableGiven(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]models.Member{{ID: 40}})
		archive := a.WithoutPlugin().Table("former_members").Session(&gorm.Session{})
		require.NoError(t, archive.AutoMigrate(&models.Member{}))
		require.NoError(t, archive.Create([]models.Member{{ID: 1}, {ID: 2}}).Error)

		requireWhole(a, a.DB.Table("former_members"), &models.Member{}, 2)
		requireWhole(a, a.DB.Table("former_members AS f"), &models.Member{}, 2)
		require.Equal(t, map[string]int64{"former_members.id": 2}, a.Counters())
	})
}

func TestStoredNumbersAreReadWithPreloadsAndHooks(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]models.Waybill{{Depot: models.Depot{Region: "north"}, N: 1}}).LimitToOneConnection()
		apptest.RequireError(t, a.Seq.Sync(a.DB, &models.Waybill{}), seqplugin.ErrInvalidTag, "Waybill.N", "Region")

		requireWhole(a, a.DB.Preload("Depot"), &models.Waybill{}, 1)
		requireWhole(a, a.DB.Joins("Depot"), &models.Waybill{}, 1)
		require.Equal(t, map[string]int64{"waybill": 0, "waybill:s=north+road": 1}, a.Counters())
		require.Equal(t, []string{"north", "road"}, a.AuditOne(a.DB.Preload("Depot"), &models.Waybill{}).Scope)
	})
}

func TestStoredNumbersAreReadFromThePrimary(t *testing.T) {
	primary := apptest.OnServer(t).Holding(models.OldInvoices(1, 2026, 1, 2, 3),
		[]models.Member{{ID: 40}}, []models.Waybill{{Depot: models.Depot{Region: "north"}, N: 1}})
	lagging := apptest.OnServer(t).Holding(models.OldInvoices(1, 2026, 1),
		[]models.Member{{ID: 4}}, []models.Waybill{{Depot: models.Depot{Region: "stale"}, N: 1}})
	replicas := []gorm.Dialector{lagging.Server.Engine.DialectorOn(lagging.Server.Open())}
	require.NoError(t, primary.DB.Use(dbresolver.Register(dbresolver.Config{Replicas: replicas})))
	require.EqualValues(t, 1, primary.Count(&models.OldInvoice{}), "the app's own reads go to the replica")

	require.NoError(t, primary.Seq.Setup(t.Context(), &models.OldInvoice{}))
	next, err := primary.Seq.Peek(primary.DB, &models.OldInvoice{TenantID: 1}, "No")
	require.NoError(t, err)
	require.Equal(t, "INV-2026-00004", next)
	requireWhole(primary, primary.DB, &models.OldInvoice{}, 3)
	require.EqualValues(t, 41, models.CreateMember(primary, primary.DB))
	requireWhole(primary, primary.DB.Preload("Depot"), &models.Waybill{}, 1)
	require.EqualValues(t, 1, primary.Server.Int("SELECT value FROM t_sequence WHERE name = 'waybill:s=north+road'"))
	require.Empty(t, lagging.Counters())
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
	a := apptest.OnSQLite(t).Holding([]Stamp{{N: 1}})
	apptest.RequireError(t, a.Seq.Sync(a.DB, &Stamp{}), seqplugin.ErrInvalidTag, "Stamp.N", "Kind", "primary key")
}

func TestDefaultContextTimeoutLimitsEachStatementOfAScan(t *testing.T) {
	const limit = 500 * time.Millisecond
	apptest.OnEachEngine(t, func(t *testing.T, old *apptest.App) {
		old.Holding(models.OldInvoices(1, 2026, 1, 2, 3))
		a := apptest.Open(t, old.DB.Dialector, &gorm.Config{DefaultContextTimeout: limit})
		require.NoError(t, a.DB.Callback().Query().After("gorm:query").Register("use up the limit", func(db *gorm.DB) {
			if !db.DryRun && db.RowsAffected > 0 {
				<-db.Statement.Context.Done()
			}
		}))
		requireWhole(a, a.DB, &models.OldInvoice{}, 3)
	})
}
