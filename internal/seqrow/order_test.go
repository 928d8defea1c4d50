package seqrow

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARunEndsWhereCollationsCouldDisagree(t *testing.T) {
	for names, want := range map[string]string{
		"":                      "[]",
		"1 10 11 2 a a0":        "[[1 10 11 2 a a0]]",
		"10:p 11:p 1:p 20:p":    "[[10:p 11:p] [1:p 20:p]]",
		"10:p 19:p 1:p 2:p 3:p": "[[10:p 19:p] [1:p 2:p 3:p]]",
		"ch ci d":               "[[ch] [ci] [d]]",
		"a a%20 a-1 a1 a_1":     "[[a] [a%20] [a-1] [a1] [a_1]]",
		"2 1 1":                 "[[2] [1] [1]]",
	} {
		require.Equal(t, want, fmt.Sprint(RunsOf(strings.Fields(names))), names)
	}
}
