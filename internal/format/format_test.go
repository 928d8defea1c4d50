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
	values := format.Values{Day: 20260307, Code: "A1", Scope: "北京", Number: 42}
	for text, want := range map[string]string{
		"INV-{yyyy}-{seq:5}":     "INV-2026-00042",
		"{yy}{MM}{dd}/{seq}":     "260307/42",
		"{code}.{scope}.{seq:2}": "A1.北京.42",
		"{scope}{seq:3}":         "北京042",
		"No. { seq : 3 } 100%":   "No. 042 100%",
		"{seq:22}":               "0000000000000000000042",
	} {
		layout, err := format.Parse(text)
		require.NoError(t, err, text)
		require.Equal(t, want, layout.Print(values))
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"INV":                "one {seq}",
		"{seq}-{seq:2}":      "one {seq}",
		"{seq":               "brace",
		"}{seq}":             "brace",
		"{mm}{seq}":          "no part {mm}",
		"{seq:0}":            "width",
		"{seq:x}":            "width",
		"{scope}{seq}":       "separator",
		"{seq}{scope}":       "separator",
		"{scope}0{yy}{seq}":  "separator",
		"A-{scope}{seq}-END": "separator",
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
