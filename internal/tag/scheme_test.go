package tag_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/tag"
)

// These numbers are stored, so they may never change.
func TestSchemesAreTheStoredForm(t *testing.T) {
	for options, want := range map[string]tag.Scheme{
		"step=1":                    10_0_0_00,
		"alphabet=base20":           20_0_0_00,
		"alphabet=base32":           32_0_0_00,
		"alphabet=base62,scope=A+B": 62_2_0_00,
		"fiscal=4":                  10_0_0_00,
		"reset=yearly":              10_0_1_01,
		"reset=yearly,fiscal=4":     10_0_1_04,
		"reset=yearly,fiscal=.F":    10_0_1_99,
		"reset=monthly,fiscal=4":    10_0_2_00,
		"reset=daily":               10_0_3_00,
		"reset=.R,fiscal=4":         10_0_9_04,
	} {
		parsed, err := tag.Parse("s,format={fy}{yyyy}{MM}{dd}-{seq:8},scramble,"+options, false)
		require.NoError(t, err, options)
		require.Equal(t, want, parsed.Scheme(), options)
	}
}
