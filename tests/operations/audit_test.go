package operations

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestAuditFindsWhatWasPlanted(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding(
			models.OldInvoices(5, 2026, 1, 2), models.OldInvoices(4, 2026, 1), models.OldInvoices(3, 2026, 2, 1, 2, 3, 3, 3),
			models.OldInvoices(2, 2026, 3, 7, 4, 9), models.OldInvoices(1, 2025, 1, 2), models.OldInvoices(6, 2026, 1, 2),
		).Migrate(&models.OldInvoice{})
		require.NoError(t, a.DB.Where("tenant_id = 1").Delete(&models.OldInvoice{}).Error)
		a.Exec("DELETE FROM old_invoices WHERE no = 'INV-2026-00009' OR tenant_id = 6")
		a.Holding([]models.OldInvoice{{TenantID: 4, No: "inv-2026-00002"}, {TenantID: 4}},
			models.OldInvoices(5, 2026, 3), models.OldInvoices(7, 2026, 1))
		before := a.Counters()

		reports := a.Audit(a.DB, &models.OldInvoice{})
		require.Equal(t, []seqplugin.Report{
			{Row: "inv:s=1:p=2025", Scope: []string{"1"}, Period: "2025", Count: 2, Highest: 2, Value: 2, Remaining: 99997},
			{
				Row:       "inv:s=2:p=2026",
				Scope:     []string{"2"},
				Period:    "2026",
				Count:     3,
				Highest:   7,
				Value:     9,
				Remaining: 99990,
				Missing:   [][2]int64{{1, 2}, {5, 6}, {8, 9}},
			},
			{Row: "inv:s=3:p=2026", Scope: []string{"3"}, Period: "2026", Count: 6, Highest: 3, Value: 3, Remaining: 99996, Repeated: []int64{2, 3}},
			{Row: "inv:s=4", Scope: []string{"4"}, Remaining: 99999, Unreadable: []string{"inv-2026-00002"}},
			{Row: "inv:s=4:p=2026", Scope: []string{"4"}, Period: "2026", Count: 1, Highest: 1, Value: 1, Remaining: 99998},
			{Row: "inv:s=5:p=2026", Scope: []string{"5"}, Period: "2026", Count: 3, Highest: 3, Value: 2, Remaining: 99997},
			{Row: "inv:s=6:p=2026", Scope: []string{"6"}, Period: "2026", Value: 2, Remaining: 99997, Missing: [][2]int64{{1, 2}}},
			{Row: "inv:s=7:p=2026", Scope: []string{"7"}, Period: "2026", Count: 1, Highest: 1, Remaining: 99999},
		}, reports)
		for i, report := range reports {
			require.Equal(t, i == 0 || i == 4, report.OK(), report.Row)
		}
		require.Equal(t, before, a.Counters(), "an audit changes nothing")
	})
}

func TestAuditWithAConditionReportsOnlyTheCountersThatItReaches(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding(models.OldInvoices(1, 2026, 1, 2, 3, 4), models.OldInvoices(2, 2026, 1)).Migrate(&models.OldInvoice{})
		require.True(t, a.AuditOne(a.DB.Where("tenant_id = 2"), &models.OldInvoice{}).OK())
		require.Equal(t, [][2]int64{{1, 2}}, a.AuditOne(a.DB.Where("no > 'INV-2026-00002'"), &models.OldInvoice{}).Missing)
		require.Empty(t, a.Audit(a.DB.Where("tenant_id = 3"), &models.OldInvoice{}))
	})
}

func TestAuditCountsOneCounterOverAllItsModels(t *testing.T) {
	type Sale struct {
		ID int64
		No string `gorm:"size:16" seq:"paper,format=S{seq:3},gapless"`
	}
	type Refund struct {
		ID int64
		N  int8 `seq:"paper,gapless"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "paper", Min: 100, Max: 5000}).Migrate(&Sale{}, &Refund{})
		for _, record := range []any{&Sale{}, &Refund{}, &Sale{}} {
			a.Create(record)
		}
		whole := seqplugin.Report{Row: "paper", Count: 3, Highest: 102, Value: 102, Remaining: 25}
		require.Equal(t, whole, a.AuditOne(a.DB, &Sale{}, &Refund{}), "missing numbers start at min, and an int8 ends at 127")
		require.Equal(t, whole, a.AuditOne(a.DB, &Sale{}, &Refund{}, Sale{}), "a model that is given twice is read once")
		require.Equal(t, [][2]int64{{101, 101}}, a.AuditOne(a.DB, &Sale{}).Missing)

		a.Holding([]Refund{{N: 102}})
		require.Equal(t, []int64{102}, a.AuditOne(a.DB, &Sale{}, &Refund{}).Repeated)
	})
}

func TestAuditAllowsGapsInACachedCounter(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]models.Member{{ID: 4}, {ID: 40}})
		require.False(t, a.AuditOne(a.DB, &models.Member{}).OK(), "there is no sequence table yet")
		require.False(t, a.DB.Migrator().HasTable(&seqplugin.Sequence{}))

		models.CreateMember(a, a.DB)
		report := a.AuditOne(a.DB, &models.Member{})
		require.True(t, report.OK(), "%+v", report)
		require.Equal(t, []int64{3, 41}, []int64{report.Count, report.Highest})
	})
}

func TestAuditKeepsTheFirstHundredUnreadableValues(t *testing.T) {
	var invoices []models.OldInvoice
	var values []string
	for i := range 150 {
		values = append(values, fmt.Sprint("old ", i))
		invoices = append(invoices, models.OldInvoice{TenantID: 1, No: values[i]})
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&models.OldInvoice{}).Holding(slices.Clone(invoices))
		require.Equal(t, values[:100], a.AuditOne(a.DB, &models.OldInvoice{}).Unreadable)
	})
}

func TestAuditReportsALongOrEscapedScopeWhoseRecordsAreGone(t *testing.T) {
	type Slip struct {
		ID     int64
		Branch string
		N      int `seq:"slip,scope=Branch,gapless"`
	}
	type Other struct {
		ID int64
		N  int `seq:"slip2,gapless"`
	}
	const long = "A BRANCH WITH A NAME SO LONG THAT ITS ROW IS HASHED"
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Slip{}, &Other{}).Create([]Slip{{Branch: "São Paulo"}, {Branch: long}})
		a.Create(&Other{})
		a.Exec("DELETE FROM slips")

		reports := a.Audit(a.DB, &Slip{})
		require.Len(t, reports, 2)
		require.Equal(t, seqplugin.RowName("slip", long, ""), reports[0].Row)
		require.Equal(t, []string{"São Paulo"}, reports[1].Scope)
		for _, report := range reports {
			require.Equal(t, [][2]int64{{1, 1}}, report.Missing)
		}
	})
}

// The writer's commits are placed between Audit's queries, so each interleaving is certain.
func TestAuditIgnoresCommitsBetweenItsQueries(t *testing.T) {
	type Slip struct {
		ID       int64 `gorm:"primaryKey;autoIncrement:false"`
		TenantID int64
		N        int64 `seq:"slip,scope=TenantID,gapless"`
	}
	a := apptest.OnServer(t).Migrate(&Slip{})
	var slips []Slip
	for id := range int64(manyRecords) {
		slips = append(slips, Slip{ID: 1000 + id, TenantID: 1})
	}
	a.Create(slips)

	writer, written := a.AnotherProcess(), int64(0)
	write := func(*gorm.DB) {
		if written++; written < 100 {
			// One key is behind the reader and one ahead of it, and one counter is new.
			writer.Create([]Slip{{ID: written, TenantID: 1}, {ID: 10_000 + written, TenantID: 1}, {ID: 500 + written, TenantID: 1 + written}})
		}
	}
	require.NoError(t, a.DB.Callback().Query().Before("gorm:query").Register("write before", write))
	require.NoError(t, a.DB.Callback().Query().After("gorm:query").Register("write after", write))

	apptest.RequireAllOK(t, a.Audit(a.DB, &Slip{}))
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		apptest.RequireAllOK(t, a.Audit(tx, &Slip{}))
		return nil
	}))
	require.Greater(t, written, int64(4))
}

func TestAuditFindsNothingFalseWhileWritersCommitAndRollBack(t *testing.T) {
	type Slip struct {
		ID       int64 `seq:"slip_id"`
		TenantID int64
		N        int64 `seq:"slip,scope=TenantID,gapless"`
	}
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "slip_id", Step: 3}).Migrate(&Slip{})
	a.Create(&Slip{TenantID: 1})
	undo := errors.New("undo")
	write := func(db *gorm.DB) error {
		for i := range int64(40) {
			err := db.Transaction(func(tx *gorm.DB) error {
				if err := tx.Create(&Slip{TenantID: 1 + i/8}).Error; err != nil || i%3 != 0 {
					return err
				}
				return undo
			})
			if err != nil && !errors.Is(err, undo) {
				return err
			}
		}
		return nil
	}
	writers := []*apptest.App{a.AnotherProcess(), a.AnotherProcess(), a}
	var finished atomic.Int64
	apptest.Together(t, len(writers)+1, func(i int) error {
		if i < len(writers) {
			defer finished.Add(1)
			return write(writers[i].DB)
		}
		for finished.Load() < int64(len(writers)) {
			reports, err := a.Seq.Audit(a.DB, &Slip{})
			if err != nil || slices.ContainsFunc(reports, func(r seqplugin.Report) bool { return !r.OK() }) {
				return errors.Join(err, fmt.Errorf("%+v", reports))
			}
		}
		return nil
	})
	require.Len(t, a.Audit(a.DB, &Slip{}), 6)
}

func TestOneTenantsBrokenFormatIsReportedAndNamesTheRecord(t *testing.T) {
	type Slip struct {
		ID, TenantID int64
		Pattern      string
		No           string `gorm:"size:16"`
	}
	for _, options := range []string{"", ",gapless"} {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			a.Migrate(&Slip{}).Create([]Slip{{ID: 41, TenantID: 1, Pattern: "A{seq}"}, {ID: 42, TenantID: 2, Pattern: "B{seq}"}})
			a.Exec("UPDATE slips SET pattern = 'B{sq}' WHERE tenant_id = 2")

			reports := a.Audit(a.DB, &Slip{})
			require.Len(t, reports, 2)
			require.True(t, reports[0].OK(), "%+v", reports[0])
			require.Equal(t, [][]string{{"2"}, {"B1"}}, [][]string{reports[1].Scope, reports[1].Unreadable})
			apptest.RequireError(t, a.Seq.Sync(a.DB, &Slip{}), seqplugin.ErrInvalidTag, `ID "42"`, `"B1"`, "{sq}")

			a.Exec("UPDATE slips SET no = 'other' WHERE tenant_id = 1")
			apptest.RequireError(t, a.Seq.Sync(a.DB, &Slip{}), seqplugin.ErrInvalidTag, `ID "41"`, `"other"`)
		}, seqplugin.WithTag(Slip{}, "No", "slip,format=.Pattern,scope=TenantID"+options))
	}
}

func TestAuditKeepsNoNumbersThatThePrimaryKeyHoldsApart(t *testing.T) {
	type Plain struct {
		ID int64 `seq:"plain,timefloor"`
	}
	type Text struct {
		ID string `seq:"text,format={seq},timefloor"`
	}
	type Scoped struct {
		TenantID int64 `gorm:"primaryKey"`
		ID       int64 `gorm:"primaryKey" seq:"scoped,scope=TenantID,timefloor"`
	}
	const count = 20_000
	a := apptest.OnSQLite(t)
	a.Exec("CREATE TABLE events (id integer PRIMARY KEY, tenant_id integer)")
	a.Exec("WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < ?) "+
		"INSERT INTO events SELECT i * 1000, 7 FROM n", count)
	var live []int64 // the heap at each batch
	require.NoError(t, a.DB.Callback().Query().After("gorm:query").Register("heap", func(db *gorm.DB) {
		if db.RowsAffected > 1 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			live = append(live, int64(stats.HeapAlloc))
		}
	}))
	for _, model := range []any{&Plain{}, &Text{}, &Scoped{}} {
		live = nil
		require.EqualValues(t, count, a.AuditOne(a.DB.Table("events"), model).Count)
		require.Less(t, live[len(live)-1]-live[1], int64(8*count), "%T", model)
	}
}

func TestListAndAuditMeetEachOfManyCountersOnce(t *testing.T) {
	const tenants = 5100 // more than one statement returns
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		var rows []seqplugin.Sequence
		for _, tenant := range apptest.Span(1, tenants) {
			rows = append(rows, seqplugin.Sequence{Name: fmt.Sprintf("inv:s=%d:p=2026", tenant), Value: 1, Min: 1, Max: 99999, Step: 1})
		}
		require.NoError(t, a.Migrate(&models.OldInvoice{}).DB.CreateInBatches(rows, 300).Error)
		listed, err := a.Seq.List(t.Context())
		require.NoError(t, err)
		require.Equal(t, []int{tenants + 1, tenants + 1}, []int{len(listed), len(a.Counters())}, "all rows, and distinct ones")

		reports := a.Holding(models.OldInvoices(999, 2026, 1)).Audit(a.DB, &models.OldInvoice{}) // whose row sorts among the last
		require.Equal(t, tenants, len(reports))
		for _, report := range reports {
			require.Equal(t, report.Row == "inv:s=999:p=2026", report.OK(), report.Row)
		}
	})
}

func TestAuditLetsAWrappingCounterRepeatOnlyOnAnotherDay(t *testing.T) {
	type Token struct {
		ID int64
		No string `gorm:"size:16" seq:"token,format={yyyy}{MM}{dd}-{seq:1},step=1"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Token{}).Create(make([]Token, 9))
		a.Clock.Set(apptest.Christmas.AddDate(0, 0, 1))
		a.Create(make([]Token, 3))
		report := a.AuditOne(a.DB, &Token{})
		require.True(t, report.OK(), "%+v", report)
		require.Equal(t, []int64{12, 3}, []int64{report.Count, report.Value})

		a.Holding([]Token{{No: "20261226-2"}})
		require.Equal(t, []int64{2}, a.AuditOne(a.DB, &Token{}).Repeated)
	})
}
