package apptest

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
)

// RequireError checks the form of every error: the prefix, the kind if there
// is one, and the words that name the cause and the remedy.
func RequireError(t testing.TB, err, kind error, words ...string) {
	t.Helper()
	require.Error(t, err)
	require.Regexp(t, "^seqplugin: ", err.Error())
	if kind != nil {
		require.ErrorIs(t, err, kind)
	}
	for _, word := range words {
		require.ErrorContains(t, err, word)
	}
}

// RequireDistinct checks that no value repeats.
func RequireDistinct[T comparable](t testing.TB, values []T) {
	t.Helper()
	seen := make(map[T]bool, len(values))
	for _, v := range values {
		if seen[v] {
			t.Fatalf("%v was handed out twice", v)
		}
		seen[v] = true
	}
}

// RequireAllOK checks that there are reports, and that none has a finding.
func RequireAllOK(t testing.TB, reports []seqplugin.Report) {
	t.Helper()
	require.NotEmpty(t, reports)
	for _, report := range reports {
		require.True(t, report.OK(), "%+v", report)
	}
}

// Eventually waits until a condition holds, and fails the test after 30 seconds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, 30*time.Second, 2*time.Millisecond, what)
}

// Together runs do on n goroutines that start at once, and fails the test on any error.
func Together(t testing.TB, n int, do func(i int) error) {
	t.Helper()
	errs, start := make([]error, n), make(chan struct{})
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			<-start
			errs[i] = do(i)
		})
	}
	close(start)
	wg.Wait()
	for _, err := range errs {
		require.NoError(t, err)
	}
}

// Repeatedly runs do for some rounds on each of four goroutines.
func Repeatedly(t *testing.T, rounds int, do func(worker, round int) error) {
	t.Helper()
	Together(t, 4, func(worker int) error {
		for round := range rounds {
			if err := do(worker, round); err != nil {
				return err
			}
		}
		return nil
	})
}
