package tag_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/tag"
)

func TestParseReadsWhereANewRowStarts(t *testing.T) {
	got := mustParse(t, "s, Start = 1001, STEP=1 ,gapless")
	require.EqualValues(t, 1001, got.Start)
	require.EqualValues(t, 1, got.Step)
	require.EqualValues(t, 1295, mustParse(t, "s,start=1295,format={seq:2},alphabet=base36").Start)

	plain := mustParse(t, "s")
	require.Zero(t, plain.Start)
	require.Zero(t, plain.Step)
}

func TestTimeFloorSuitsWhatReachesItsNumbers(t *testing.T) {
	for _, value := range []string{
		"s, TimeFloor", "s,timefloor,pertable,step=50", "s,timefloor,scope=A,reset=yearly", "s,timefloor,string",
		"s,timefloor,format={seq:4+}", "s,timefloor,format={seq:16}",
		"s,timefloor,format={seq:11},alphabet=base32,scramble", "s,timefloor,format={seq:9},alphabet=base62",
	} {
		got := mustParse(t, value)
		require.True(t, got.TimeFloor, value)
		require.True(t, got.NeverWraps(), value)
	}
}

func TestCodeOptionsComeInAnyOrderAndSpelling(t *testing.T) {
	exact := mustParse(t, "s,format={yyyy}{MM}{dd}{seq:4},alphabet=base32,scramble")
	require.Equal(t, format.Coding{Alphabet: format.AlphabetNamed("base32"), Scramble: true}, exact.Coding)
	require.True(t, exact.NeverWraps())
	require.Equal(t, exact, mustParse(t, "s, Scramble , ALPHABET = Base 32,format={yyyy}{MM}{dd}{seq:4}"))
}

func TestOptionThatCannotBeKeptIsRefusedWithItsFix(t *testing.T) {
	for value, fix := range map[string]string{
		"s,start":                     "start=VALUE",
		"s,start=0":                   "from 1 to",
		"s,start=-5":                  "from 1 to",
		"s,start=1e3":                 "plain digits",
		"s,start=9223372036854775808": "from 1 to",
		"s,start=1000,format={seq:3}": "ends at 999",
		"s,step=0":                    "from 1 to",
		"s,step=2147483648":           "to 2147483647",
		"s,step=10,gapless":           "remove step",

		"s,was=I-{seq}":                                          "add format",
		"s,format={seq},was=I-":                                  "was=I-: the format must print the number",
		"s,format={seq},was={scope}-{seq}":                       "{.TenantID}",
		"s,format={seq:8},scramble,was={seq}":                    "was: alphabet and scramble need",
		"s,format={yy}{seq:8},scramble,reset=yearly,was={seq:8}": "cannot change its period",

		"s,timefloor=true":                            "takes no value",
		"s,timefloor,gapless":                         "keep one",
		"s,timefloor,cycle":                           "remove cycle",
		"s,timefloor,start=1":                         "remove start",
		"s,timefloor,format={seq:15}":                 "{seq:16}",
		"s,timefloor,format={seq:10},alphabet=base32": "{seq:11}",

		"s,scramble":                                 "{seq:N}",
		"s,string,scramble":                          "{seq:N}",
		"s,format={seq},alphabet=base32":             "{seq:N}",
		"s,format={seq:8+},scramble":                 "{seq:N}",
		"s,format={seq:8},alphabet=hex":              "base32, base36 or base62",
		"s,format={seq:8},scramble=key":              "takes no value",
		"s,format={seq:5},scramble":                  "{seq:6} or wider",
		"s,format={seq:3},scramble,alphabet=base62":  "{seq:4} or wider",
		"s,format={seq:4},scramble,alphabet=base20":  "{seq:5} or wider",
		"s,format={seq:21},scramble":                 "at most {seq:20}",
		"s,format={seq:8},scramble,cycle":            "remove cycle",
		"s,format={seq:8},alphabet=base36,cycle":     "remove cycle",
		"s,format={.A}X{seq:4}Y{.B},alphabet=base36": "no character of base36",
	} {
		_, err := tag.Parse(value, false)
		require.ErrorContains(t, err, fix, value)
	}
}

func TestRecordsFormatMustSuitTheTagsOptions(t *testing.T) {
	coded := mustParse(t, "s,format=.F,alphabet=base36")
	series, err := coded.Resolve(tag.Settings{Format: "A-{seq:3}"})
	require.NoError(t, err)
	require.Equal(t, "A-00Z", series.Layout.Print(format.Values{Number: 35}))

	_, err = coded.Resolve(tag.Settings{Format: "A-{seq}"})
	require.ErrorContains(t, err, "{seq:N}")
	_, err = mustParse(t, "s,format=.F,timefloor").Resolve(tag.Settings{Format: "A-{seq:8}"})
	require.ErrorContains(t, err, "{seq:16}")
}

func TestEarlierFormatsShareTheRecordsValuesAndAreNotPrinted(t *testing.T) {
	series := mustParse(t, "s,was={.Old}/{.Kept}/{seq},format={.New}-{.Kept}-{seq:3},was={code}{seq},code=X").Series
	values := format.Values{Day: 20261225, Fields: series.Fields, Number: 7} // each field holds its own name
	require.Equal(t, "New-Kept-007", series.Layout.Print(values))
	reader := format.Reader{Layouts: series.Layouts, Codes: []string{"X"}, Values: values}
	for _, text := range []string{"New-Kept-007", "Old/Kept/7", "X7"} {
		read, _ := reader.Read(text)
		require.EqualValues(t, 7, read.Number, text)
	}

	_, err := tag.Parse("s,format={seq},was={.A}-{seq},scope=A", true)
	require.ErrorContains(t, err, "would repeat in each scope")
}

func TestEarlierFormatCountsInThePeriodThatItShows(t *testing.T) {
	parsed := mustParse(t, "s,format=.F,reset=.R,was={.Secret}-{seq},was={yyyy}/{seq}")
	series, err := parsed.Resolve(tag.Settings{Format: "{yyyy}{MM}-{seq}", Reset: "monthly"})
	require.NoError(t, err)
	for i, want := range []tag.Period{tag.Monthly, tag.Never, tag.Yearly} {
		require.Equal(t, want, parsed.SeriesOf(series.Layouts[i], *series).Reset)
	}
	_, err = parsed.Resolve(tag.Settings{Format: "{.Secret}/{seq}"})
	require.ErrorContains(t, err, "may not print {.Secret}")
}

func TestTagThatStartsWithAFieldTakesNoNumber(t *testing.T) {
	for value, isText := range map[string]bool{
		".Counter": false, ".Counter ,": false, ".Counter,string,code=X": true, ".Counter,format=A{seq:3},cycle": true,
		".Counter,format={scope}-{seq},was=I{seq}": true, ".Counter,format=.F,fields=A,cycle": true,
		".Counter,format={seq:8},alphabet=base20,scramble": true,
	} {
		got := mustParse(t, value)
		require.Equal(t, "Counter", got.Source, value)
		require.Empty(t, got.Sequence, value)
		require.Equal(t, isText, got.Text, value)
	}
	require.Empty(t, mustParse(t, "billing.counter").Source)
}

func TestTagThatStartsWithAFieldTakesOnlyOptionsAboutPrinting(t *testing.T) {
	for _, option := range []string{
		"scope=A", "reset=yearly", "gapless", "manual", "pertable", "nocycle", "timefloor", "start=5", "step=1",
	} {
		name, _, _ := strings.Cut(option, "=")
		_, err := tag.Parse(".Counter,format={fy}-{seq},"+option, false)
		require.ErrorContains(t, err, "move "+name+" to the tag of Counter")
	}
	for value, fix := range map[string]string{
		".":                                      "remove the dot",
		".Order.No":                              "remove the dot",
		".Counter,formt={seq}":                   "unknown option",
		".Counter,format=INV-":                   "one {seq}",
		".Counter,cycle":                         "remove cycle",
		".Counter,code=X":                        "add the string option",
		".Counter,format={seq:8},scramble,cycle": "remove cycle",
	} {
		_, err := tag.Parse(value, false)
		require.ErrorContains(t, err, fix, value)
	}
}
