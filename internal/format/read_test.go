package format_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/format"
)

func readerOf(v format.Values, layouts ...format.Layout) *format.Reader {
	return &format.Reader{Layouts: layouts, Codes: []string{v.Code}, Values: v, RowOn: func(format.Day) string { return v.Row }}
}

func read(layout format.Layout, text string, v format.Values) (int64, format.Day, bool) {
	found, ok := readerOf(v, layout).Read(text)
	return found.Number, found.Day, ok
}

func TestPlainNumberIsReadWhateverItsPadding(t *testing.T) {
	v := format.Values{Day: 20261225, Number: 42}
	numbers := []string{"{seq}", "{seq:2}", "{seq:3}", "{seq:4+}", "{seq:26}"}
	for _, then := range numbers {
		text := mustParse(t, "I-{yy}"+then+"{check:luhn}").Print(v)
		for _, now := range numbers {
			number, _, _ := read(mustParse(t, "I-{yy}"+now+"{check:luhn}"), text, v)
			require.EqualValues(t, 42, number, "%s read %s", now, text)
		}
	}
}

func TestExactPaddingDecidesBetweenFormatsAndCodes(t *testing.T) {
	reader := readerOf(format.Values{Day: 20261225}, mustParse(t, "{yyyy}{seq:5}"), mustParse(t, "{yy}{seq:3}"))
	found, _ := reader.Read("25123") // and not number 3 of the year 2512
	require.Equal(t, format.Reading{Number: 123, Day: 20251225, Text: "25123", Layout: reader.Layouts[1]}, found)

	reader.Layouts, reader.Codes = []format.Layout{mustParse(t, "{code}{seq:4}")}, []string{"11", "1"}
	found, _ = reader.Read("11234")
	require.Equal(t, format.Reading{Number: 1234, Day: 20261225, Code: "1", Text: "11234", Layout: reader.Layouts[0]}, found)
}

func TestReadFindsTheNumberAndTheDate(t *testing.T) {
	for _, c := range []struct {
		format, text string
		near, day    format.Day
		number       int64
	}{
		{"INV-{yyyy}-{seq:5}", "INV-2019-00042", 20261225, 20191225, 42},
		{"{seq}{yy}{MM}{dd}", "12345260307", 20261225, 20260307, 12345},
		{"{seq}", "9223372036854775807", 20261225, 20261225, math.MaxInt64},
		{"{seq:4+}", "10000", 20261225, 20261225, 10000},
		{"", "20191231A1000001", 20261225, 20191231, 1},
		{"", "20191231A17", 20261225, 20191231, 7},

		// The nearest century.
		{"{yy}-{seq}", "99-1", 20261225, 19991225, 1},
		{"{yy}-{seq}", "70-1", 20261225, 20701225, 1},
		{"{yy}-{seq}", "01-1", 20981225, 21011225, 1},
		{"{yy}-{fy}-{seq}", "27-1926-1", 20260225, 19270225, 1},

		// Parts that are not printed give way to those that are.
		{"{yyyy}{MM}-{seq}", "202602-1", 20261231, 20260228, 1},
		{"{dd}-{seq}", "31-1", 20260210, 20260331, 1},
		{"{MM}{dd}-{seq}", "0229-1", 20270610, 20280229, 1},

		// The fiscal year starts in April.
		{"{.Branch}/{fy:2}-{fyend:2}/{seq:4+}", "BLR/26-27/0001", 20270210, 20270210, 1},
		{"{.Branch}/{fy:2}-{fyend:2}/{seq:4+}", "BLR/99-00/0001", 20261225, 19991225, 1},
		{"{fyend}{MM}-{seq}", "202704-1", 20261225, 20260425, 1},
		{"{fy}{yyyy}-{seq}", "20262027-1", 20261225, 20270125, 1},
	} {
		values := format.Values{Day: c.near, FirstMonth: time.April, Code: "A1", Fields: []string{"BLR"}}
		number, day, ok := read(mustParse(t, c.format), c.text, values)
		require.True(t, ok, c.text)
		require.Equal(t, c.number, number, c.text)
		require.Equal(t, c.day, day, c.text)
	}
}

func TestReadRefusesWhatWouldNotBePrinted(t *testing.T) {
	values := format.Values{Day: 20261225, FirstMonth: time.April, Code: "A1", Scope: "7", Fields: []string{"BLR"}}
	for layout, texts := range map[string][]string{
		"INV-{seq:5}": {
			"", "INV-", "inv-00004", "INV-100000", "INV-00000", "INV-+0004", "INV--0004", "INV-00004 ",
		},
		"{seq}":                     {"0", "00", "+1", "-1", "1_0", "1e3", "９", "9223372036854775808", "18446744073709551617"},
		"{seq:4+}":                  {"0000", "100 0"},
		"{seq}{check:luhn}":         {"79927398710", "3"},
		"{yyyy}{MM}{dd}-{seq}":      {"20260231-1", "20260229-1", "20261301-1", "20260001-1", "20260100-1", "2026-101-1", "+0260101-1"},
		"{yyyy}-{yy}-{seq}":         {"2026-27-1"},
		"{fy:2}-{fyend:2}/{seq}":    {"26-26/1", "26-28/1"},
		"{fy}{yyyy}{MM}/{seq}":      {"2026202603/1"},
		"{code}.{scope}.{.B}.{seq}": {"A2.7.BLR.1", "A1.8.BLR.1", "A1.7.blr.1"},
		"":                          {"20261225A1", "20261225A1000", "20261232A1001", "20261225B1001"},
	} {
		for _, text := range texts {
			_, _, ok := read(mustParse(t, layout), text, values)
			require.False(t, ok, "%q read %q", layout, text)
		}
	}
}

func TestWhateverIsPrintedIsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	pick := func(words string) string {
		list := strings.Split(words, " ")
		return list[random.IntN(len(list))]
	}
	someParts := func() (text string) {
		for range random.IntN(5) {
			text += pick("{yyyy} {yy} {MM} {MM} {dd} {fy} {fy:2} {fyend} {fyend:2} {code} {scope} {.A} {.B} - / 0 号")
		}
		return text
	}
	for tried := 0; tried < 20_000; {
		text := someParts() + pick("{seq} {seq:1} {seq:5} {seq:3+} {seq:22}") + pick(" {check:luhn}") + someParts()
		layout, err := format.Parse(text)
		if err != nil {
			continue
		}
		tried++
		limit, _ := layout.Max()
		date := time.Date(1990, 1, 1+random.IntN(150*365), 0, 0, 0, 0, time.UTC)
		const texts = " 1 00 A-1 {seq} 北京"
		printed := format.Values{
			Day: format.DayOf(date), FirstMonth: time.Month(random.IntN(13)),
			Number: 1 + random.Int64N(min(limit, format.Nines(1+random.IntN(19)))),
			Code:   pick(texts), Scope: pick(texts), Fields: []string{pick(texts), pick(texts)},
		}
		value := layout.Print(printed)

		given := printed
		given.Number = 0
		number, day, ok := read(layout, value, given)
		require.True(t, ok, "%s read %s", text, value)
		require.Equal(t, printed.Number, number, text)
		require.Equal(t, printed.Day, day, text)

		given.Day = format.DayOf(date.AddDate(0, 0, random.IntN(80*365)-40*365))
		given.Number, given.Day, ok = read(layout, value, given)
		require.True(t, ok, "%s read %s at another date", text, value)
		require.Equal(t, printed.Number, given.Number, text)
		require.Equal(t, value, layout.Print(given), text)
		if layout.Prints(format.Year) {
			require.Equal(t, printed.Day.Year(), given.Day.Year(), text)
		}
		if layout.Prints(format.FiscalStart) || layout.Prints(format.FiscalEnd) {
			require.Equal(t, printed.Day.FiscalYear(printed.FirstMonth), given.Day.FiscalYear(printed.FirstMonth), text)
		}
	}
}

// Whatever is read must print the same again but for its padding, and whatever is printed must be read.
func FuzzRead(f *testing.F) {
	f.Add("INV-{yyyy}-{seq:5}", "INV-2026-00042", "", uint32(740000), uint8(0), int64(1))
	f.Add("{.B}/{fy:2}-{fyend:2}/{seq:4+}{check:luhn}", "7/26-27/00010", "7", uint32(0), uint8(4), int64(10000))
	f.Add("{scope}-{seq}{yy}{MM}{dd}", "a-1280229", "a", uint32(3652424), uint8(12), int64(math.MaxInt64))
	f.Fuzz(func(t *testing.T, pattern, text, value string, days uint32, month uint8, n int64) {
		layout, err := format.Parse(pattern)
		if err != nil {
			return
		}
		const daysIn10000Years = 3652425
		v := format.Values{
			Day:        format.DayOf(time.Date(0, 1, 1+int(days%daysIn10000Years), 0, 0, 0, 0, time.UTC)),
			FirstMonth: time.Month(month % 13), Code: value, Scope: value, Number: n,
		}
		for range layout.Fields() {
			v.Fields = append(v.Fields, value)
		}
		limit, _ := layout.Max()
		if 1 <= n && n <= limit {
			number, _, ok := read(layout, layout.Print(v), v)
			require.True(t, ok)
			require.Equal(t, n, number)
		}
		var ok bool
		if v.Number, v.Day, ok = read(layout, text, v); ok {
			require.True(t, v.Day.Valid())
			require.True(t, 1 <= v.Number && v.Number <= limit)
			withoutZeros := strings.NewReplacer("0", "")
			if !strings.Contains(pattern, "check") { // A check depends on the padding.
				require.Equal(t, withoutZeros.Replace(text), withoutZeros.Replace(layout.Print(v)))
			}
		}
	})
}
