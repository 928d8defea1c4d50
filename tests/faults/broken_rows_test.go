package faults

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestTriggerThatHidesTheInsertIDGivesCorrectNumbers(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Max: 9999, Step: 3})
	a.Exec("CREATE TABLE audit (id serial PRIMARY KEY, value bigint)")
	a.Trigger("AFTER", "INSERT INTO audit (value) VALUES (NEW.value)")
	apps, numbers := []*apptest.App{a, apptest.On(t, a.Server), apptest.On(t, a.Server)}, make([][]int64, 6)
	apptest.Together(t, len(numbers), func(i int) error {
		for range 100 {
			n, err := apps[i%3].Seq.Next(t.Context(), "s")
			if err != nil {
				return err
			}
			numbers[i] = append(numbers[i], n)
		}
		return nil
	})
	all := slices.Concat(numbers...)
	apptest.RequireDistinct(t, all)
	require.Positive(t, slices.Min(all))
	require.LessOrEqual(t, slices.Max(all), a.Row("s").Value)
}

func TestNarrowValueColumnNeverClamps(t *testing.T) {
	columns, foundRows := map[string]int64{"int": math.MaxInt32, "smallint": math.MaxInt16, "decimal(6,0)": 999999}, []string{"false"}
	if testdb.SharedEngine(t) == testdb.MySQL {
		columns["int unsigned"], columns["mediumint unsigned"], foundRows = math.MaxUint32, 1<<24-1, []string{"false", "true"}
	}
	for column, most := range columns {
		for _, found := range foundRows {
			t.Run(column+" clientFoundRows="+found, func(t *testing.T) {
				a := apptest.OnLaxServer(t, found).Define(seqplugin.Sequence{Name: "s", Value: most - 15, Max: 1 << 40, Step: 10})
				a.RetypeValue(column)
				require.Equal(t, apptest.Span(most-14, most), a.NextN("s", 15))
				apptest.RequireError(t, a.NextErr("s"), seqplugin.ErrInvalidSequence, `"s"`, "bigint")
			})
		}
	}
}

func TestBrokenRowIsRefusedAndLeftAlone(t *testing.T) {
	for name, rows := range map[string]string{
		"step 0": "('s', 5, 0, 99, 0)", "step -1": "('s', 5, 0, 99, -1)", "step NULL": "('s', 5, 0, 99, NULL)",
		"max NULL": "('s', 5, 0, NULL, 1)", "min above max": "('s', 5, 100, 99, 1)", "max 0": "('s', 5, 0, 0, 1)",
		"two rows": "('s', 2, 0, 99, 1), ('s', 3, 0, 99, 1)",
	} {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				a.Exec("CREATE TABLE t_sequence (name varchar(100), code varchar(5), value bigint, min bigint, max bigint, step int)")
				a.Exec("INSERT INTO t_sequence (name, value, min, max, step) VALUES " + rows)
				apptest.RequireError(t, a.NextErr("s"), seqplugin.ErrInvalidSequence, `"s"`)
				var sum int
				require.NoError(t, a.DB.Raw("SELECT SUM(value) FROM t_sequence").Scan(&sum).Error)
				require.Equal(t, 5, sum)
			})
		})
	}
}

func TestRowThatWentBackCostsOneErrorAndIsLifted(t *testing.T) {
	a := apptest.OnServer(t, seqplugin.WithoutPrefetch(), seqplugin.WithFixedStep())
	a.Define(seqplugin.Sequence{Name: "seq1", Value: 1000}).Migrate(&models.Order{}).NextN("seq1", 400)
	a.Exec("UPDATE t_sequence SET value = 0")

	apptest.RequireError(t, a.DB.Create(make([]models.Order, 601)).Error, seqplugin.ErrRegressed, `"seq1"`, "2000", "try again", "Advance")
	require.EqualValues(t, 2000, a.Row("seq1").Value)
	require.EqualValues(t, 2001, a.Next("seq1"), "the numbers in memory are dropped, since another process may have claimed them")
}

func TestPrefetchThatFindsItsRowLoweredWarnsAndLiftsIt(t *testing.T) {
	a := apptest.OnServer(t, seqplugin.WithFixedStep()).Define(seqplugin.Sequence{Name: "seq1"}).Migrate(&models.Order{})
	a.NextN("seq1", 400)
	a.Exec("UPDATE t_sequence SET value = 0")

	a.NextN("seq1", 101) // starts a prefetch
	apptest.Eventually(t, "the prefetch is logged", func() bool { return len(a.Warnings.All()) > 0 && a.Stats("seq1").Cached == 0 })
	require.Contains(t, a.Warnings.All()[0], "regressed")
	apptest.Eventually(t, "claims go on", func() bool { return a.NextErr("seq1") == nil })
	require.Greater(t, a.Next("seq1"), int64(1000))
}

func TestColumnNarrowedUnderALiveProcessRepeatsNoBlock(t *testing.T) {
	a := apptest.OnLaxServer(t, "true", seqplugin.WithoutPrefetch())
	a.Define(seqplugin.Sequence{Name: "s", Value: math.MaxInt32 - 2, Max: 1 << 40, Step: 2}).NextN("s", 2)
	a.RetypeValue("int")
	apptest.RequireError(t, a.NextErr("s"), seqplugin.ErrInvalidSequence, "bigint")
}
