package tag_test

import (
	"slices"
	"strings"
	"testing"
	_ "time/tzdata" // for a machine without zone files

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/tag"
)

// Whatever the parser accepts must survive extra spaces, and must not repeat a string.
func FuzzParseTag(f *testing.F) {
	for _, seed := range []string{
		"seq1", "seq1,string,code=001", "s,nocycle,manual", "s,format={scope}{seq:3},scope=T", "s,format={{seq}}", ",=,{",
		"invoice,format=INV-{yyyy}-{seq:5},reset=yearly,scope=TenantID,gapless", "s,string,reset=daily,date=At", "id,pertable",
		"s,format={.B}/{fy:2}-{fyend:2}/{seq:4+},scope=T+B,reset=yearly,fiscal=4,zone=.Z",
		"s,format={fy}{MM}{seq}{check:luhn},reset=.R,fiscal=.M,zone=UTC", "s,format=.F,fields=A+B,reset=monthly",
		"s,format=INV-{seq:5},was={.A}-{seq},was=I{seq:3}", "id,timefloor,step=50", "s,format=#{seq},start=1001,step=1,gapless", "s,format={seq:1},alphabet=base62",
		"s,format=ord_{seq:8}{check:luhn},alphabet=base32,scramble", "s,format={.A}{yy}{seq:6},scramble,reset=yearly",
	} {
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, soleKey bool) {
		parsed, err := tag.Parse(text, soleKey)
		if err != nil {
			return
		}
		spaced, err := tag.Parse(" "+strings.ReplaceAll(text, ",", " , "), soleKey)
		require.NoError(t, err)
		require.Equal(t, parsed, spaced)
		most, _ := parsed.Series.Layout.Max()
		require.LessOrEqual(t, parsed.Start, most)
		require.GreaterOrEqual(t, min(parsed.Start, parsed.Step), int64(0))
		if parsed.TimeFloor {
			require.GreaterOrEqual(t, most, int64(1<<53-1))
		}
		series, err := parsed.Resolve(tag.Settings{Format: "{fy}{MM}{dd}-{seq:16}", Reset: "yearly", FirstMonth: 4})
		if err == nil && parsed.Text {
			requireNoRepeat(t, series)
		}
	})
}

// A record's format prints only what the tag offers, and never repeats a string.
func FuzzRecordFormat(f *testing.F) {
	f.Add("INV-{yyyy}-{seq:5}", "yearly", int64(0))
	f.Add("{.Prefix}/{fy:2}-{fyend:2}/{seq:4+}{check:luhn}", "Yearly", int64(4))
	f.Add("{.Branch}{fy}{MM}{dd}{seq:2}-{.Prefix}", "daily", int64(12))
	f.Add("{.Prefix}{yy}{seq:4}{check:luhn}", "yearly", int64(1))
	f.Add("{.Secret}-{seq}", "", int64(13))
	f.Fuzz(func(t *testing.T, pattern, reset string, month int64) {
		for _, options := range []string{"", ",alphabet=base36", ",alphabet=base32,scramble"} {
			series, err := mustParse(t, allFromRecord+options).Resolve(tag.Settings{Format: pattern, Reset: reset, FirstMonth: month})
			if err == nil {
				require.Subset(t, []string{"Prefix", "Branch"}, series.Fields)
				requireNoRepeat(t, series)
			}
		}
	})
}

// requireNoRepeat checks that a string belongs to one number of one period, over
// values that could run into the number, and that it is read back as such.
func requireNoRepeat(t *testing.T, series *tag.Series) {
	type source struct {
		period string
		number int64
	}
	limit, _ := series.Layout.Max()
	cipher, err := format.NewCipher(make([]byte, 32))
	require.NoError(t, err)
	sources := map[string]source{}
	for _, day := range []format.Day{20260125, 20261125, 20261225, 20261226, 20270125, 20271225} {
		for _, n := range []int64{1, 2, min(11, limit)} {
			for _, value := range []string{"1", "11"} {
				v := format.Values{
					Day: day, FirstMonth: series.FirstMonth, Number: n, Digits: 2, Cipher: cipher, Row: series.PeriodOf(day),
					Scope: "1", Fields: slices.Repeat([]string{value}, len(series.Fields)),
				}
				text, want := series.Layout.Print(v), source{series.PeriodOf(day), n}
				if earlier, ok := sources[text]; ok {
					require.Equal(t, earlier, want, text)
				}
				sources[text] = want

				v.Day = 20300615
				reader := format.Reader{Layouts: series.Layouts, Codes: []string{""}, Values: v, RowOn: series.PeriodOf}
				read, _ := reader.Read(text)
				require.Equal(t, want, source{series.PeriodOf(read.Day), read.Number}, text)
			}
		}
	}
}
