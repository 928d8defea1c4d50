package tags

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// Slip is numbered when it is created, and again by Assign. Only the table knows its columns' types.
type Slip struct {
	ID       int64
	Branch   string
	IssuedAt time.Time
	Created  string `seq:"created,format={.Branch}/{yyyy}{MM}{dd}/{seq},scope=Branch,reset=daily,date=IssuedAt,zone=Asia/Tokyo,gapless"`
	Assigned string `seq:"assigned,format={.Branch}/{yyyy}{MM}{dd}/{seq},scope=Branch,reset=daily,date=IssuedAt,zone=Asia/Tokyo,gapless,manual"`
	Count    int64  `seq:"count,scope=Branch,reset=daily,date=IssuedAt,zone=Asia/Tokyo,gapless"`
}

type scopeColumn struct {
	sqlType   string
	spellings []string
}

var (
	padded  = []string{"BLR", "BLR  ", "BLR ", "DELHI"}
	numeric = []string{"7", "007", "+7", "12"}
	uuids   = []string{
		"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "a0eebc999c0b4ef8bb6d6bb9bd380a11",
		"b1eebc99-9c0b-4ef8-bb6d-6bb9bd380a22",
	}
)

func columnTypesOf(a *apptest.App) (scopes []scopeColumn, dates []string) {
	scopes = []scopeColumn{{"varchar(40)", append(padded, uuids[1])}, {"char(5)", padded}, {"bigint", numeric}}
	switch a.DB.Name() {
	case "postgres":
		scopes = append(scopes, scopeColumn{"uuid", uuids}, scopeColumn{"numeric(6)", numeric})
		return scopes, []string{"timestamp", "timestamp(0)", "timestamptz", "timestamptz(0)", "date"}
	case "mysql":
		scopes = append(scopes, scopeColumn{"enum('invoice','Credit')", []string{"invoice", "INVOICE", "credit ", "Credit"}},
			scopeColumn{"binary(4)", []string{"AB", "AB\x00\x00", "ABCD"}})
		if a.Server.MariaDB {
			scopes = append(scopes, scopeColumn{"uuid", uuids})
		}
		return scopes, []string{"datetime", "datetime(3)", "timestamp(6) NULL", "date"}
	}
	return scopes, []string{"datetime", "date", "timestamp"}
}

func TestARecordHasOneCounterAndOneStringOnEveryPath(t *testing.T) {
	apptest.OnEachEngine(t, requireOneForm)
	t.Run("unprepared", func(t *testing.T) {
		server := testdb.New(t)
		requireOneForm(t, apptest.Via(t, server, server.DSN(apptest.Unprepared(server))))
	})
}

func requireOneForm(t *testing.T, first *apptest.App) {
	random := rand.New(rand.NewPCG(21, 2))
	scopes, dates := columnTypesOf(first)
	for i, scope := range scopes {
		number := []string{"varchar(64)", "char(64)", "text"}[random.IntN(3)]
		columns := fmt.Sprintf("branch %s, issued_at %s, created %s, assigned %[3]s", scope.sqlType, dates[i%len(dates)], number)
		a := first.AnotherProcess()
		a.Exec("DROP TABLE IF EXISTS t_sequence")
		a.Exec("DROP TABLE IF EXISTS slips")
		a.Exec("CREATE TABLE slips (id bigint PRIMARY KEY, count bigint, " + columns + ")")
		require.NoError(t, a.Seq.Setup(t.Context(), &Slip{}))

		for id := range int64(8) {
			slip := Slip{ID: id + 1, Branch: scope.spellings[random.IntN(len(scope.spellings))], IssuedAt: nearAMidnight(random)}
			about := fmt.Sprintf("%q at %v in (%s)", slip.Branch, slip.IssuedAt, columns)
			peeked := a.PeekAt(a.DB, &slip, "Created")
			a.Create(&slip)
			var loaded Slip
			require.NoError(t, a.DB.Take(&loaded, slip.ID).Error)
			require.NoError(t, a.Seq.Assign(a.DB, &loaded, "Assigned"), about)
			require.Equal(t, slip.Created, peeked, about)
			require.Equal(t, slip.Created, strings.TrimRight(loaded.Assigned, " "), about)
		}
		apptest.RequireAllOK(t, a.Audit(a.DB, &Slip{}))

		counted := a.Counters()
		a.Exec("DELETE FROM t_sequence")
		fresh := a.AnotherProcess()
		fresh.Sync(&Slip{})
		require.Equal(t, counted, fresh.Counters(), columns)
	}
}

// nearAMidnight returns a time in some zone, around the New Year of some zone.
func nearAMidnight(random *rand.Rand) time.Time {
	zones := []*time.Location{time.UTC, west, east}
	offsets := []time.Duration{-8 * time.Hour, -400 * time.Millisecond, -400 * time.Microsecond, 0, time.Hour}
	midnight := time.Date(2027, 1, 1, 0, 0, 0, 0, zones[random.IntN(3)])
	return midnight.Add(offsets[random.IntN(len(offsets))]).In(zones[random.IntN(3)])
}

func TestATimestampWithoutAZoneIsOnTheTagsClock(t *testing.T) {
	testdb.Only(t, testdb.Postgres, "other drivers keep the instant")
	type Note struct {
		ID        int64
		IssuedAt  time.Time `gorm:"type:timestamp"`
		CreatedAt time.Time `gorm:"type:timestamp"`
		No        string    `seq:"note,format={yyyy}-{seq},reset=yearly,date=IssuedAt,zone=Asia/Tokyo,manual"`
		Stamped   string    `seq:"stamped,format={yyyy}-{seq},reset=yearly,date=CreatedAt,zone=Asia/Tokyo"`
	}
	newYearInTokyo := time.Date(2026, 12, 31, 16, 0, 0, 0, time.UTC)
	a := apptest.OnServer(t, seqplugin.WithClock(func() time.Time { return newYearInTokyo })).Migrate(&Note{})
	note := Note{ID: 1, IssuedAt: time.Date(2026, 12, 31, 16, 0, 0, 0, east)}
	a.Create(&note)
	require.Equal(t, "2027-1", note.Stamped, "a stamp is on the clock that made it")

	draft := Note{ID: 1}
	require.NoError(t, a.Seq.Assign(a.DB, &draft, "No"))
	require.Equal(t, "2026-1", draft.No)
}

func TestSetupContinuesTheNumbersOfAPaddedScope(t *testing.T) {
	type Sale struct {
		ID     int64
		Branch string `gorm:"type:char(5)"`
		No     string `gorm:"size:16" seq:"sale,format=S-{seq:3},scope=Branch"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]Sale{{1, "BLR", "S-001"}, {2, "BLR", "S-002"}}).Migrate(&Sale{})
		sale := Sale{ID: 3, Branch: "BLR"}
		a.Create(&sale)
		require.Equal(t, "S-003", sale.No)
	})
}

func TestACounterUnderARespelledScopeGoesOnFromItsRecords(t *testing.T) {
	type Sale struct {
		ID     int64
		Branch string `gorm:"type:char(5);uniqueIndex:sale_no"`
		No     int64  `gorm:"uniqueIndex:sale_no"`
	}
	for _, tag := range []string{"sale,scope=Branch", "sale,scope=Branch,gapless"} {
		a := apptest.OnServer(t, seqplugin.WithTag(Sale{}, "No", tag)).Migrate(&Sale{})
		require.NoError(t, a.Seq.Advance(t.Context(), seqplugin.RowName("sale", "BLR  ", ""), 40))
		a.Holding([]Sale{{101, "BLR  ", 39}, {102, "BLR  ", 40}})

		require.Equal(t, "41", a.PeekAt(a.DB, &Sale{Branch: "BLR  "}, "No"), tag)
		require.ErrorIs(t, a.Seq.SetNext(a.DB, &Sale{Branch: "BLR  "}, "No", 39), seqplugin.ErrRegressed, tag)
		for i, branch := range []string{"BLR  ", "BLR"} {
			sale := Sale{Branch: branch}
			a.Create(&sale)
			require.EqualValues(t, 41+i, sale.No, tag)
		}
	}
}
