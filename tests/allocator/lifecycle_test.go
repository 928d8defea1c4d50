package allocator

import (
	"bytes"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestCloseWaitsForTheObserver(t *testing.T) {
	closing := make(chan struct{})
	var seen []int64
	observer := seqplugin.WithObserver(func(e seqplugin.Event) {
		<-closing
		time.Sleep(time.Millisecond) // as a write to a log takes
		seen = append(seen, e.Last)
	})
	a := apptest.OnSQLite(t, observer).Define(seqplugin.Sequence{Name: "s"})
	var taken []int64
	for range 20 {
		taken = append(taken, a.Next("s"))
	}
	close(closing)
	require.NoError(t, a.Seq.Close())
	require.Equal(t, taken, seen)
}

func TestEventKindIsNamedInJSONLogs(t *testing.T) {
	var out bytes.Buffer
	slog.New(slog.NewJSONHandler(&out, nil)).Info("sequence", "kind", seqplugin.EventWrap)
	require.Contains(t, out.String(), `"kind":"wrap"`)
}
