package tags

import (
	"database/sql"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

var utcPlus8 = time.FixedZone("UTC+8", 8*3600)

// These names are stored in users' tables. None may ever change.
func TestDerivedRowNamesAreGolden(t *testing.T) {
	for _, c := range [][4]string{
		{"invoice", "", "", "invoice"},
		{"invoice", "7", "", "invoice:s=7"},
		{"invoice", "", "202612", "invoice:p=202612"},
		{"Invoice", "-7", "20261225", "Invoice:s=-7:p=20261225"},
		{"invoice", "ACME", "2026", "invoice:s=%41%43%4d%45:p=2026"},
		{"invoice", "a_b-c d:p=1'%", "", "invoice:s=a_b-c%20d%3ap%3d1%27%25"},
		{"invoice", "北京", "", "invoice:s=%e5%8c%97%e4%ba%ac"},
		{"invoice", strings.Repeat("x", 90), "", "invoice:s=" + strings.Repeat("x", 90)},
		{"invoice", strings.Repeat("x", 91), "", "invoice:s=" + strings.Repeat("x", 55) + ":h=523b6bb4e3dc1b15cdf963c9fe90c47d"},
		{"invoice", strings.Repeat("x", 300), "2026", "invoice:s=" + strings.Repeat("x", 55) + ":h=896adcd66801270c2593f866216cf367"},
		{strings.Repeat("单", 33), "7", "", strings.Repeat("单", 21) + ":h=99f579b1664b09ebd719bbcf02bc66da"},
	} {
		require.Equal(t, c[3], seqplugin.RowName(c[0], c[1], c[2]))
	}
}

func TestPeriodsTurnAtMidnightInTheConfiguredZone(t *testing.T) {
	type Counts struct {
		Day   string `seq:"day,format={yy}{MM}{dd}-{seq},reset=daily"`
		Month int    `seq:"month,reset=monthly"`
		Year  string `seq:"year,string,code=-,reset=yearly"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "year", Max: 99}).Migrate(&Counts{})
		for _, step := range []struct {
			utc  string
			want Counts
		}{
			{"2026-11-30 15:59:59", Counts{"261130-1", 1, "20261130-01"}},
			{"2026-12-30 16:00:00", Counts{"261231-1", 1, "20261231-02"}},
			{"2026-12-31 15:59:59", Counts{"261231-2", 2, "20261231-03"}},
			{"2026-12-31 16:00:00", Counts{"270101-1", 1, "20270101-01"}},
			{"2026-12-31 15:59:58", Counts{"261231-3", 3, "20261231-04"}}, // the clock steps back
			{"2026-12-31 16:00:01", Counts{"270101-2", 2, "20270101-02"}},
		} {
			now, err := time.Parse(time.DateTime, step.utc)
			require.NoError(t, err)
			a.Clock.Set(now)
			var got Counts
			a.Create(&got)
			require.Equal(t, step.want, got)
		}
		for _, name := range []string{"day:p=20261231", "month:p=202612", "year:p=2026"} {
			require.Positive(t, a.Row(name).Value)
		}
	}, seqplugin.WithLocation(utcPlus8))
}

type Ticket struct {
	No string `gorm:"size:20;unique" seq:"ticket,format={yyyy}{MM}{dd}-{seq:2},reset=daily"`
}

func TestBatchAcrossMidnightPrintsTheDateOfItsCounter(t *testing.T) {
	var readings atomic.Int64
	ticking := func() time.Time { return time.Date(2026, 12, 25, 15, 59, 57+int(readings.Add(1)), 0, time.UTC) }
	a := apptest.OnServer(t, seqplugin.WithLocation(utcPlus8), seqplugin.WithClock(ticking)).Migrate(&Ticket{})
	tickets := make([]Ticket, 40)
	require.NoError(t, a.DB.CreateInBatches(tickets, 10).Error)

	perDay := map[string]int{}
	for _, ticket := range tickets {
		day := ticket.No[:8]
		perDay[day]++
		require.Equal(t, fmt.Sprintf("%s-%02d", day, perDay[day]), ticket.No)
	}
	require.Len(t, perDay, 2)
	for day, n := range perDay {
		require.EqualValues(t, n, a.Row("ticket:p="+day).Value)
	}
}

func TestHundredthNumberOfTheDayIsExhausted(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		tickets := make([]Ticket, 99)
		a.Migrate(&Ticket{}).Create(tickets)
		require.Equal(t, "20261225-99", tickets[98].No)
		apptest.RequireError(t, a.DB.Create(&Ticket{}).Error, seqplugin.ErrExhausted, "ticket:p=20261225")
		a.Clock.Set(apptest.Christmas.AddDate(0, 0, 1))
		a.Create(&Ticket{})
	})
}

func TestDateFieldReplacesTheClock(t *testing.T) {
	type Letter struct {
		SentAt sql.NullTime
		No     string `seq:"letter,format={yyyy}/{seq},reset=yearly,date=SentAt"`
		Stamp  string `seq:"stamp,format={MM}{dd}.{seq},date=SentAt"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		newYear := time.Date(2019, 12, 31, 16, 0, 0, 0, time.UTC)
		letters := []Letter{{SentAt: sql.NullTime{Time: newYear, Valid: true}}, {}}
		a.Migrate(&Letter{}).Create(letters)
		require.Equal(t, []string{"2020/1", "0101.1", "2026/1", "1225.2"},
			[]string{letters[0].No, letters[0].Stamp, letters[1].No, letters[1].Stamp})

		entry := map[string]any{"SentAt": newYear}
		require.NoError(t, a.DB.Model(&Letter{}).Create(entry).Error)
		require.Equal(t, "2020/2", entry["no"])
		apptest.RequireError(t, a.DB.Model(&Letter{}).Create(map[string]any{"sent_at": "2020-01-01"}).Error, nil, "Letter.No", "time.Time")
	}, seqplugin.WithLocation(utcPlus8))
}

func TestDerivedRowTakesItsSettingsOnFirstUseAndNeverWraps(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "s", Code: "X", Value: 500, Min: 10, Max: 50_009, Step: 400})
		name := seqplugin.RowName("s", "acme", "2026")
		require.EqualValues(t, 10, a.Next(name))
		row := a.Row(name)
		row.Value = 0
		require.Equal(t, seqplugin.Sequence{Name: name, Code: "X", Min: 10, Max: 50_009, Step: 50}, row)
		require.EqualValues(t, 500, a.Row("s").Value)

		require.NoError(t, a.Seq.Advance(t.Context(), name, 50_009))
		apptest.RequireError(t, a.NextErr(name), seqplugin.ErrExhausted, name)
	})
}

type Shelf struct {
	Owner string
	N     int `seq:"shelf,scope=Owner"`
}

func TestAwkwardScopesStayApart(t *testing.T) {
	long := strings.Repeat("x", 300)
	owners := []string{"acme", "ACME", "acme ", "acmé", `a'b"c\`, "a:p=2026", "a%3ap%3d2026", "北京", "背景",
		long, long + "y", strings.Repeat("北", 300)}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Shelf{})
		for round := range 2 {
			for _, owner := range owners {
				shelf := Shelf{Owner: owner}
				a.Create(&shelf)
				require.Equal(t, round+1, shelf.N, owner)
			}
		}
		require.NoError(t, a.Seq.Advance(t.Context(), seqplugin.RowName("shelf", long+"z", ""), 417))
		shelf := Shelf{Owner: long + "z"}
		a.Create(&shelf)
		require.Equal(t, 418, shelf.N)
	})
}

type (
	Branch struct {
		ID int64 `seq:"branch_id"`
	}
	Voucher struct {
		BranchID *int64
		Branch   *Branch
		Region   string
		No       string `seq:"voucher,format={scope}/{seq},scope=BranchID"`
		InRegion uint8  `seq:"in_region,scope=Region"`
	}
)

func (v *Voucher) BeforeCreate(*gorm.DB) error {
	v.Region = "north"
	return nil
}

func TestScopeMayComeFromAHookOrABelongsTo(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		vouchers := []Voucher{{Branch: &Branch{}}, {Branch: &Branch{}}}
		a.Migrate(&Branch{}, &Voucher{}).Create(vouchers)
		require.Equal(t, []any{"1/1", uint8(1), "2/1", uint8(2)}, []any{
			vouchers[0].No, vouchers[0].InRegion, vouchers[1].No, vouchers[1].InRegion,
		})

		apptest.RequireError(t, a.DB.Create(&Voucher{}).Error, nil, "Voucher.No", "BranchID", "zero or nil")
		require.EqualValues(t, 2, a.Count(&Voucher{}))
	})
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestIdleScopesReleaseTheirMemory(t *testing.T) {
	server := testdb.New(t)
	// The bubble's clock stands still while the server works, and jumps over a sleep.
	synctest.Test(t, func(t *testing.T) { idleScopesReleaseTheirMemory(t, apptest.On(t, server)) })
}

func idleScopesReleaseTheirMemory(t *testing.T, a *apptest.App) {
	const scopes, workers, sweepInterval = 100_000, 8, 10 * time.Minute
	a.Migrate(&Shelf{})
	a.Exec("CREATE TABLE digits (d int)")
	a.Exec("INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)")
	a.Exec(`INSERT INTO t_sequence (name) SELECT CONCAT('shelf:s=', a.d, b.d, c.d, d.d, e.d)
		FROM digits a, digits b, digits c, digits d, digits e`)
	busy := Shelf{Owner: "busy"}
	a.Create(&busy)

	before, goroutines := heapInUse(), runtime.NumGoroutine()
	apptest.Together(t, workers, func(worker int) (err error) {
		for i := worker; i < scopes && err == nil; i += workers {
			err = a.NextErr(fmt.Sprintf("shelf:s=%05d", i))
		}
		return err
	})
	held := heapInUse() - before
	require.Less(t, held/scopes, int64(1024))
	require.Less(t, runtime.NumGoroutine(), goroutines+50)

	for range 2 {
		time.Sleep(sweepInterval)
		synctest.Wait()
		a.Next("shelf:s=busy")
	}
	require.Len(t, a.Seq.Stats(), 1)
	require.Less(t, heapInUse()-before, held/50)
	require.EqualValues(t, 4, a.Next("shelf:s=busy"), "a counter in use keeps its block")
	require.EqualValues(t, 1001, a.Next("shelf:s=00042"), "a forgotten one starts a new block")
}

func TestSelectStoresTheScopeAndDateOfANumber(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		invoice, stored := models.DatedInvoice{TenantID: 7, IssuedAt: apptest.Christmas.AddDate(-1, 0, 0)}, models.DatedInvoice{}
		require.NoError(t, a.Migrate(&invoice).DB.Select("ID").Create(&invoice).Error)
		require.NoError(t, a.DB.Take(&stored).Error)
		stored.IssuedAt = stored.IssuedAt.UTC()
		require.Equal(t, invoice, stored)
	})
}

func TestUnsignedScopeHasItsOwnCounter(t *testing.T) {
	type Ticket struct {
		ID       int64
		TenantID uint
		No       string `seq:"ticket,format=T{scope}-{seq},scope=TenantID,gapless"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		tickets := []Ticket{{TenantID: 7}, {TenantID: 12}, {TenantID: 7}}
		a.Migrate(&Ticket{}).Create(tickets)
		require.Equal(t, []string{"T7-1", "T12-1", "T7-2"}, []string{tickets[0].No, tickets[1].No, tickets[2].No})
		apptest.RequireError(t, a.DB.Create(&Ticket{}).Error, seqplugin.ErrInvalidTag, "TenantID")
		require.Equal(t, map[string]int64{"ticket": 0, "ticket:s=7": 2, "ticket:s=12": 1}, a.Counters())
	})
}

func TestMapCountsInOneScopeHoweverItSpellsAnInteger(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		create := func(tenant any) error {
			return a.DB.Model(&models.Docket{}).Create(apptest.Entries{"tenant_id": tenant}).Error
		}
		models.WithDockets(a)
		for _, tenant := range []any{7, "7", "007", uint8(7), 7.0} {
			require.NoError(t, create(tenant), "%#v", tenant)
		}
		for _, tenant := range []any{"seven", "7.0", 7.2} {
			apptest.RequireError(t, create(tenant), seqplugin.ErrInvalidTag, "TenantID", "pass an integer")
		}
		models.RequireDockets(a, 7, 5)
	})
}

func TestDateThatNoFormatCanPrintTakesNoNumber(t *testing.T) {
	a := apptest.OnSQLite(t).Migrate(&models.DatedInvoice{})
	millisAsSeconds := time.Unix(apptest.Christmas.UnixMilli(), 0)
	apptest.RequireError(t, a.DB.Create(&models.DatedInvoice{TenantID: 7, IssuedAt: millisAsSeconds}).Error,
		seqplugin.ErrInvalidTag, "IssuedAt", "9999")
	require.Equal(t, map[string]int64{"invoice": 0, "invoice_id": 0}, a.Counters())
}
