package tag_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/tag"
)

func mustParse(t *testing.T, value string) *tag.Tag {
	t.Helper()
	parsed, err := tag.Parse(value, false)
	require.NoError(t, err, value)
	return parsed
}

func TestParseReadsEveryOption(t *testing.T) {
	got := mustParse(t, "invoice,format={.Branch}/{fy:2}{code}/{seq:4+},scope=TenantID+Branch,reset=yearly,fiscal=4,"+
		"zone=Asia/Tokyo,date=IssuedAt,code=X,gapless,manual,nocycle,pertable")
	require.Equal(t, "invoice", got.Sequence)
	require.Equal(t, []string{"TenantID", "Branch"}, got.Scopes)
	require.Equal(t, []string{"Branch"}, got.Series.Fields)
	require.Equal(t, tag.Yearly, got.Series.Reset)
	require.Equal(t, time.April, got.Series.FirstMonth)
	require.Equal(t, "Asia/Tokyo", got.Zone.String())
	require.Equal(t, "IssuedAt", got.Date)
	require.Equal(t, "X", got.Code)
	require.True(t, got.Text && got.Gapless && got.Manual && got.NoCycle && got.PerTable)

	require.EqualExportedValues(t, tag.Tag{
		Sequence: "s", Text: true, Fields: []string{"Prefix", "Region"}, Series: tag.Series{Layouts: []format.Layout{nil}},
		FormatFrom: "Pattern", ResetFrom: "Reset", FiscalFrom: "FirstMonth", ZoneFrom: "Zone",
	}, *mustParse(t, "s,format=.Pattern,fields=Prefix+Region,reset=.Reset,fiscal=.FirstMonth,zone=.Zone"))
}

func TestTagsMayBeTypedLoosely(t *testing.T) {
	for loose, exact := range map[string]string{
		" a , STRING , Code = x1 ,":                     "a,string,code=x1",
		"id, PerTable":                                  "id,pertable",
		"s, Scope = .A + .B, RESET=Yearly, Fiscal = 04": "s,scope=A+B,reset=yearly,fiscal=4",
		"s,reset= . Reset,date=.At,zone= UTC ":          "s,reset=.Reset,date=At,zone=UTC",
		"s,format=Pattern,fields= .A + B":               "s,format=.Pattern,fields=A+B",
		"s,format= { .A }-{ seq : 4 + } ":               "s,format={.A}-{seq:4+}",
	} {
		require.Equal(t, mustParse(t, exact), mustParse(t, loose))
	}
	require.True(t, tag.Off(" - "))
	require.False(t, tag.Off(""))
}

func TestBadTagIsRefusedWithItsFix(t *testing.T) {
	for value, fix := range map[string]string{
		"":                 "NAME",
		"format={seq:5}":   "NAME",
		"s:p=2026":         "reset",
		"s,gaples":         `unknown option "gaples"`,
		"s,cycle,Cycle":    "keep one",
		"s,gapless=true":   "takes no value",
		"s,pertable=users": "takes no value",
		"s,string,code":    "code=VALUE",
		"s,format=A,{seq}": "one {seq}",
		"s,format=INV-":    "one {seq}",
		"s,scope=A,B":      "A+B",
		"s,scope=A+":       "lacks a name",
		"s,scope=A+.A":     "twice",
		"s,string,date=.":  "names nothing",

		"s,reset=weekly":              "daily, monthly or yearly",
		"s,reset=.":                   "daily, monthly or yearly",
		"s,reset=yearly,fiscal=0":     "1 to 12",
		"s,reset=yearly,fiscal=13":    "1 to 12",
		"s,reset=yearly,fiscal=April": "1 to 12",
		"s,string,zone=Zone":          "zone=.Name",

		// Contradictions.
		"s,cycle,nocycle":                  "keep one",
		"s,reset=daily,cycle":              "remove cycle",
		"s,reset=.R,cycle":                 "remove cycle",
		"s,scope=Tenant,cycle":             "remove cycle",
		"s,string,zone=UTC,cycle":          "remove cycle",
		"s,string,zone=.Z,cycle":           "remove cycle",
		"s,format=.F,cycle":                "remove cycle",
		"s,format={scope}-{seq}":           "add scope=",
		"s,format={scope}-{seq},scope=A+B": "{.A}",

		// Options with no effect.
		"s,code=001":                   "add the string option",
		"s,format={seq},code=1":        "add {code}",
		"s,date=At":                    "remove date",
		"s,zone=UTC":                   "remove zone",
		"s,format={seq},zone=.Z":       "remove zone",
		"s,reset=monthly,fiscal=4":     "remove fiscal",
		"s,string,fiscal=.M":           "remove fiscal",
		"s,format={.A}-{seq},fields=A": "remove fields",

		// Strings that would repeat.
		"s,format={seq},reset=yearly":                       "print {yyyy}",
		"s,format={MM}{seq},reset=monthly":                  "print {yyyy} and {MM}",
		"s,format={fy}{seq},reset=monthly,fiscal=4":         "{MM}",
		"s,format={yy}{MM}{seq},reset=daily":                "{dd}",
		"s,format={yyyy}{seq},reset=yearly,fiscal=4":        "print {fy} or {fyend}",
		"s,format={yyyy}{seq},reset=yearly,fiscal=.M":       "print {fy},",
		"s,format={fyend}{seq},reset=yearly,fiscal=.M":      "print {fy},",
		"s,string,reset=yearly,fiscal=.M":                   "print {fy},",
		"s,format={fyend}{MM}{seq},reset=monthly,fiscal=.M": "{yyyy}",
	} {
		_, err := tag.Parse(value, false)
		require.ErrorContains(t, err, fix, value)
	}
}

func TestTagThatTellsItsPeriodIsAccepted(t *testing.T) {
	for _, value := range []string{
		"s,reset=yearly,fiscal=.M",
		"s,string,reset=yearly,fiscal=4",
		"s,format={yyyy}{seq},reset=yearly,fiscal=1",
		"s,format={fyend:2}{seq},reset=yearly,fiscal=4",
		"s,format={fy:2}{seq},reset=yearly,fiscal=.M",
		"s,format={fy}{MM}{seq},reset=monthly,fiscal=4",
		"s,format={fy}{seq},fiscal=4,date=At,zone=.Z",
		"s,format=.F,reset=daily,code=1,date=At,zone=.Z,fiscal=4",
	} {
		_, err := tag.Parse(value, false)
		require.NoError(t, err, value)
	}
}

func TestSoleKeyPrintsItsPeriodAndEveryScope(t *testing.T) {
	for value, fix := range map[string]string{
		"s,reset=yearly":                    "remove reset",
		"s,reset=.R":                        "remove reset",
		"s,scope=Tenant":                    "part of the key",
		"s,string,scope=Tenant":             "print {scope}",
		"s,format={.A}-{seq},scope=A+B":     "print {.B}",
		"s,format={.A}{.B}-{seq},scope=A+B": "separator",
	} {
		mustParse(t, value)
		_, err := tag.Parse(value, true)
		require.ErrorContains(t, err, fix, value)
	}
	for _, value := range []string{
		"id,pertable", "s,string,reset=daily", "s,format={scope}{seq:3},scope=A",
		"s,format={.A}-{.B}{seq:3},scope=A+B", "s,format=.F,scope=A",
	} {
		_, err := tag.Parse(value, true)
		require.NoError(t, err, value)
	}
}

func TestTagSaysHowItCounts(t *testing.T) {
	type traits struct{ derived, varies, neverWraps bool }
	for value, want := range map[string]traits{
		"s":                                    {},
		"s,string":                             {},
		"s,format={seq},cycle":                 {},
		"s,format={fy}{MM}{dd}{seq},fiscal=4":  {},
		"s,nocycle":                            {neverWraps: true},
		"s,format={yyyy}{MM}{seq}":             {neverWraps: true},
		"s,string,zone=UTC":                    {neverWraps: true},
		"s,string,zone=.Z":                     {neverWraps: true},
		"s,scope=A":                            {derived: true},
		"s,reset=daily":                        {derived: true},
		"s,reset=.R":                           {derived: true, varies: true, neverWraps: true},
		"s,format=.F":                          {varies: true, neverWraps: true},
		"s,format={fy}{MM}{dd}{seq},fiscal=.M": {varies: true, neverWraps: true},
	} {
		got := mustParse(t, value)
		require.Equal(t, want, traits{got.Derived(), got.Varies(), got.NeverWraps()}, value)
	}
}

// These names are stored, so they may never change.
func TestPeriodNames(t *testing.T) {
	for _, c := range []struct {
		tag  string
		day  format.Day
		want string
	}{
		{"s", 20261225, ""},
		{"s,reset=yearly", 20261225, "2026"},
		{"s,reset=monthly", 20261225, "202612"},
		{"s,reset=daily", 20261225, "20261225"},
		{"s,reset=yearly", 70102, "0007"},
		{"s,reset=monthly", 70102, "000701"},
		{"s,reset=daily", 70102, "00070102"},
		{"s,reset=yearly,fiscal=4", 20270331, "2026"},
		{"s,reset=yearly,fiscal=4", 20270401, "2027"},
		{"s,reset=yearly,fiscal=3", 20280229, "2027"},
		{"s,format={fy}{MM}{seq},reset=monthly,fiscal=4", 20270331, "202703"},
	} {
		require.Equal(t, c.want, mustParse(t, c.tag).Series.PeriodOf(c.day), c.tag)
	}
}

func TestWasThatTheFormatWouldMisreadIsRefused(t *testing.T) {
	_, err := tag.Parse("bill,format=INV-{seq}{check:luhn},was=INV-{seq}", false)
	require.ErrorContains(t, err, "INV-18")
	_, err = tag.Parse("bill,format=INV-{seq:5}{check:luhn},was=INV-{seq:5}", false)
	require.NoError(t, err)
}
