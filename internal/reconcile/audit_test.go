package reconcile

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSetAgreesWithCounting(t *testing.T) {
	const highest = 700
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 200 {
		var numbers, repeated []int64
		var missing [][2]int64
		for n := int64(1); n <= highest; n++ {
			switch fate := random.IntN(2 + round*3); {
			case fate == 0 && len(missing) > 0 && missing[len(missing)-1][1] == n-1:
				missing[len(missing)-1][1] = n
			case fate == 0:
				missing = append(missing, [2]int64{n, n})
			case fate == 1:
				numbers, repeated = append(numbers, n, n), append(repeated, n)
			default:
				numbers = append(numbers, n)
			}
		}
		random.Shuffle(len(numbers), func(i, j int) { numbers[i], numbers[j] = numbers[j], numbers[i] })
		var set numberSet
		for _, n := range append(numbers, math.MaxInt64) {
			set.Add(n)
		}
		require.Equal(t, repeated, slices.Sorted(slices.Values(set.Repeats())))
		require.Equal(t, missing, set.Missing(1, highest))
	}
}

func TestSetStaysSmallInAnyOrder(t *testing.T) {
	const count = 100_000
	var inOrder, shuffled numberSet
	for i, n := range rand.New(rand.NewPCG(1, 2)).Perm(count) {
		inOrder.Add(int64(i + 1))
		shuffled.Add(int64(n + 1))
		require.LessOrEqual(t, len(inOrder.words)+len(inOrder.runs), 3)
		require.Less(t, len(shuffled.words)+len(shuffled.runs), count/50)
	}
}
