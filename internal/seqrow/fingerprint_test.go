package seqrow

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// These names are stored, so they may never change.
func TestFingerprintsRowFitsTheTableAndDerivesFromNoSequence(t *testing.T) {
	for sequence, want := range map[string]string{
		"order_code":            "order_code:scramble=ff1",
		strings.Repeat("a", 87): strings.Repeat("a", 87) + ":scramble=ff1",
		strings.Repeat("a", 88): strings.Repeat("a", 50) + ":97538d8661e8d75c8fc59f7a759b1bae:scramble=ff1",
		strings.Repeat("号", 33): strings.Repeat("号", 16) + ":ac4e31a89f84a157ed470a337bbc7023:scramble=ff1",
	} {
		name := FingerprintName(sequence)
		require.Equal(t, want, name)
		require.LessOrEqual(t, len(name), longestWhole)
		require.True(t, utf8.ValidString(name))
		require.False(t, DerivesFrom(name, sequence))
	}
}
