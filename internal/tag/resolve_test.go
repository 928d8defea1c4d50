//go:build go1.25

package tag_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/tag"
)

const allFromRecord = "s,format=.Pattern,reset=.Reset,fiscal=.FirstMonth,fields=Prefix,scope=Branch,code=X"

func TestRecordChoosesItsSeries(t *testing.T) {
	parsed := mustParse(t, allFromRecord)
	for settings, want := range map[tag.Settings]struct{ text, period string }{
		{Format: " No, {seq} "}:                                              {"No, 7", ""},
		{Format: "{seq}", Reset: "Never"}:                                    {"7", ""},
		{Format: "{yyyy}-{seq}", Reset: " Yearly "}:                          {"2027-7", "2027"},
		{Format: "{.Prefix}/{fy}/{seq:2+}", Reset: "yearly", FirstMonth: 4}:  {"P/2026/07", "2026"},
		{Format: "{.Branch}{yy}{MM}-{seq}", Reset: "monthly", FirstMonth: 4}: {"P2702-7", "202702"},
	} {
		series, err := parsed.Resolve(settings)
		require.NoError(t, err)
		require.Equal(t, want.period, series.PeriodOf(20270210))
		values := format.Values{Day: 20270210, FirstMonth: series.FirstMonth, Fields: []string{"P"}, Number: 7}
		require.Equal(t, want.text, series.Layout.Print(values))
	}
}

func TestResolveLooksOnlyAtWhatTheTagTakes(t *testing.T) {
	fixed := mustParse(t, "s,string")
	series, err := fixed.Resolve(tag.Settings{Format: "bad", Reset: "bad", FirstMonth: 13})
	require.NoError(t, err)
	require.Same(t, &fixed.Series, series)

	periodFromRecord := mustParse(t, "s,format={.A}-{fy}-{seq},fiscal=4,reset=.R")
	series, err = periodFromRecord.Resolve(tag.Settings{Format: "bad", Reset: "yearly", FirstMonth: 13})
	require.NoError(t, err)
	require.Equal(t, time.April, series.FirstMonth)
	require.Equal(t, []string{"A"}, series.Fields)
}

func TestBadSettingsAreRefusedWithTheirFix(t *testing.T) {
	parsed := mustParse(t, allFromRecord)
	for settings, fix := range map[tag.Settings]string{
		{Format: " "}:                                                "Pattern: the format is empty",
		{Format: ".Other"}:                                           "one {seq}",
		{Format: "{.Password}-{seq}"}:                                "may not print {.Password}",
		{Format: "{.prefix}-{seq}"}:                                  "may not print {.prefix}",
		{Format: "{.Prefix}{seq}"}:                                   "separator",
		{Format: "A\x00{seq}"}:                                       "plain text",
		{Format: "A\xff{seq}"}:                                       "plain text",
		{Format: "{seq}" + strings.Repeat("x", 251)}:                 "at most 255",
		{Format: "{seq}", Reset: "weekly"}:                           `"weekly" in Reset is no period`,
		{Format: "{seq}", Reset: strings.Repeat("x", 1<<20)}:         "no period",
		{Format: "{seq}", FirstMonth: 13}:                            "13 in FirstMonth is no month",
		{Format: "{seq}", FirstMonth: -1}:                            "no month",
		{Format: "{seq}", Reset: "yearly"}:                           "print {yyyy}",
		{Format: "{fyend}-{seq}", Reset: "yearly"}:                   "would repeat",
		{Format: "{yyyy}{MM}-{seq}", Reset: "yearly", FirstMonth: 4}: "print {fy},",
	} {
		_, err := parsed.Resolve(settings)
		require.ErrorContains(t, err, fix)
		require.Less(t, len(err.Error()), 500)
	}

	_, err := mustParse(t, "s,format={yyyy}-{seq},reset=.R").Resolve(tag.Settings{Reset: "monthly"})
	require.ErrorContains(t, err, "{MM}")

	key, err := tag.Parse("s,format=.F,scope=A", true)
	require.NoError(t, err)
	_, err = key.Resolve(tag.Settings{Format: "{seq}"})
	require.ErrorContains(t, err, "print {scope}")
}

func TestFormatIsParsedOnce(t *testing.T) {
	parsed, settings := mustParse(t, allFromRecord), tag.Settings{Format: "{yyyy}-{seq}", Reset: "yearly"}
	first, err := parsed.Resolve(settings)
	require.NoError(t, err)
	var again *tag.Series
	require.Zero(t, testing.AllocsPerRun(10, func() { again, _ = parsed.Resolve(settings) }))
	require.Same(t, first, again)
}

func TestManyFormatsAtOnceLeaveLittleMemory(t *testing.T) {
	heap := func() int64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	parsed := mustParse(t, allFromRecord)
	before := heap()
	var workers sync.WaitGroup
	for worker := range 4 {
		workers.Go(func() {
			for i := range 25_000 {
				prefix := fmt.Sprintf("%d-%d-", worker, i)
				series, err := parsed.Resolve(tag.Settings{Format: prefix + "{seq}"})
				if !assert.NoError(t, err) || !assert.Equal(t, prefix+"1", series.Layout.Print(format.Values{Number: 1})) {
					return
				}
			}
		})
	}
	workers.Wait()
	require.Less(t, heap()-before, int64(2<<20))
	runtime.KeepAlive(parsed)
}

func TestLoadZone(t *testing.T) {
	zone, err := tag.LoadZone("")
	require.NoError(t, err)
	require.Nil(t, zone)

	zone, err = tag.LoadZone(" Asia/Kolkata ")
	require.NoError(t, err)
	require.Equal(t, "+05:30", time.Date(2026, 4, 1, 0, 0, 0, 0, zone).Format("-07:00"))
	again, err := tag.LoadZone("Asia/Kolkata")
	require.NoError(t, err)
	require.Same(t, zone, again)

	for name, fix := range map[string]string{
		"Mars/Olympus": "unknown", "Asia": "unknown", "../UTC": "unknown", "+09:00": "such as Asia/Tokyo",
		"Local": "one machine to the next", strings.Repeat("x", tag.MaxValue+1): "255 is the limit",
	} {
		_, err := tag.LoadZone(name)
		require.ErrorContains(t, err, fix)
	}
}
