package seqplugin

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/format"
)

// Whatever the parser accepts must survive extra spaces, and must not print the
// same string for two numbers or in two periods.
func FuzzParseTag(f *testing.F) {
	for _, seed := range []string{
		"seq1", "seq1,string,code=001", "s,nocycle,manual", "s,format={scope}{seq:3},scope=T", "s,format={{seq}}", ",=,{",
		"invoice,format=INV-{yyyy}-{seq:5},reset=yearly,scope=TenantID,gapless", "s,string,reset=daily,date=At",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parseTag(text)
		if err != nil {
			return
		}
		spaced, err := parseTag(" " + strings.ReplaceAll(text, ",", " , "))
		require.NoError(t, err)
		require.Equal(t, parsed, spaced)
		if !parsed.text {
			return
		}
		printed := func(n int64, day format.Day) string {
			v, err := (&field{tag: parsed, limit: 9}).render(n, &counter.Origin{Max: 9}, day, "x")
			require.NoError(t, err)
			return v.text
		}
		const today = 20261225
		require.NotEqual(t, printed(1, today), printed(2, today))
		for _, other := range []format.Day{20261226, 20261125, 20271225} {
			if parsed.reset.of(other) != parsed.reset.of(today) {
				require.NotEqual(t, printed(1, today), printed(1, other))
			}
		}
	})
}
