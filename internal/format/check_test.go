package format_test

import (
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/format"
)

func TestChecksAgreeWithPublishedExamples(t *testing.T) {
	for _, c := range []struct {
		format string
		number int64
		want   string
	}{
		{"4006381{seq:5}{check:gs1}", 33393, "4006381333931"},
		{"978-0-306-{seq:5}-{check:gs1}", 40615, "978-0-306-40615-7"}, // an ISBN
		{"0{seq:10}{check:gs1}", 3600029145, "036000291452"},          // a UPC, of even length
		{"RF{check:rf}{seq}", 539007547034, "RF18539007547034"},
		{"RF{check:rf} 5390 0754 {seq:4}", 7034, "RF18 5390 0754 7034"},
		{"RF{check:rf}{yyyy}{seq:5}", 1, "RF32202600001"},
		{"{seq:10}{check:belgian}", 909337554, "090933755493"},
		{"+++090/9337/{seq:3}{check:belgian}+++", 554, "+++090/9337/55493+++"},
		{"{seq:10}{check:belgian}", 97, "000000009797"},
		{"{seq:10}{check:belgian}", 98, "000000009801"},
		{"21000000000{seq:15}{check:swiss}", 313947143000901, "210000000003139471430009017"},
		{"{seq}{check:finnish}", 123456, "1234561"},
	} {
		require.Equal(t, c.want, mustCode(t, c.format, nil, false).Print(format.Values{Day: 20261225, Number: c.number}))
	}
}

// A bank moves the first four characters to the end, spells letters as 10 to 35, and expects a remainder of 1.
func TestEveryRFReferencePassesABanksTest(t *testing.T) {
	random, v := rand.New(rand.NewPCG(3, 3)), secretValues(t)
	for _, alphabet := range []*format.Alphabet{nil, base32, base36} {
		layout := mustCode(t, "RF{check:rf}inv{yyyy}{seq:14}", alphabet, true)
		for range 500 {
			v.Number = 1 + random.Int64N(1e14-1)
			reference := layout.Print(v)
			require.Len(t, reference, 25)
			var digits strings.Builder
			for _, c := range reference[4:] + reference[:4] {
				numeral, err := strconv.ParseInt(string(c), 36, 64)
				require.NoError(t, err)
				digits.WriteString(strconv.FormatInt(numeral, 10))
			}
			n, _ := new(big.Int).SetString(digits.String(), 10)
			require.EqualValues(t, 1, n.Mod(n, big.NewInt(97)).Int64(), reference)
		}
	}
}

func TestEachCheckCatchesEveryMistypedDigit(t *testing.T) {
	for _, text := range []string{
		"{yy}{seq:7}{check:gs1}", "RF{check:rf}{yy}{seq:7}", "{yy}{seq:8}{check:belgian}", "{yy}{seq:7}{check:swiss}", "{yy}{seq:7}{check:finnish}",
	} {
		layout, v := mustCode(t, text, nil, false), format.Values{Day: 20261225}
		for v.Number = 1; v.Number < 9_999_999; v.Number += v.Number/2 + 1 {
			printed := layout.Print(v)
			for i := range printed {
				for _, c := range "0123456789" {
					mistyped := printed[:i] + string(c) + printed[i+1:]
					_, _, ok := read(layout, mistyped, v)
					require.Equal(t, mistyped == printed, ok, "%s as %s", printed, mistyped)
				}
			}
		}
	}
}

func TestCheckThatCannotCoverTheFormatIsRefusedWithItsFix(t *testing.T) {
	for _, c := range []struct {
		format   string
		alphabet *format.Alphabet
		fix      string
	}{
		{"{check:gs1}{seq}", nil, "after the number"},
		{"RF{check:rf}{seq:5}{check:finnish}", nil, "once"},
		{"{seq:5}{check:swiss}", base32, "use {check:luhn}, or remove alphabet"},
		{"RF{seq:5}{check:rf}", nil, "as in RF{check:rf}"},
		{"{seq:5}RF{check:rf}", nil, "as in RF{check:rf}"},
		{"{check:rf}{seq:5}", nil, "as in RF{check:rf}"},
		{"{.RF}{check:rf}{seq:5}", nil, "as in RF{check:rf}"},
		{"RF{check:rf}{seq:5}", base62, "another alphabet"},
		{"RF{check:rf}Ä{seq:5}", nil, "only A to Z"},
		{"RF{check:rf}{scope}{seq:5}", nil, "only fixed text"},
		{"RF{check:rf}{code}{seq:5}", nil, "only fixed text"},
		{"RF{check:rf}{seq:22}", nil, "26 characters"},
		{"RF{check:rf}INV{seq:19}", nil, "26 characters"},
		{"RF{check:rf}{yyyy}{seq:5+}", nil, "narrower {seq:N}"},
	} {
		layout, err := format.Parse(c.format)
		if err == nil {
			_, err = layout.Coded(format.Coding{Alphabet: c.alphabet})
		}
		require.ErrorContains(t, err, c.fix, c.format)
	}
}
