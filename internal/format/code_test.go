package format_test

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/format"
)

const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

var (
	base20 = format.AlphabetNamed("base20")
	base32 = format.AlphabetNamed("base32")
	base36 = format.AlphabetNamed("base36")
	base62 = format.AlphabetNamed("base62")
)

var alphabets = []struct {
	*format.Alphabet
	characters string
}{
	{nil, "0123456789"},
	{base20, "23456789CFGHJMPQRVWX"},
	{base32, "0123456789ABCDEFGHJKMNPQRSTVWXYZ"},
	{base36, "0123456789" + letters},
	{base62, "0123456789" + letters + strings.ToLower(letters)},
}

func mustCode(t testing.TB, text string, alphabet *format.Alphabet, scramble bool) format.Layout {
	t.Helper()
	layout, err := format.Parse(text)
	require.NoError(t, err, text)
	layout, err = layout.Coded(format.Coding{Alphabet: alphabet, Scramble: scramble})
	require.NoError(t, err, text)
	return layout
}

func secretValues(t testing.TB) format.Values {
	t.Helper()
	key := sha256.Sum256([]byte("0123456789abcdef"))
	cipher, err := format.NewCipher(key[:])
	require.NoError(t, err)
	return format.Values{Day: 20261225, Cipher: cipher, Row: "order_code"}
}

// Codes are stored, so these may never change. Each was confirmed by another implementation of FF1.
func TestGoldenCodes(t *testing.T) {
	v := secretValues(t)
	for _, c := range []struct {
		alphabet         *format.Alphabet
		row              string
		number           int64
		plain, scrambled string
	}{
		{nil, "order_code", 1, "00000001", "86526227"},
		{nil, "order_code", 2, "00000002", "15611420"},
		{nil, "order_code:s=7:p=2026", 1000000, "1000000", "4539703"},
		{nil, "order_code", 9007199254740991, "00009007199254740991", "99938312522907752209"},
		{base20, "order_code", 1, "22222223", "FH9FV9G6"},
		{base20, "order_code", 2, "22222224", "3HF75C24"},
		{base20, "order_code:s=7:p=2026", 1000000, "2287222", "HP8X74J"},
		{base20, "order_code", 9007199254740991, "222222245XJ5PC944JFH", "5C3XM558C9WGWR45VQHR"},
		{base32, "order_code", 1, "00000001", "0VFF8HZJ"},
		{base32, "order_code", 2, "00000002", "D3NXQ0Y8"},
		{base32, "order_code:s=7:p=2026", 1000000, "000YGJ0", "R9WKTQC"},
		{base32, "order_code", 9007199254740991, "0000000007ZZZZZZZZZZ", "MJC9VNKQ5T7A5BPA0BD2"},
		{base36, "order_code", 1, "00000001", "PHEK1QRD"},
		{base36, "order_code", 2, "00000002", "1BW6QZQX"},
		{base36, "order_code:s=7:p=2026", 1000000, "000LFLS", "1XFA6JB"},
		{base36, "order_code", 9007199254740991, "0000000002GOSA7PA2GV", "KFZE3EZOMW0NLBDNXBA4"},
		{base62, "order_code", 1, "00000001", "V5IOEJ65"},
		{base62, "order_code", 2, "00000002", "cfcDSfGR"},
		{base62, "order_code:s=7:p=2026", 1000000, "0004C92", "BYoLdGQ"},
		{base62, "order_code", 9007199254740991, "00000000000fFgnDxSe7", "gi7suI7FJQH9KTqCxjos"},
	} {
		v.Row, v.Number = c.row, c.number
		text := fmt.Sprintf("ord_{seq:%d}", len(c.plain))
		require.Equal(t, "ord_"+c.plain, mustCode(t, text, c.alphabet, false).Print(v))
		require.Equal(t, "ord_"+c.scrambled, mustCode(t, text, c.alphabet, true).Print(v))
	}
}

func TestCodesOfEveryWidthAreReadBack(t *testing.T) {
	random, v := rand.New(rand.NewPCG(1, 1)), secretValues(t)
	for _, a := range alphabets {
		for width := 6; width <= format.MaxLength; width++ {
			for _, scramble := range []bool{false, true} {
				layout := mustCode(t, fmt.Sprintf("{yyyy}{seq:%d}{check:luhn}", width), a.Alphabet, scramble)
				most, _ := layout.Max()
				numbers := map[string]int64{}
				for i := range 100 {
					v.Number = []int64{int64(i), most - int64(i/3), 1 + random.Int64N(most)}[(i+1)%3]
					code := layout.Print(v)
					require.Len(t, code, 4+width+1)
					require.Empty(t, strings.Trim(code[4:], a.characters))
					require.Contains(t, []int64{0, v.Number}, numbers[code], code)
					numbers[code] = v.Number
					number, _, _ := read(layout, code, v)
					require.Equal(t, v.Number, number, code)
				}
			}
		}
	}
}

func TestCheckCharacterCatchesEveryMistypedCharacter(t *testing.T) {
	v := secretValues(t)
	for _, a := range alphabets {
		for _, scramble := range []bool{false, true} {
			layout := mustCode(t, "{seq:7}{check:luhn}", a.Alphabet, scramble)
			for v.Number = 1; v.Number < 9_999_999; v.Number += v.Number/2 + 1 {
				code := layout.Print(v)
				for i := range code {
					for _, c := range a.characters {
						mistyped := code[:i] + string(c) + code[i+1:]
						if _, _, ok := read(layout, mistyped, v); ok {
							require.Equal(t, code, mistyped)
						}
					}
				}
			}
		}
	}
}

func TestCheckCharacterOfAnAlphabetCoversTheNumberAlone(t *testing.T) {
	v := format.Values{Day: 20261225, Number: 32*32 + 31} // 10Z: Z doubles to 1 and 30, and 1 to 2
	require.Equal(t, "A26-10Z-Z", mustCode(t, "A{yy}-{seq:3}-{check:luhn}", base32, false).Print(v))
	require.Equal(t, "10ZZ", mustCode(t, "{seq:3}{check:luhn}", base32, false).Print(v))
}

func TestCodeHoldsWhatItsPlacesHold(t *testing.T) {
	for _, c := range []struct {
		format   string
		alphabet *format.Alphabet
		want     int64
	}{
		{"{seq:1}", base62, 61},
		{"{seq:8}", base32, 1<<40 - 1},
		{"{seq:12}", base32, 1<<60 - 1},
		{"{seq:13}", base32, math.MaxInt64},
		{"{seq:18}", nil, 1e18 - 1},
		{"{seq:64}", base36, math.MaxInt64},
	} {
		most, _ := mustCode(t, c.format, c.alphabet, false).Max()
		require.Equal(t, c.want, most, c.format)
	}
	scrambled := mustCode(t, "ord_{seq:8}{check:luhn}", base32, true)
	require.EqualValues(t, 1<<40-1, scrambled.Fit(format.Values{}, 13))
	require.Zero(t, scrambled.Fit(format.Values{}, 12))
}

func TestCodeOfNoNumberIsNotRead(t *testing.T) {
	layout := mustCode(t, "{seq:13}", base32, false)
	for _, text := range []string{"0000000000000", "8000000000000", "G000000000001", "000000000000U", "000000000000a", "1"} {
		_, _, ok := read(layout, text, format.Values{})
		require.False(t, ok, text)
	}
}

func TestValueThatLooksLikeACodeIsAmbiguous(t *testing.T) {
	layout := mustCode(t, "{.A}-{seq:2}-{.B}", base36, false)
	require.True(t, layout.Ambiguous(format.Values{Number: 1, Fields: []string{"x-ZZ", "y"}}))
	require.False(t, layout.Ambiguous(format.Values{Number: 1, Fields: []string{"x-zz", "y"}}))
}

func TestScrambledCodeAllocatesOnlyItsString(t *testing.T) {
	layout, v := mustCode(t, "ord_{seq:20}{check:luhn}", base62, true), secretValues(t)
	v.Number = 42
	var code string
	require.EqualValues(t, 1, testing.AllocsPerRun(100, func() { code = layout.Print(v) }))
	require.Len(t, code, 25)
}

func BenchmarkPrintScrambled(b *testing.B) {
	layout, v := mustCode(b, "ord_{seq:8}", base32, true), secretValues(b)
	b.ReportAllocs()
	for b.Loop() {
		v.Number++
		layout.Print(v)
	}
}
