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
		set := numberSet{words: map[int64]uint64{}}
		for _, n := range append(numbers, math.MaxInt64) {
			set.add(n)
		}
		require.Equal(t, repeated, slices.Sorted(slices.Values(set.repeated)))
		require.Equal(t, missing, set.missing(1, highest))
	}
}

func TestSetStaysSmallInAnyOrder(t *testing.T) {
	const count = 100_000
	set := numberSet{words: map[int64]uint64{}}
	for _, n := range rand.New(rand.NewPCG(1, 2)).Perm(count) {
		set.add(int64(n + 1))
	}
	require.Less(t, len(set.words), count/50)
}
