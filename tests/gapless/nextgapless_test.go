package gapless

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

// nextGapless takes one number in a transaction of its own, which ends with outcome.
func nextGapless(a *apptest.App, name string, outcome error) (n int64, err error) {
	err = a.DB.Transaction(func(tx *gorm.DB) error {
		if n, err = a.Seq.NextGapless(tx, name); err != nil {
			return err
		}
		return outcome
	})
	return n, err
}

func TestNextGaplessGetsBackWhatARollbackTook(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "s"}).LimitToOneConnection()
		undo := errors.New("undo")
		for _, name := range []string{"s", seqplugin.RowName("s", "7", "2026")} {
			var numbers []int64
			for _, outcome := range []error{undo, nil, undo, nil} {
				n, err := nextGapless(a, name, outcome)
				require.ErrorIs(t, err, outcome)
				numbers = append(numbers, n)
			}
			require.Equal(t, []int64{1, 1, 2, 2}, numbers)
		}
		require.Equal(t, map[string]int64{"s": 2, "s:s=7:p=2026": 2}, a.Counters())
	})
}

func TestNextGaplessFromManyTransactions(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s"})
	numbers := make([]int64, 12)
	apptest.Together(t, len(numbers), func(i int) (err error) {
		numbers[i], err = nextGapless(a, "s", nil)
		return err
	})
	require.ElementsMatch(t, apptest.Span(1, 12), numbers)
}

func TestNextGaplessRefusals(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "s"}, seqplugin.Sequence{Name: "full", Value: 9, Max: 9},
			seqplugin.Sequence{Name: "seq1"}).Migrate(&models.Order{})
		before := a.Counters()

		_, err := a.Seq.NextGapless(a.DB, "s")
		apptest.RequireError(t, err, gorm.ErrInvalidTransaction, "transaction")
		_, err = a.Seq.NextGapless(nil, "s")
		apptest.RequireError(t, err, gorm.ErrInvalidData, "nil")
		_, err = nextGapless(a, "typo", nil)
		apptest.RequireError(t, err, seqplugin.ErrNotFound, `"typo"`)
		_, err = nextGapless(a, "full", nil)
		apptest.RequireError(t, err, seqplugin.ErrExhausted, `"full"`)
		_, err = nextGapless(a, "seq1", nil)
		apptest.RequireError(t, err, seqplugin.ErrInvalidTag, `"seq1"`, "gapless")
		require.Equal(t, before, a.Counters())

		_, err = nextGapless(a, "s", nil)
		require.NoError(t, err)
		apptest.RequireError(t, a.NextErr("s"), seqplugin.ErrInvalidTag, `"s"`, "gapless")
	})
}
