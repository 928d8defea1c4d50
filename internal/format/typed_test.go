package format_test

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/format"
)

func TestReadTypedForgivesWhatPeopleType(t *testing.T) {
	v := format.Values{Day: 20261225, Code: "888", Scope: "1", Fields: []string{" Köln"}}
	for _, c := range []struct {
		format   string
		alphabet *format.Alphabet
		want     string // empty if the texts are unreadable
		typed    []string
	}{
		{"INV-{yyyy}-{seq:5}", nil, "INV-2026-00042", []string{
			" inv-2026-00042\n", "INV202600042", "inv 2026 42", "2026/42", "202600042", "INV-2026-000042",
			"ＩＮＶ－２０２６－０００４２。", "INV‑2026−00042.", "INVー2026ー00042", "\ufeffINV-2026-\u200b00042\u2069", "(#INV-2026-00042)",
		}},
		{"INV-{yyyy}-{seq:5}", nil, "", []string{
			"", "INV", "CN-2026-00042", "IN-2026-00042", "INV-2026-OOO42", "INV-2026-0", "INV-2026-100000", "INV-2026-42x", "INV-2026-42²",
			"42", "00042", "20123", "INV-26-12345", "INV-2026-42-1", "INV-2026-0004/2", "INV-2026-4\xff2", strings.Repeat("1", 1<<20),
		}},
		{"INV-{yy}-{seq}", nil, "INV-26-123456", []string{"INV26123456", "26-123456", "INV-26-123 456", "INV-26-0123456"}},
		{"INV-{yy}-{seq}", nil, "", []string{"2642", "INV-2026-42", "INV-26-4.2"}},
		{"INV-{yy}-{seq:4}", nil, "", []string{"INV-2026-42"}},
		{"{seq:4}-{yy}", nil, "", []string{"42-2026"}},
		{"{yyyy}-{MM}-{seq}", nil, "2026-01-123", []string{"2026/01/123", "202601123"}},
		{"{yyyy}-{MM}-{seq}", nil, "", []string{"2026-1-123"}},
		{"{seq:4}/{MM}/{yy}", nil, "0042/03/26", []string{"42/3/26", "00420326"}},
		{"{scope}-{seq}", nil, "", []string{"11-5", "115", "15", "5", "2-5"}},
		{"{scope}-{seq:3}", nil, "", []string{"11-42"}},
		{"{scope}{seq:5}", nil, "", []string{"1000005"}},
		{"{seq}-{scope}", nil, "", []string{"5-11"}},
		{"A1{seq}", nil, "", []string{"15"}},
		{"{.City}-{seq}", nil, " Köln-7", []string{"KÖLN-7", "Ko\u0308ln 7", "7"}},
		{"{.City}-{seq}", nil, "", []string{"Koln-7", "Bonn-7"}},
		{"+++{seq:10}{check:belgian}+++", nil, "+++090933755493+++", []string{"***090933755493***", "090 9337 55493", "90933755493"}},
		{"RF{check:rf}{seq}", nil, "RF18539007547034", []string{"RF18 5390 0754 7034", "18539007547034"}},
		{"RF{check:rf}{seq}", nil, "", []string{"RF19 5390 0754 7034", "539007547034"}},
		{"old_{yy}{seq:6}", base32, "old_2001111Z", []string{"\tOLD_2oOiIlLz ", "2001-111z"}},
		{"ord_{seq:4}", base32, "", []string{"abc_1234", "ord_uuuu", "ord_123", "ord_01234"}},
		{"ord_{seq:4}", base36, "ord_OILZ", []string{"Ord_oilz"}},
		{"X{seq:4}", base20, "XX234", []string{"x234", "xx234"}},
		{"ord_{seq:4}", base62, "ord_oIlz", []string{" ord oI lz ", "oIlz"}},
		{"ord_{seq:4}", base62, "", []string{"ORD_OILZ"}},
	} {
		reader := readerOf(v, mustCode(t, c.format, c.alphabet, false))
		for _, typed := range c.typed {
			found, ok := reader.ReadTyped(typed)
			require.Equal(t, c.want, found.Text, "%s read %.40q", c.format, typed)
			require.Equal(t, c.want != "", ok)
		}
	}

	found, _ := readerOf(v, nil).ReadTyped("2026-12-25 888 000042")
	require.Equal(t, "20261225888000042", found.Text)
}

func TestTypedTextIsReadInTheClosestFormatUnlessItMeansTwoNumbers(t *testing.T) {
	reader := readerOf(format.Values{Day: 20261225}, mustParse(t, "I-{seq:5}"), mustParse(t, "I-{seq:3}"), mustParse(t, "X{yy}-{seq:3}"))
	for typed, want := range map[string]string{
		"I-042": "I-042", "i 042": "I-042", "i 00042": "I-00042", "42": "I-00042", "x26 42": "X26-042", "26 042": "",
	} {
		found, _ := reader.ReadTyped(typed)
		require.Equal(t, want, found.Text, typed)
	}
}

var (
	separators   = regexp.MustCompile(`[^\pL\pN]+`)
	prefix       = regexp.MustCompile(`^(INV|ord|RF|BLR)[-_/]?`)
	leadingZeros = regexp.MustCompile(`(^|[^0-9])0+([1-9])`)
)

// retypings are the ways in which people change a string. Each takes a random place in it.
var retypings = map[string]func(text string, at int) string{
	"lower case":    func(text string, _ int) string { return strings.ToLower(text) },
	"no separators": func(text string, _ int) string { return separators.ReplaceAllString(text, "") },
	"spaces":        func(text string, _ int) string { return separators.ReplaceAllString(text, " ") },
	"other dashes":  func(text string, _ int) string { return separators.ReplaceAllString(text, "–") },
	"a space":       func(text string, at int) string { return text[:at] + " " + text[at:] },
	"a dash":        func(text string, at int) string { return text[:at] + "-" + text[at:] },
	"invisible":     func(text string, at int) string { return text[:at] + "\u200b" + text[at:] },
	"full stop":     func(text string, _ int) string { return text + "." },
	"no prefix":     func(text string, _ int) string { return prefix.ReplaceAllString(text, "") },
	"no zeros":      func(text string, _ int) string { return leadingZeros.ReplaceAllString(text, "$1$2") },
	"full width": func(text string, _ int) string {
		return strings.Map(func(r rune) rune {
			if r == ' ' || r > unicode.MaxASCII {
				return r
			}
			return r - '!' + '！'
		}, text)
	},
}

// One change leaves a string readable. Several may not, but never make it another number.
func TestRetypedTextIsReadBackAndNeverAsAnotherNumber(t *testing.T) {
	random, v := rand.New(rand.NewPCG(4, 4)), secretValues(t)
	ways := slices.Sorted(maps.Keys(retypings))
	retype := func(text, way string) string {
		runes := []rune(text)
		return retypings[way](text, len(string(runes[:random.IntN(len(runes)+1)])))
	}
	for _, c := range []struct {
		format   string
		alphabet *format.Alphabet
		scramble bool
	}{
		{format: "{seq}"}, {format: "INV-{seq:6}"}, {format: "INV{seq:3+}"}, {format: "INV-{yyyy}-{seq:5}"}, {format: "INV-{yy}-{seq}"},
		{format: "{yyyy}/{MM}/{dd}/{seq:4}"}, {format: "{yy}{MM}-{seq:2+}"}, {format: "{seq:4}/{yyyy}"}, {format: "{scope}-{seq:4}"},
		{format: "{.Branch}/{fy:2}-{fyend:2}/{seq:4+}"}, {format: "{code}.{seq:5}{check:luhn}"}, {format: "{yyyy}{seq:5}{check:finnish}"},
		{format: "RF{check:rf}{yyyy}{seq:5}"}, {format: "{seq:10}{check:belgian}"}, {format: "{seq:26}{check:swiss}"},
		{format: "400{seq:9}{check:gs1}"}, {"ord_{seq:8}{check:luhn}", base32, true}, {"ord_{seq:8}", base20, true},
		{"INV-{yy}-{seq:6}", base36, false}, {"{seq:9}", nil, true},
	} {
		layout := mustCode(t, c.format, c.alphabet, c.scramble)
		most, _ := layout.Max()
		for range 50 {
			v.Day = format.DayOf(time.Date(2011, 1, 1+random.IntN(30*365), 0, 0, 0, 0, time.UTC))
			v.Number = 1 + random.Int64N(min(most, format.Nines(1+random.IntN(9))))
			v.Code, v.Scope, v.Fields, v.FirstMonth = "888", "11", []string{"BLR"}, time.April
			printed, reader := layout.Print(v), readerOf(v, layout)
			for _, way := range ways {
				typed := retype(printed, way)
				found, ok := reader.ReadTyped(typed)
				// A code has all its characters, and so has a check that stands before the date.
				mayFail := way == "no zeros" && (c.alphabet != nil || c.scramble || strings.HasPrefix(printed, "RF0"))
				require.True(t, ok || mayFail, "%s: %s as %q", c.format, way, typed)
				for range 4 {
					if ok {
						require.Equal(t, printed, found.Text, "%s read %q", c.format, typed)
						require.Equal(t, v.Number, found.Number)
					}
					if next := ways[random.IntN(len(ways))]; next != "no zeros" { // A zero after an added gap is not a leading one.
						typed = retype(typed, next)
						found, ok = reader.ReadTyped(typed)
					}
				}
			}
		}
	}
}

// Whatever is read is a string that the format prints.
func FuzzReadTyped(f *testing.F) {
	f.Add("INV-{yyyy}-{seq:5}", "inv 2026 42", "")
	f.Add("{.A}/{MM}-{seq}{check:luhn}", "é/1-18.", "É")
	f.Add("{scope}", "\x00\xff", "\x00")
	f.Fuzz(func(t *testing.T, pattern, typed, value string) {
		layout, err := format.Parse(pattern)
		if err != nil {
			return
		}
		v := format.Values{Day: 20261225, Code: value, Scope: value, Fields: slices.Repeat([]string{value}, len(layout.Fields()))}
		if found, ok := readerOf(v, layout).ReadTyped(typed); ok {
			v.Day, v.Number = found.Day, found.Number
			require.Equal(t, layout.Print(v), found.Text)
		}
	})
}
