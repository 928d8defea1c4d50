// The race detector makes this ten times slower, and there is one goroutine. make test runs it apart.

//go:build !race

package format_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryCodeOfAWholeRangeIsDistinctAndReadBack(t *testing.T) {
	layout, v := mustCode(t, "{seq:4}", base32, true), secretValues(t)
	most, _ := layout.Max()
	require.EqualValues(t, 1<<20-1, most)
	seen := make(map[[4]byte]bool, most)
	for v.Number = 1; v.Number <= most; v.Number++ {
		code := layout.Print(v)
		seen[[4]byte([]byte(code))] = true
		if number, _, _ := read(layout, code, v); number != v.Number {
			require.Equal(t, v.Number, number, code)
		}
	}
	require.EqualValues(t, most, len(seen))
}
