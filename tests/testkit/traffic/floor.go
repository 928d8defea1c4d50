package traffic

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// FlooredMax is the lowest max that a row with the time floor may have.
const FlooredMax = 1<<53 - 1

// Tick returns the time floor at an instant: the microseconds since 2026 began in UTC.
func Tick(at time.Time) int64 {
	return at.Sub(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)).Microseconds()
}

// RequireFloored fails the test if a number repeats, or does not lie between the floor
// of that time and a second beyond that of now. The server must share this machine's clock.
func RequireFloored(t testing.TB, numbers []int64, since time.Time) {
	t.Helper()
	require.NotEmpty(t, numbers)
	require.Zero(t, Repeats(numbers), "numbers that repeat")
	require.Greater(t, slices.Min(numbers), Tick(since), "a number is below the floor")
	require.Less(t, slices.Max(numbers), Tick(time.Now().Add(time.Second)), "a number is far ahead of the clock")
}
