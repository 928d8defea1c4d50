package tags

import (
	"database/sql/driver"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

var (
	newYear    = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	west, east = time.FixedZone("west", -5*60*60), time.FixedZone("east", 9*60*60)
)

// Payslip's model does not say what type its date's column has.
type Payslip struct {
	ID     int64 `seq:"payslip_id"`
	PaidOn time.Time
	No     string `seq:"payslip,format={yyyy}-{MM}-{dd}/{seq},reset=daily,date=PaidOn,gapless"`
}

type draftPayslip struct {
	ID     int64 `seq:"payslip_id"`
	PaidOn time.Time
	No     string `seq:"payslip,format={yyyy}-{MM}-{dd}/{seq},reset=daily,date=PaidOn,gapless,manual"`
}

func (draftPayslip) TableName() string { return "payslips" }

// storePayslips numbers each time on every path, and returns what is stored.
func storePayslips(a *apptest.App, columnType string, times ...time.Time) (stored []Payslip) {
	a.Exec("CREATE TABLE payslips (id bigint PRIMARY KEY, paid_on " + columnType + ", no varchar(32))")
	require.NoError(a.T, a.Seq.Setup(a.T.Context(), &Payslip{}))
	for _, at := range times {
		a.Create(&Payslip{PaidOn: at})
		require.NoError(a.T, a.DB.Save([]Payslip{{PaidOn: at}}).Error)
		require.NoError(a.T, a.DB.Model(&Payslip{}).Create(apptest.Entries{"paid_on": at}).Error)
		draft := draftPayslip{PaidOn: at}
		a.Create(&draft)
		require.NoError(a.T, a.Seq.Assign(a.DB, &draftPayslip{ID: draft.ID}))
	}
	require.NoError(a.T, a.DB.Order("id").Find(&stored).Error)
	require.Len(a.T, stored, 4*len(times))
	return stored
}

func TestNumberAgreesWithItsDateColumn(t *testing.T) {
	times := []time.Time{
		newYear, newYear.Add(-time.Hour), newYear.Add(-time.Microsecond), newYear.In(west), newYear.Add(-time.Hour).In(east),
		time.Date(2027, 1, 1, 0, 0, 0, 0, west), time.Date(2027, 1, 1, 0, 0, 0, 0, east),
	}
	requireAgreement := func(t *testing.T, a *apptest.App) {
		for i, p := range storePayslips(a, "date", times...) {
			var stored string
			require.NoError(t, a.DB.Raw("SELECT CAST(paid_on AS char(10)) FROM payslips WHERE id = ?", p.ID).Scan(&stored).Error)
			require.Equal(t, stored[:10], p.No[:10], "%v on path %d", times[i/4], i%4)
		}
	}
	for _, zone := range []*time.Location{west, east} {
		t.Run(zone.String(), func(t *testing.T) { apptest.OnEachEngine(t, requireAgreement, seqplugin.WithLocation(zone)) })
	}
	t.Run("the DSN has a zone", func(t *testing.T) {
		server := testdb.New(t)
		param := map[testdb.Engine]string{testdb.MySQL: "loc=Asia%2FTokyo", testdb.Postgres: "timezone=Japan"}[server.Engine]
		requireAgreement(t, apptest.Via(t, server, server.DSN(param), seqplugin.WithLocation(west)))
	})
}

func TestNumberAgreesWithATimeThatItsColumnRounds(t *testing.T) {
	for _, digits := range []int{0, 3, 6} {
		a := apptest.OnServer(t)
		columnType := fmt.Sprintf(a.Pick(apptest.PerEngine{MySQL: "datetime(%d)", Postgres: "timestamptz(%d)"}), digits)
		times := []time.Time{
			newYear.Add(-600 * time.Millisecond), newYear.Add(-400 * time.Millisecond), newYear.Add(-400 * time.Microsecond), newYear.Add(-400),
		}
		for i, p := range storePayslips(a, columnType, times...) {
			require.Equal(t, p.PaidOn.UTC().Format(time.DateOnly), p.No[:10], "%v in %s on path %d", times[i/4], columnType, i%4)
		}
	}
}

func TestNumberAgreesWithATimeThatTheConnectionCutsOrRounds(t *testing.T) {
	times := []time.Time{newYear.Add(-1), newYear.Add(-400), newYear.Add(-400 * time.Microsecond), newYear.Add(-400 * time.Millisecond)}
	for _, param := range []string{"timeTruncate=1s", "timeTruncate=1ms", "sql_mode", "interpolateParams=true&sql_mode"} {
		for _, columnType := range []string{"date", "datetime", "datetime(3)", "datetime(6)"} {
			t.Run(param+" "+columnType, func(t *testing.T) {
				server, param := testdb.NewOnly(t, testdb.MySQL, "these settings are MySQL's"), param
				switch {
				case !strings.HasSuffix(param, "sql_mode"):
				case server.MySQL57:
					t.Skip("MySQL 5.7 always rounds")
				case server.MariaDB:
					param += "=TIME_ROUND_FRACTIONAL"
				default:
					param += "=TIME_TRUNCATE_FRACTIONAL"
				}
				for i, p := range storePayslips(apptest.Via(t, server, server.DSN(param)), columnType, times...) {
					require.Equal(t, p.PaidOn.UTC().Format(time.DateOnly), p.No[:10], "%v on path %d", times[i/4], i%4)
				}
			})
		}
	}
}

// midnight is sent as the start of its day in its own zone, as datatypes.Date is.
type midnight time.Time

func (m midnight) Value() (driver.Value, error) {
	year, month, day := time.Time(m).Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.Time(m).Location()), nil
}

// dayText is sent as the text of its day in its own zone.
type dayText time.Time

func (d dayText) Value() (driver.Value, error) { return time.Time(d).Format(time.DateOnly), nil }

type dated[T any] struct {
	ID     int64
	PaidOn T
	No     string `seq:"dated,format={yyyy}-{MM}-{dd}/{seq},reset=daily,date=PaidOn"`
	Ref    string `seq:"ref,format={yyyy}-{MM}-{dd}/{seq},reset=daily,date=PaidOn,gapless"`
}

func (dated[T]) TableName() string { return "dated" }

func TestNumberAgreesWithTheDateThatItsTypeSends(t *testing.T) {
	requireAgreement := func(t *testing.T, a *apptest.App) {
		a.Exec("CREATE TABLE dated (id bigint PRIMARY KEY, paid_on date, no varchar(32), ref varchar(32))")
		require.NoError(t, a.Seq.Setup(t.Context(), &dated[midnight]{}))
		for i, at := range []time.Time{newYear.Add(time.Hour).In(west), newYear.Add(time.Hour).In(east)} {
			id := int64(i+1) * 10
			a.Create(&dated[midnight]{ID: id, PaidOn: midnight(at)})
			a.Create(&dated[*midnight]{ID: id + 1, PaidOn: apptest.Ptr(midnight(at))})
			a.Create(&dated[dayText]{ID: id + 2, PaidOn: dayText(at)})
		}
		var stored []struct{ Paid, No, Ref string }
		require.NoError(t, a.DB.Raw("SELECT CAST(paid_on AS char(10)) AS paid, no, ref FROM dated").Scan(&stored).Error)
		require.Len(t, stored, 6)
		for i, d := range stored {
			require.Equal(t, []string{d.Paid[:10], d.Paid[:10]}, []string{d.No[:10], d.Ref[:10]}, "record %d", i)
		}
	}
	apptest.OnEachEngine(t, requireAgreement)
	t.Run("unprepared", func(t *testing.T) {
		server := testdb.New(t)
		requireAgreement(t, apptest.Via(t, server, server.DSN(apptest.Unprepared(server))))
	})
}

func TestZoneOfTheMachineIsRefusedUnderAnyPath(t *testing.T) {
	for _, zone := range []string{"localtime", "./localtime", ".//localtime"} {
		seq := seqplugin.New(seqplugin.WithTag(Payslip{}, "No", "payslip,string,zone="+zone))
		apptest.RequireError(t, apptest.OpenGORM(t, apptest.SQLiteFile(t), &gorm.Config{}).Use(seq), seqplugin.ErrInvalidTag, "one machine to the next")
	}
}

func TestNumberAndCreatedAtComeFromOneInstant(t *testing.T) {
	type Entry struct {
		ID        int64  `seq:"entry_id"`
		No        string `seq:"entry,format={yyyy}-{seq},reset=yearly,date=CreatedAt"`
		CreatedAt time.Time
	}
	type Log struct {
		ID       int64     `seq:"entry_id"`
		No       string    `seq:"entry,format={yyyy}-{seq},reset=yearly,date=LoggedAt"`
		LoggedAt time.Time `gorm:"type:timestamp;default:CURRENT_TIMESTAMP"`
	}
	var readings atomic.Int64
	yearAtEachReading := func() time.Time { return newYear.AddDate(int(readings.Add(1)%8), 6, 0) }

	for name, opts := range map[string][]seqplugin.Option{"GORM's clock": nil, "two clocks": {seqplugin.WithClock(yearAtEachReading)}} {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				db, seq := apptest.OpenGORM(t, a.DB.Dialector, &gorm.Config{NowFunc: yearAtEachReading}), seqplugin.New(opts...)
				defer seq.Close()
				require.NoError(t, db.Use(seq))
				a.Migrate(&Entry{}, &Log{})

				require.NoError(t, db.Create(&Entry{}).Error)
				require.NoError(t, db.Create(make([]Entry, 2)).Error)
				require.NoError(t, db.Save(make([]Entry, 2)).Error)
				require.NoError(t, db.Select("No").Create(&Entry{}).Error)
				require.NoError(t, db.Create(&Log{}).Error)

				var stored, logs []Entry
				require.NoError(t, db.Find(&stored).Error)
				require.NoError(t, db.Table("logs").Select("no, logged_at AS created_at").Find(&logs).Error)
				require.Len(t, stored, 6)
				for _, entry := range append(stored, logs[0]) {
					year, _, _ := strings.Cut(entry.No, "-")
					require.Equal(t, fmt.Sprint(entry.CreatedAt.Year()), year, "entry %d", entry.ID)
				}
			})
		})
	}
}

func TestOnlyBlankDatesOfABatchAreSetToNow(t *testing.T) {
	type Entry struct {
		ID        int64  `seq:"entry_id"`
		No        string `seq:"entry,format={yyyy}-{seq},reset=yearly,date=CreatedAt"`
		Ref       string `seq:"ref,format={yyyy}-{seq},reset=yearly,date=LoggedAt,gapless"`
		CreatedAt time.Time
		LoggedAt  time.Time `gorm:"type:timestamp;default:CURRENT_TIMESTAMP"`
	}
	earlier, now := apptest.Christmas.AddDate(-7, 0, 0), apptest.Christmas.AddDate(-2, 0, 0) // not the server's year
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Entry{}).Clock.Set(now)
		db := a.DB.Session(&gorm.Session{NowFunc: a.Clock.Now})
		require.NoError(t, db.Create([]Entry{{CreatedAt: earlier}, {LoggedAt: earlier}}).Error)
		maps := []apptest.Entries{{"CreatedAt": earlier}, {"created_at": now, "logged_at": earlier}}
		require.NoError(t, db.Model(&Entry{}).Create(&maps).Error)

		var stored []Entry
		require.NoError(t, db.Order("id").Find(&stored).Error)
		var got []string
		for _, e := range stored {
			got = append(got, fmt.Sprintf("%d: %s, %d: %s", e.CreatedAt.Year(), e.No, e.LoggedAt.Year(), e.Ref))
		}
		require.Equal(t, []string{
			"2019: 2019-1, 2024: 2024-1", "2024: 2024-1, 2019: 2019-1", "2019: 2019-2, 2024: 2024-2", "2024: 2024-2, 2019: 2019-2",
		}, got)
	})
}
