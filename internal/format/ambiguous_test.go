package format

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAValueThatReadsLikeTheNumberIsAmbiguous(t *testing.T) {
	for _, c := range []struct {
		format, a, b string
		want         bool
	}{
		{"{.A}-{seq}-{.B}", "x-1", "y", true},
		{"{.A}-{seq:5}-{.B}", "x-00001", "y", true},
		{"{.A}{seq:5}-{.B}", "00001-", "y", true},
		{"{.A}-{seq}-{.B}", "x", "2-y", false},
		{"{.A}-{seq}-{.B}", "north-east", "south-west", false},
		{"{.A}-{seq:5}-{.B}", "BLR-1", "y", false},
		{"{.A}-{seq:5+}-{.B}", "BLR-1", "y", false},
		{"{.A}-{yyyy}-{seq}-{.B}", "BLR-1", "y", false},
		{"{.A}-{.B}-{seq}", "x-1", "2-3", false},
	} {
		layout, err := Parse(c.format)
		require.NoError(t, err)
		require.Equal(t, c.want, layout.Ambiguous(Values{Day: 20261225, Fields: []string{c.a, c.b}, Number: 2}), c)
	}
	require.False(t, Layout(nil).Ambiguous(Values{Day: 20261225, Number: 2}))
}

func TestNoTwoNumbersPrintOneStringUnlessOneIsAmbiguous(t *testing.T) {
	texts := []string{""}
	for i := 0; len(texts[i]) < 3; i++ {
		texts = append(texts, texts[i]+"-", texts[i]+"1", texts[i]+"2")
	}
	for _, format := range []string{
		"{.A}-{seq}-{.B}", "{.A}{seq:1}-{.B}", "{.A}-{seq:1}{.B}", "{.A}1-{seq:1+}-2{.B}", "{.A}-{seq}{code}-{.B}",
		"{.A}-{seq}-{.B}{check:luhn}", "{.A}{.B}-{seq}", "{seq}-{.A}{.B}", "{.A}{.B}{seq:1}",
	} {
		layout, err := Parse(format)
		require.NoError(t, err)
		limit, _ := layout.Max()
		numberOf := map[string]int64{}
		for _, a := range texts {
			for _, b := range texts {
				for _, n := range []int64{1, 2, 12} {
					v := Values{Code: "2", Fields: []string{a, b}, Number: n}
					if n > limit || layout.Ambiguous(v) {
						continue
					}
					text := layout.Print(v)
					if other, seen := numberOf[text]; seen && other != n {
						t.Fatalf("%s prints %s for %d and for %d", format, text, other, n)
					}
					numberOf[text] = n
				}
			}
		}
		require.Greater(t, len(numberOf), len(texts), format)
	}
}
