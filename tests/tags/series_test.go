package tags

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// paper has all that a series can read. Each test gives No a tag with WithTag.
type paper struct {
	ID         int64
	TenantID   int64
	Branch     string
	Prefix     string
	Pattern    string
	Reset      string
	FirstMonth int
	Zone       string
	IssuedAt   *time.Time
	No         string `gorm:"size:64"`
}

func (p paper) asMap() map[string]any {
	return map[string]any{
		"TenantID": p.TenantID, "branch": p.Branch, "Prefix": p.Prefix, "pattern": p.Pattern,
		"Reset": p.Reset, "first_month": p.FirstMonth, "Zone": p.Zone, "issued_at": p.IssuedAt,
	}
}

func utc(dateTime string) *time.Time {
	at, err := time.Parse(time.DateTime, dateTime)
	if err != nil {
		panic(err)
	}
	return &at
}

// afresh is restart with no records and no rows but those that Setup makes.
func afresh(a *apptest.App, t *testing.T, model any, tag string) *apptest.App {
	t.Helper()
	b := a.Restart(t, model, tag)
	if !b.DB.Migrator().HasTable(model) {
		require.NoError(t, b.DB.AutoMigrate(model, &seqplugin.Sequence{}))
	}
	require.NoError(t, b.DB.Unscoped().Where("1 = 1").Delete(model).Error)
	b.Exec("DELETE FROM t_sequence")
	require.NoError(t, b.Seq.Setup(t.Context(), model))
	return b
}

// cachedAndGapless runs test on each engine with the tag, and with gapless added.
func cachedAndGapless(t *testing.T, model any, tag string, test func(*testing.T, *apptest.App)) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		t.Run("cached", func(t *testing.T) { test(t, afresh(a, t, model, tag)) })
		t.Run("gapless", func(t *testing.T) { test(t, afresh(a, t, model, tag+",gapless")) })
	})
}

// storedNos returns the No of each record, in the order of their keys.
func storedNos(a *apptest.App, model any) (nos []string) {
	a.T.Helper()
	require.NoError(a.T, a.DB.Model(model).Order("id").Pluck("no", &nos).Error)
	return nos
}

func peekNo(a *apptest.App, record any) string {
	a.T.Helper()
	no, err := a.Seq.Peek(a.DB, record, "No")
	require.NoError(a.T, err)
	return no
}

func rowNameOfNo(a *apptest.App, record any) string {
	a.T.Helper()
	name, err := a.Seq.RowNameOf(record, "No")
	require.NoError(a.T, err)
	return name
}

// numbered is a record, the number that it must get, and the row that must count it.
type numbered struct {
	paper   paper
	no, row string
}

type series struct {
	name, tag string
	records   []numbered
}

// The row names here are stored in users' tables. None may ever change.
var everySeries = []series{
	{"several scopes", "s,format=N{seq},scope=TenantID+Branch", []numbered{
		{paper{TenantID: 7, Branch: "BLR"}, "N1", "s:s=7+%42%4c%52"},
		{paper{TenantID: 7, Branch: "blr"}, "N1", "s:s=7+blr"},
		{paper{TenantID: -8, Branch: "BLR"}, "N1", "s:s=-8+%42%4c%52"},
		{paper{TenantID: 7, Branch: "BLR"}, "N2", "s:s=7+%42%4c%52"},
	}},
	{"a plus in a scope", "s,format=N{seq},scope=.Branch + prefix", []numbered{
		{paper{Branch: "a", Prefix: "b"}, "N1", "s:s=a+b"},
		{paper{Branch: "a+b", Prefix: "c"}, "N1", "s:s=a%2bb+c"},
		{paper{Branch: "a", Prefix: "b+c"}, "N1", "s:s=a+b%2bc"},
		{paper{Branch: "a", Prefix: "b:p=2026"}, "N1", "s:s=a+b%3ap%3d2026"},
	}},
	{"a plus in a single scope", "s,format={scope}/{seq},scope=.Branch", []numbered{
		{paper{Branch: "a+b"}, "a+b/1", "s:s=a%2bb"},
	}},
	{"printed values", "s,format={.Prefix}-{.TenantID}-{seq:3}", []numbered{
		{paper{Prefix: "INV", TenantID: 7}, "INV-7-001", "s"},
		{paper{Prefix: "发票", TenantID: -1}, "发票--1-002", "s"},
		{paper{Prefix: "{seq}{.Zone}%d'?", TenantID: 7, Zone: "secret"}, "{seq}{.Zone}%d'?-7-003", "s"},
		{paper{}, "-0-004", "s"},
	}},
	{"format from the record", "s,format=.Pattern,fields=Prefix+Zone,scope=TenantID,code=X", []numbered{
		{paper{TenantID: 1, Pattern: "INV-{yyyy}-{seq:5}"}, "INV-2026-00001", "s:s=1"},
		{paper{TenantID: 2, Pattern: "{.Prefix}, {.TenantID}/{seq}", Prefix: "{dd}"}, "{dd}, 2/1", "s:s=2"},
		{paper{TenantID: 1, Pattern: " {code}{scope}.{dd}{MM}{yy}.{seq:2+} "}, "X1.251226.02", "s:s=1"},
	}},
	{"period from the record", "s,format={yyyy}{MM}{dd}({.Reset})-{seq},reset=.Reset", []numbered{
		{paper{}, "20261225()-1", "s"},
		{paper{Reset: "never"}, "20261225(never)-2", "s"},
		{paper{Reset: "yearly"}, "20261225(yearly)-1", "s:p=2026"},
		{paper{Reset: " Monthly"}, "20261225( Monthly)-1", "s:p=202612"},
		{paper{Reset: "DAILY"}, "20261225(DAILY)-1", "s:p=20261225"},
	}},
	{"a zone and the clock", "s,format={yyyy}{MM}{dd}-{seq},reset=daily,zone=Pacific/Auckland", []numbered{
		{paper{}, "20261226-1", "s:p=20261226"},
	}},
	{"zone from the record", "s,format={yyyy}{MM}{dd}-{seq},reset=daily,zone=.Zone", []numbered{
		{paper{Zone: "Pacific/Auckland"}, "20261226-1", "s:p=20261226"},
		{paper{Zone: "Asia/Tokyo"}, "20261225-1", "s:p=20261225"},
		{paper{}, "20261225-2", "s:p=20261225"},
	}},
	{"the ends of a fiscal year in two zones", "s,format={fy}-{fyend:2}/{seq},reset=yearly,fiscal=4,zone=.Zone,date=.IssuedAt", []numbered{
		{paper{Zone: "Asia/Kolkata", IssuedAt: utc("2026-03-31 18:29:59")}, "2025-26/1", "s:p=2025"},
		{paper{Zone: "Asia/Kolkata", IssuedAt: utc("2026-03-31 18:30:00")}, "2026-27/1", "s:p=2026"},
		{paper{Zone: "America/Toronto", IssuedAt: utc("2026-04-01 03:59:59")}, "2025-26/2", "s:p=2025"},
		{paper{Zone: "America/Toronto", IssuedAt: utc("2026-04-01 04:00:00")}, "2026-27/2", "s:p=2026"},
	}},
	{"daylight saving time at midnight", "s,format={yy}{MM}{dd}-{seq},reset=daily,zone=America/Sao_Paulo,date=issued_at", []numbered{
		// 4 November 2018 began at 01:00.
		{paper{IssuedAt: utc("2018-11-04 02:59:59")}, "181103-1", "s:p=20181103"},
		{paper{IssuedAt: utc("2018-11-04 03:00:00")}, "181104-1", "s:p=20181104"},
		// 16 February 2019 had its last hour twice.
		{paper{IssuedAt: utc("2019-02-17 01:59:59")}, "190216-1", "s:p=20190216"},
		{paper{IssuedAt: utc("2019-02-17 02:00:00")}, "190216-2", "s:p=20190216"},
		{paper{IssuedAt: utc("2019-02-17 03:00:00")}, "190217-1", "s:p=20190217"},
	}},
	{"a leap day", "s,format={fyend}/{MM}{dd}/{seq},reset=yearly,fiscal=3,date=IssuedAt", []numbered{
		{paper{IssuedAt: utc("2028-02-29 23:59:59")}, "2028/0229/1", "s:p=2027"},
		{paper{IssuedAt: utc("2028-03-01 00:00:00")}, "2029/0301/1", "s:p=2028"},
	}},
	{"a backdated record", "s,format={fy:2}{fyend:2}-{seq},reset=yearly,fiscal=4,date=IssuedAt", []numbered{
		{paper{}, "2627-1", "s:p=2026"},
		{paper{IssuedAt: utc("2026-05-01 00:00:00")}, "2627-2", "s:p=2026"},
		{paper{IssuedAt: utc("2000-01-01 00:00:00")}, "9900-1", "s:p=1999"},
		{paper{}, "2627-3", "s:p=2026"},
	}},
	{"first month from the record", "s,format={fy}-{fyend}/{seq},reset=yearly,fiscal=.FirstMonth,date=IssuedAt", []numbered{
		{paper{IssuedAt: utc("2026-06-30 00:00:00")}, "2026-2026/1", "s:p=2026"},
		{paper{FirstMonth: 6, IssuedAt: utc("2026-06-30 00:00:00")}, "2026-2027/2", "s:p=2026"},
		{paper{FirstMonth: 7, IssuedAt: utc("2026-06-30 00:00:00")}, "2025-2026/1", "s:p=2025"},
	}},
	{"months of a fiscal year", "s,format={fy}/{MM}/{seq},reset=monthly,fiscal=4,date=IssuedAt", []numbered{
		{paper{IssuedAt: utc("2027-02-01 00:00:00")}, "2026/02/1", "s:p=202702"},
	}},
	{"a check digit", "s,format=R{yy}-{seq:3}{check:luhn}", []numbered{
		{paper{}, "R26-0018", "s"},
		{paper{}, "R26-0026", "s"},
	}},
	{"a branch's fiscal year", "s,format={.Branch}/{fy:2}-{fyend:2}/{seq:4+},scope=TenantID+Branch,reset=yearly,fiscal=4,zone=.Zone", []numbered{
		{paper{TenantID: 7, Branch: "BLR", Zone: "Asia/Kolkata"}, "BLR/26-27/0001", "s:s=7+%42%4c%52:p=2026"},
		{paper{TenantID: 7, Branch: "DEL", Zone: "Asia/Kolkata"}, "DEL/26-27/0001", "s:s=7+%44%45%4c:p=2026"},
		{paper{TenantID: 7, Branch: "BLR", Zone: "Asia/Kolkata"}, "BLR/26-27/0002", "s:s=7+%42%4c%52:p=2026"},
	}},
	{"all from the record", "s,format=.Pattern,fields=Prefix,scope=TenantID+Branch,reset=.Reset,fiscal=.FirstMonth,zone=.Zone,date=IssuedAt", []numbered{
		{paper{
			TenantID:   1,
			Branch:     "a",
			Pattern:    "{.Branch}/{fy}/{seq:4+}",
			Reset:      "yearly",
			FirstMonth: 4,
			Zone:       "Asia/Kolkata",
			IssuedAt:   utc("2026-03-31 20:00:00"),
		}, "a/2026/0001", "s:s=1+a:p=2026"},
		{paper{
			TenantID: 2,
			Branch:   "a",
			Pattern:  "{yyyy}{MM}-{seq:3}",
			Reset:    "monthly",
			Zone:     "America/Toronto",
			IssuedAt: utc("2026-04-01 02:00:00"),
		}, "202603-001", "s:s=2+a:p=202603"},
		{paper{TenantID: 3, Branch: "a", Pattern: "{.Prefix}{seq:2}{check:luhn}", Prefix: "K"}, "K018", "s:s=3+a"},
		{
			paper{TenantID: 4, Branch: "a", Pattern: "{yy}{MM}{dd}{seq}", Reset: "daily", Zone: "Pacific/Auckland"},
			"2612261",
			"s:s=4+a:p=20261226",
		},
		{
			paper{TenantID: 1, Branch: "a", Pattern: "{.Branch}/{fy}/{seq:4+}", Reset: "yearly", FirstMonth: 4, Zone: "Asia/Kolkata"},
			"a/2026/0002",
			"s:s=1+a:p=2026",
		},
	}},
}

func (s series) papers() (papers []paper) {
	for _, r := range s.records {
		papers = append(papers, r.paper)
	}
	return papers
}

// counts returns how many records each row counts.
func (s series) counts() map[string]int64 {
	counts := map[string]int64{}
	for _, r := range s.records {
		counts[r.row]++
	}
	return counts
}

func (s series) requireStored(a *apptest.App) {
	a.T.Helper()
	var want []string
	for _, r := range s.records {
		want = append(want, r.no)
	}
	require.Equal(a.T, want, storedNos(a, &paper{}))
}

// forEverySeries runs test for each series, cached and gapless, with options added to its tag.
func forEverySeries(t *testing.T, options string, test func(*testing.T, *apptest.App, series)) {
	t.Parallel()
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		for _, s := range everySeries {
			for mode, option := range map[string]string{"cached": "", "gapless": ",gapless"} {
				s := series{s.name, s.tag + option + options, s.records}
				t.Run(s.name+"/"+mode, func(t *testing.T) { test(t, afresh(a, t, &paper{}, s.tag), s) })
			}
		}
	})
}

func TestSeriesNumbersARecordAsPeekAndRowNameOfForetell(t *testing.T) {
	forEverySeries(t, "", func(t *testing.T, a *apptest.App, s series) {
		for _, r := range s.records {
			require.Equal(t, r.row, rowNameOfNo(a, &r.paper))
			require.Equal(t, r.no, peekNo(a, &r.paper))
			a.Create(&r.paper)
			require.Equal(t, r.no, r.paper.No)
			require.Positive(t, a.Row(r.row).Value)
		}
		s.requireStored(a)
	})
}

func TestSeriesNumbersMaps(t *testing.T) {
	forEverySeries(t, "", func(t *testing.T, a *apptest.App, s series) {
		for _, r := range s.records {
			record := r.paper.asMap()
			require.NoError(t, a.DB.Model(&paper{}).Create(record).Error)
			require.Equal(t, r.no, record["no"])
		}
		s.requireStored(a)
	})
}

func TestSeriesNumbersDraftsFromWhatIsStored(t *testing.T) {
	forEverySeries(t, ",manual", func(t *testing.T, a *apptest.App, s series) {
		drafts := s.papers()
		a.Create(drafts)
		for i, r := range s.records {
			require.Empty(t, drafts[i].No)
			keyOnly := paper{ID: drafts[i].ID}
			require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return a.Seq.Assign(tx, &keyOnly) }))
			require.Equal(t, r.no, keyOnly.No)
		}
		s.requireStored(a)
	})
}

func TestSeriesNumbersABatchThatAuditAndSyncReadBack(t *testing.T) {
	forEverySeries(t, "", func(t *testing.T, a *apptest.App, s series) {
		a.Create(s.papers())
		s.requireStored(a)

		reports, err := a.Seq.Audit(a.DB, &paper{})
		require.NoError(t, err)
		var rows []string
		counts := s.counts()
		for _, report := range reports {
			rows = append(rows, report.Row)
			require.True(t, report.OK(), "%+v", report)
			require.Equal(t, counts[report.Row], report.Count, report.Row)
			require.Equal(t, counts[report.Row], report.Highest, report.Row)
		}
		require.Equal(t, slices.Sorted(maps.Keys(counts)), rows)

		a.Exec("DELETE FROM t_sequence")
		b := a.Restart(t, &paper{}, s.tag)
		require.NoError(t, b.Seq.Sync(b.DB, &paper{}))
		for row, count := range counts {
			require.Equal(t, count, b.Row(row).Value, row)
		}
	})
}

func TestPaddedNumberGrowsInsteadOfRunningOut(t *testing.T) {
	cachedAndGapless(t, &paper{}, "s,format=N{seq:4+}", func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.Seq.Advance(t.Context(), "s", 9998))
		a.Create(make([]paper, 3))
		require.Equal(t, []string{"N9999", "N10000", "N10001"}, storedNos(a, &paper{}))
		reports, err := a.Seq.Audit(a.DB, &paper{})
		require.NoError(t, err)
		require.Empty(t, reports[0].Unreadable)
		require.EqualValues(t, 10001, reports[0].Highest)
	})
}

func TestGrowingNumberEndsWithItsColumn(t *testing.T) {
	type stub struct {
		ID     int64
		Prefix string
		No     string `gorm:"size:4"`
	}
	cachedAndGapless(t, &stub{}, "s,format={.Prefix}-{seq:1+}", func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.Seq.Advance(t.Context(), "s", 98))
		a.Create(&stub{Prefix: "单"})
		apptest.RequireError(t, a.DB.Create(&stub{Prefix: "单"}).Error, seqplugin.ErrExhausted, "stub.No")
		require.Equal(t, []string{"单-99"}, storedNos(a, &stub{}))
	})
}

func TestLuhnDigitAgreesWithPublishedExamples(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a = afresh(a, t, &paper{}, "s,format={seq:1+}{check:luhn},gapless")
		// The usual worked example, an IMEI, and Visa's test card.
		for _, valid := range []int64{79927398713, 490154203237518, 4111111111111111} {
			require.NoError(t, a.Seq.Advance(t.Context(), "s", valid/10-1))
			var p paper
			a.Create(&p)
			require.Equal(t, fmt.Sprint(valid), p.No)
		}
	})
}

func TestSetupSizesTheRowsOfOpenEndedSeries(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		growing := afresh(a, t, &paper{}, "s,format=N{seq:4+}").Row("s")
		require.EqualValues(t, 1<<53-1, growing.Max)
		fromRecord := afresh(a, t, &paper{}, "s,format=.Pattern").Row("s")
		require.EqualValues(t, 1<<53-1, fromRecord.Max)
		require.EqualValues(t, 1, fromRecord.Step)
	})
}

func TestSeriesWithAZoneOrSettingsNeverWraps(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		for tag, wraps := range map[string]bool{
			"s,format={yyyy}{MM}{dd}-{seq}":                 true,
			"s,format={yyyy}{MM}{dd}-{seq},zone=Asia/Tokyo": false,
			"s,format={yyyy}{MM}{dd}-{seq},zone=.Zone":      false,
			"s,format={yyyy}{MM}{dd}-{seq},reset=.Reset":    false,
			"s,format=.Pattern":                             false,
		} {
			b := afresh(a, t, &paper{}, tag)
			b.Exec("UPDATE t_sequence SET value = max")
			err := b.DB.Create(&paper{Pattern: "{yyyy}{MM}{dd}-{seq}"}).Error
			if wraps {
				require.NoError(t, err, tag)
			} else {
				require.ErrorIs(t, err, seqplugin.ErrExhausted, tag)
			}
		}
	})
}

func TestBranchesOfATenantNumberTheirFiscalYearsAtOnce(t *testing.T) {
	type branchInvoice struct {
		gorm.Model
		TenantID int64
		Branch   string
		Zone     string `gorm:"-"`
		No       string `gorm:"size:32" seq:"invoice,format={.Branch}/{fy:2}-{fyend:2}/{seq:4+},scope=TenantID+Branch,reset=yearly,fiscal=4,zone=.Zone,gapless"`
	}
	a := apptest.OnServer(t).Migrate(&branchInvoice{})
	a.Clock.Set(*utc("2026-03-31 18:30:00"))
	apptest.Together(t, 4, func(int) error {
		return a.DB.Create([]branchInvoice{
			{TenantID: 7, Branch: "BLR", Zone: "Asia/Kolkata"}, {TenantID: 7, Branch: "LON", Zone: "Europe/London"},
		}).Error
	})
	require.ElementsMatch(t, []string{
		"BLR/26-27/0001", "BLR/26-27/0002", "BLR/26-27/0003", "BLR/26-27/0004",
		"LON/25-26/0001", "LON/25-26/0002", "LON/25-26/0003", "LON/25-26/0004",
	}, storedNos(a, &branchInvoice{}))

	reports, err := a.Seq.Audit(a.DB, &branchInvoice{})
	require.NoError(t, err)
	require.Len(t, reports, 2)
	require.True(t, reports[0].OK() && reports[1].OK(), "the printed year tells the period, though the zone is not stored: %+v", reports)
}
