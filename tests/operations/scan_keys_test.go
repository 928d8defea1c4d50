package operations

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// KeyedBy has a key of one column, and KeyedByTwo of two.
type (
	KeyedBy[A any] struct {
		A A     `gorm:"primaryKey;autoIncrement:false"`
		N int64 `seq:"n,pertable,gapless"`
	}
	KeyedByTwo[A, B any] struct {
		A A     `gorm:"primaryKey;autoIncrement:false"`
		B B     `gorm:"primaryKey;autoIncrement:false"`
		N int64 `seq:"n,pertable,gapless"`
	}
)

// Disguised shows the app another key than the one that is stored.
type Disguised struct {
	A string `gorm:"primaryKey"`
	N int64  `seq:"n,pertable,gapless"`
}

func (d *Disguised) AfterFind(*gorm.DB) error {
	d.A = "public-" + d.A
	return nil
}

// keyKind is a primary key. An engine with no columns for it is left out.
type keyKind struct {
	name    string
	model   any
	columns apptest.PerEngine
	key     func(r *rand.Rand, i int) string // as SQL; i is unique
}

func everywhere(columns string) apptest.PerEngine {
	return apptest.PerEngine{MySQL: columns, Postgres: columns, SQLite: columns}
}

func oneOf(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

func second(i int) string {
	return apptest.Christmas.Add(time.Duration(i) * time.Second).Format(time.DateTime)
}

var keyKinds = []keyKind{
	{"sparse integer", &KeyedBy[int64]{}, everywhere("a bigint PRIMARY KEY"),
		func(r *rand.Rand, i int) string { return fmt.Sprint(int64(i-2200)<<50 + r.Int64N(1000)) }},
	{"runs of integers", &KeyedBy[int64]{}, everywhere("a bigint PRIMARY KEY"),
		func(_ *rand.Rand, i int) string { return fmt.Sprint(5000 + i + i/3300*100_000) }},
	{"integers up to the column's end", &KeyedBy[int64]{}, everywhere("a smallint PRIMARY KEY"),
		func(_ *rand.Rand, i int) string { return fmt.Sprint(32767 - i) }},
	{"text of mixed case and accents", &KeyedBy[string]{}, everywhere("a varchar(20) PRIMARY KEY"),
		func(r *rand.Rand, i int) string { return fmt.Sprintf("'%s%d'", oneOf(r, "a", "B", "é", "_", " z"), i) }},
	{"padded text", &KeyedBy[string]{}, everywhere("a char(12) PRIMARY KEY"),
		func(_ *rand.Rand, i int) string { return fmt.Sprintf("'%d'", i) }},
	{"integer field on a text column", &KeyedBy[int64]{}, apptest.PerEngine{MySQL: "a varchar(9) PRIMARY KEY", SQLite: "a text PRIMARY KEY"},
		func(_ *rand.Rand, i int) string { return fmt.Sprintf("'%d'", i+1) }},
	{"UUID", &KeyedBy[string]{}, apptest.PerEngine{MySQL: "a char(36) PRIMARY KEY", Postgres: "a uuid PRIMARY KEY"},
		func(r *rand.Rand, i int) string { return fmt.Sprintf("'%08X-0000-4000-8000-%012x'", r.Uint32(), i) }},
	{"bytes field on a text column", &KeyedBy[[]byte]{}, apptest.PerEngine{MySQL: "a varchar(9) PRIMARY KEY", SQLite: "a text PRIMARY KEY"},
		func(r *rand.Rand, i int) string { return fmt.Sprintf("'%s%d'", oneOf(r, "a", "B"), i) }},
	{"string field on a binary column", &KeyedBy[string]{},
		apptest.PerEngine{MySQL: "a varbinary(9) PRIMARY KEY", SQLite: "a blob PRIMARY KEY"},
		func(_ *rand.Rand, i int) string { return fmt.Sprintf("X'%x'", fmt.Sprint(i)) }},
	{"float", &KeyedBy[float64]{},
		apptest.PerEngine{MySQL: "a float PRIMARY KEY", Postgres: "a real PRIMARY KEY", SQLite: "a real PRIMARY KEY"},
		func(_ *rand.Rand, i int) string { return fmt.Sprintf("%d.1", i) }},
	{"time", &KeyedBy[time.Time]{},
		apptest.PerEngine{MySQL: "a datetime(3) PRIMARY KEY", Postgres: "a timestamp PRIMARY KEY", SQLite: "a datetime PRIMARY KEY"},
		func(r *rand.Rand, i int) string {
			return "'" + strings.Replace(second(i), " ", oneOf(r, " ", "T"), 1) + oneOf(r, "", ".500") + "'"
		}},
	{"enum first", &KeyedByTwo[string, int64]{},
		apptest.PerEngine{MySQL: "a enum('invoice', 'credit', 'quote'), b int, PRIMARY KEY (a, b)",
			Postgres: "a paper, b int, PRIMARY KEY (a, b)"},
		func(r *rand.Rand, i int) string {
			return fmt.Sprintf("'%s', %d", oneOf(r, "invoice", "invoice", "credit", "quote"), i)
		}},
	{"enum last", &KeyedByTwo[int64, string]{}, apptest.PerEngine{MySQL: "a int, b enum('c', 'b', 'a'), PRIMARY KEY (a, b)"},
		func(_ *rand.Rand, i int) string { return fmt.Sprintf("%d, '%c'", i/3, "abc"[i%3]) }},
	{"set", &KeyedByTwo[string, int64]{}, apptest.PerEngine{MySQL: "a set('z', 'y'), b int, PRIMARY KEY (a, b)"},
		func(r *rand.Rand, i int) string { return fmt.Sprintf("'%s', %d", oneOf(r, "z", "z", "y", "z,y"), i) }},
	{"boolean and text", &KeyedByTwo[bool, string]{}, everywhere("a boolean, b varchar(9), PRIMARY KEY (a, b)"),
		func(r *rand.Rand, i int) string { return fmt.Sprintf("%s, 'k%d'", oneOf(r, "TRUE", "FALSE"), i) }},
	{"key that the table does not enforce", &KeyedBy[int64]{}, everywhere("a bigint"),
		func(r *rand.Rand, _ int) string { return oneOf(r, "NULL", "1", "1", "2", "3") }},
	{"key with NULL in a part", &KeyedByTwo[*int64, *int64]{}, everywhere("a bigint, b bigint"),
		func(r *rand.Rand, i int) string {
			return oneOf(r, "NULL", "1", "2", "2") + ", " + oneOf(r, "NULL", fmt.Sprint(i))
		}},
	{"key that a hook changes", &Disguised{}, everywhere("a varchar(9) PRIMARY KEY"),
		func(_ *rand.Rand, i int) string { return fmt.Sprintf("'%d'", i) }},
}

func TestScanMeetsEveryRecordOnceUnderEachKindOfKey(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		if a.OnPostgres() {
			a.Exec("CREATE TYPE paper AS ENUM ('invoice', 'credit', 'quote')")
		}
		for i, kind := range keyKinds {
			columns := map[string]string{"mysql": kind.columns.MySQL, "postgres": kind.columns.Postgres, "sqlite": kind.columns.SQLite}[a.DB.Name()]
			if columns == "" {
				continue
			}
			random := rand.New(rand.NewPCG(21, uint64(i)))
			count := 4000 + random.IntN(500)
			var records []string
			for i, n := range random.Perm(count) {
				records = append(records, fmt.Sprintf("(%d, %s)", n+1, kind.key(random, i)))
			}
			table := fmt.Sprint("keyed", i)
			a.Exec("CREATE TABLE " + table + " (n bigint, " + columns + ")")
			for some := range slices.Chunk(records, 1000) {
				a.Exec("INSERT INTO " + table + " VALUES " + strings.Join(some, ", "))
			}
			t.Run(kind.name, func(t *testing.T) {
				reports, err := a.Seq.Audit(a.DB.Table(table), kind.model)
				require.NoError(t, err)
				require.Len(t, reports, 1)
				require.EqualValues(t, count, reports[0].Count)
				require.Empty(t, reports[0].Repeated)
			})
		}
	})
}

func TestSetupSeesTheRecordsThatAnEnumSortsLast(t *testing.T) {
	type Slip struct {
		Kind string `gorm:"primaryKey;type:enum('invoice','credit')"`
		ID   int64  `gorm:"primaryKey;autoIncrement:false"`
		No   string `gorm:"size:8" seq:"slip,format=D{seq:5},scope=Kind"`
	}
	var slips []Slip
	for kind, count := range map[string]int64{"invoice": 1500, "credit": 20} {
		for _, n := range apptest.Span(1, count) {
			slips = append(slips, Slip{kind, n, fmt.Sprintf("D%05d", n)})
		}
	}
	a := apptest.On(t, testdb.NewOnly(t, testdb.MySQL, "ORDER BY and > disagree on an enum")).Holding(slips).Migrate(&Slip{})
	require.Equal(t, "D00021", a.PeekAt(a.DB, &Slip{Kind: "credit"}, "No"))
}

func TestScanOfALargeGroupReadsEachRecordOnlyAFewTimes(t *testing.T) {
	const count = 20_000
	a := apptest.On(t, testdb.NewOnly(t, testdb.MySQL, "it counts the reads of a session")).LimitToOneConnection()
	records := make([]KeyedByTwo[int64, int64], count)
	for i := range records {
		records[i] = KeyedByTwo[int64, int64]{A: 7, B: int64(i + 1), N: int64(i + 1)}
	}
	a.Exec("CREATE TABLE keyed (a bigint, b bigint, n bigint, PRIMARY KEY (a, b))")
	require.NoError(t, a.WithoutPlugin().Table("keyed").CreateInBatches(records, 5000).Error)
	a.Exec("ANALYZE TABLE keyed")

	require.EqualValues(t, count, a.AuditOne(a.DB.Table("keyed"), &records[0]).Count)
	var name string
	var reads int
	require.NoError(t, a.DB.Raw("SHOW SESSION STATUS LIKE 'Handler_read_next'").Row().Scan(&name, &reads))
	require.Greater(t, reads, count)
	require.Less(t, reads, 3*count)
}
