//go:build go1.25

package format_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/format"
)

// mustParse returns the standard format for an empty text.
func mustParse(t *testing.T, text string) format.Layout {
	t.Helper()
	if text == "" {
		return nil
	}
	layout, err := format.Parse(text)
	require.NoError(t, err, text)
	return layout
}

func TestStandardString(t *testing.T) {
	day := format.DayOf(time.Date(2019, 12, 31, 23, 59, 0, 0, time.UTC))
	require.Equal(t, "20191231888000001", format.Standard(day, "888", 1, format.Digits(999999)))
	require.Equal(t, "201912310000042", format.Standard(day, "", 42, format.Digits(1000000)))
	require.Equal(t, "20191231号9223372036854775807", format.Standard(day, "号", math.MaxInt64, 19))
}

func TestDigitsAreExactAtEveryPowerOfTen(t *testing.T) {
	for digits := 1; digits <= 18; digits++ {
		require.Equal(t, digits, format.Digits(format.Nines(digits)))
		require.Equal(t, digits+1, format.Digits(format.Nines(digits)+1))
	}
	require.EqualValues(t, int64(math.MaxInt64), format.Nines(19))
}

func TestLayoutPrintsItsParts(t *testing.T) {
	values := format.Values{
		Day: 20260307, Code: "A1", Scope: "北京", Number: 42, FirstMonth: time.April, Fields: []string{"BLR", "{seq}"},
	}
	for text, want := range map[string]string{
		"INV-{yyyy}-{seq:5}":                    "INV-2026-00042",
		"{yy}{MM}{dd}/{seq}":                    "260307/42",
		"{code}.{scope}.{seq:2}":                "A1.北京.42",
		"{scope}{seq:3}":                        "北京042",
		"No. { seq : 3 } 100%":                  "No. 042 100%",
		"{seq:22}":                              "0000000000000000000042",
		"{fy}-{fyend}/{seq}":                    "2025-2026/42",
		"{ .Branch }/{fy:2}-{fyend:2}/{seq:4+}": "BLR/25-26/0042",
		"{.A}{.B}{.A}{seq:2}":                   "BLR{seq}BLR42",
		"{.A}-{seq:2}{.B}":                      "BLR-42{seq}",
		"{scope}{seq:2}{scope}":                 "北京42北京",
		"{seq:3}-{check:luhn}/{yy}":             "042-2/26",
	} {
		require.Equal(t, want, mustParse(t, text).Print(values), text)
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"INV":                           "one {seq}",
		"{seq}-{seq:2}":                 "one {seq}",
		"{seq":                          "brace",
		"}{seq}":                        "brace",
		"{mm}{seq}":                     "no part {mm}",
		"{seq:0}":                       "width",
		"{seq:x}":                       "width",
		"{scope}{seq}":                  "separator",
		"{seq}{scope}":                  "separator",
		"{scope}0{yy}{seq}":             "separator",
		"A-{scope}{seq}-END":            "separator",
		"{.A}{seq}":                     "between {.A} and {seq}",
		"{seq:4+}{code}{.A}":            "between {.A} and {seq}",
		"{scope}{seq:4+}":               "between {scope} and {seq}",
		"{seq}{check:luhn}{.A}":         "separator",
		"{.A}{seq:4}{.B}":               "a value on each side",
		"{seq:+}":                       "width",
		"{seq:65+}":                     "width",
		"{.}-{seq}":                     "no field or method",
		"{.A.B}-{seq}":                  "no field or method",
		"{.A()}-{seq}":                  "no field or method",
		"{fy:3}{seq}":                   "no part {fy:3}",
		"{seq}{check:mod11}":            "{check:luhn}",
		"{check:luhn}{seq}":             "after the number",
		"{seq}{check:luhn}{check:luhn}": "once",
	} {
		_, err := format.Parse(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestStandardAgreesWithFmtAtEveryWidth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 10_000 {
		digits := 1 + random.IntN(19)
		n := 1 + random.Int64N(format.Nines(1+random.IntN(digits)))
		require.Equal(t, fmt.Sprintf("20261225-%0*d", digits, n), format.Standard(20261225, "-", n, digits))
	}
}

func TestCalendarTurnsExactlyAtMidnight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(500 * time.Microsecond) // puts midnight inside one of the calendar's ticks
		zone := time.FixedZone("", 8*60*60)
		calendar := format.NewCalendar(nil, zone)
		time.Sleep(time.Until(time.Date(2000, 1, 1, 23, 59, 59, 995e6, zone)))
		for range 100 {
			require.Equal(t, format.DayOf(time.Now().In(zone)), calendar.Today())
			time.Sleep(100 * time.Microsecond)
		}
		require.EqualValues(t, 20000102, calendar.Today())
	})
}

func TestNilLayoutIsTheStandardFormat(t *testing.T) {
	var standard format.Layout
	require.Equal(t, "20261225888000042", standard.Print(format.Values{Day: 20261225, Code: "888", Number: 42, Digits: 6}))
	require.Equal(t, "2026122542", standard.Print(format.Values{Day: 20261225, Number: 42}))
	require.True(t, standard.Prints(format.Year, format.Month, format.DayOfMonth, format.Code))
	require.False(t, standard.Prints(format.Scope))
}

func TestFieldsAreListedOnceInOrder(t *testing.T) {
	require.Equal(t, []string{"B", "A", "支店"}, mustParse(t, "{.B}{.A}{.B}{.支店}-{seq}").Fields())
	require.Empty(t, mustParse(t, "{scope}-{seq}").Fields())
}

func TestNumberGrowsOnlyWithAPlus(t *testing.T) {
	growing := mustParse(t, "{seq:4+}")
	require.Equal(t, "9999", growing.Print(format.Values{Number: 9999}))
	require.Equal(t, "10000", growing.Print(format.Values{Number: 10000}))
	require.True(t, growing.Grows())
	_, limited := growing.Max()
	require.False(t, limited)

	fixed := mustParse(t, "{seq:4}")
	require.False(t, fixed.Grows())
	limit, limited := fixed.Max()
	require.True(t, limited)
	require.EqualValues(t, 9999, limit)
}

func TestLuhnAgreesWithPublishedExamples(t *testing.T) {
	for _, c := range []struct {
		format string
		number int64
		want   string
	}{
		{"{seq}{check:luhn}", 7992739871, "79927398713"}, // Wikipedia's
		{"{seq}{check:luhn}", 1789372997, "17893729974"},
		{"4111 1111 1111 {seq}{check:luhn}", 111, "4111 1111 1111 1111"}, // Visa's test card
		{"{seq}{check:luhn}", 510510510510510, "5105105105105100"},       // Mastercard's
		{"49-015420-{seq}-{check:luhn}", 323751, "49-015420-323751-8"},   // an IMEI
	} {
		require.Equal(t, c.want, mustParse(t, c.format).Print(format.Values{Number: c.number}))
	}
}

func TestFiscalYearTurnsOnItsFirstDay(t *testing.T) {
	layout := mustParse(t, "{fy}-{fyend}/{seq}")
	for _, c := range []struct {
		day   format.Day
		first time.Month
		want  string
	}{
		{20260331, time.April, "2025-2026/1"},
		{20260401, time.April, "2026-2027/1"},
		{20261231, time.April, "2026-2027/1"},
		{20270101, time.April, "2026-2027/1"},
		{20280229, time.March, "2027-2028/1"},
		{20280301, time.March, "2028-2029/1"},
		{20261130, time.December, "2025-2026/1"},
		{20260101, time.January, "2026-2026/1"},
		{20261231, 0, "2026-2026/1"},
	} {
		require.Equal(t, c.want, layout.Print(format.Values{Day: c.day, FirstMonth: c.first, Number: 1}))
	}
}

func TestFitIsTheLargestNumberThatHasRoom(t *testing.T) {
	values := format.Values{Day: 20261225, Code: "A", Fields: []string{"北京"}, Digits: 3}
	for _, c := range []struct {
		format string
		size   int
		want   int64
	}{
		{"{seq}", 0, math.MaxInt64},
		{"{seq}", 255, math.MaxInt64},
		{"{seq:4}", 0, 9999},
		{"{seq:4}", 10, 9999},
		{"{seq:4}", 3, 0},
		{"{seq:4+}", 3, 0},
		{"{seq:4+}", 6, 999999},
		{"{.City}-{seq}{check:luhn}", 6, 99},
		{"{.City}-{seq}{check:luhn}", 4, 0},
		{"", 11, 0},
		{"", 12, 999},
		{"", 13, 9999},
	} {
		require.Equal(t, c.want, mustParse(t, c.format).Fit(values, c.size), "%q in %d", c.format, c.size)
	}
}

func TestPrintAllocatesOnlyItsString(t *testing.T) {
	layout := mustParse(t, "{.Branch}/{fy:2}/{seq:4+}{check:luhn}")
	values := format.Values{Day: 20261225, Fields: []string{"BLR"}, Number: 42}
	var text string
	require.EqualValues(t, 1, testing.AllocsPerRun(10, func() { text = format.Standard(20261225, "888", 42, 16) }))
	require.EqualValues(t, 1, testing.AllocsPerRun(10, func() { text = layout.Print(values) }))
	reader := readerOf(values, layout)
	require.Zero(t, testing.AllocsPerRun(10, func() { reader.Read(text) }))
}
