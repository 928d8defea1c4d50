package tests

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

// nextGapless takes one number in a transaction of its own, which ends with outcome.
func (a *app) nextGapless(name string, outcome error) (n int64, err error) {
	err = a.db.Transaction(func(tx *gorm.DB) error {
		if n, err = a.seq.NextGapless(tx, name); err != nil {
			return err
		}
		return outcome
	})
	return n, err
}

func TestNextGaplessGetsBackWhatARollbackTook(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.define(seqplugin.Sequence{Name: "s"}).limitToOneConnection()
		undo := errors.New("undo")
		for _, name := range []string{"s", seqplugin.RowName("s", "7", "2026")} {
			var numbers []int64
			for _, outcome := range []error{undo, nil, undo, nil} {
				n, err := a.nextGapless(name, outcome)
				require.ErrorIs(t, err, outcome)
				numbers = append(numbers, n)
			}
			require.Equal(t, []int64{1, 1, 2, 2}, numbers)
		}
		require.Equal(t, map[string]int64{"s": 2, "s:s=7:p=2026": 2}, a.counters())
	})
}

func TestNextGaplessFromManyTransactions(t *testing.T) {
	a := serverApp(t).define(seqplugin.Sequence{Name: "s"})
	numbers := make([]int64, 12)
	together(t, len(numbers), func(i int) (err error) {
		numbers[i], err = a.nextGapless("s", nil)
		return err
	})
	require.ElementsMatch(t, span(1, 12), numbers)
}

func TestNextGaplessRefusals(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.define(seqplugin.Sequence{Name: "s"}, seqplugin.Sequence{Name: "full", Value: 9, Max: 9}, seqplugin.Sequence{Name: "seq1"}).migrate(&Order{})
		before := a.counters()

		_, err := a.seq.NextGapless(a.db, "s")
		requireError(t, err, gorm.ErrInvalidTransaction, "transaction")
		_, err = a.seq.NextGapless(nil, "s")
		requireError(t, err, gorm.ErrInvalidData, "nil")
		_, err = a.nextGapless("typo", nil)
		requireError(t, err, seqplugin.ErrNotFound, `"typo"`)
		_, err = a.nextGapless("full", nil)
		requireError(t, err, seqplugin.ErrExhausted, `"full"`)
		_, err = a.nextGapless("seq1", nil)
		requireError(t, err, seqplugin.ErrInvalidTag, `"seq1"`, "gapless")
		require.Equal(t, before, a.counters())

		_, err = a.nextGapless("s", nil)
		require.NoError(t, err)
		requireError(t, a.nextErr("s"), seqplugin.ErrInvalidTag, `"s"`, "gapless")
	})
}
