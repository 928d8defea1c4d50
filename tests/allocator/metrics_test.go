package allocator

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/seqotel"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// register returns a function that collects the values by "metric sequence".
func register(t *testing.T, stats func() []seqplugin.Stats) func() map[string]float64 {
	reader := sdk.NewManualReader()
	_, err := seqotel.Register(sdk.NewMeterProvider(sdk.WithReader(reader)), stats)
	require.NoError(t, err)
	return func() map[string]float64 {
		var collected metricdata.ResourceMetrics
		require.NoError(t, reader.Collect(t.Context(), &collected))
		values := map[string]float64{}
		for _, m := range collected.ScopeMetrics[0].Metrics {
			switch data := m.Data.(type) {
			case metricdata.Gauge[int64]:
				addPoints(values, m.Name, data.DataPoints)
			case metricdata.Gauge[float64]:
				addPoints(values, m.Name, data.DataPoints)
			case metricdata.Sum[int64]:
				addPoints(values, m.Name, data.DataPoints)
			case metricdata.Sum[float64]:
				addPoints(values, m.Name, data.DataPoints)
			}
		}
		return values
	}
}

func addPoints[N int64 | float64](values map[string]float64, name string, points []metricdata.DataPoint[N]) {
	for _, p := range points {
		sequence, _ := p.Attributes.Value("sequence")
		values[name+" "+sequence.AsString()] = float64(p.Value)
	}
}

func TestMetricsFollowARealPlugin(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Max: 100, Step: 25})
	a.NextN("s", 5)

	require.Equal(t, map[string]float64{
		"seqplugin.cached s": 20, "seqplugin.remaining s": 75, "seqplugin.remaining.ratio s": 0.75,
		"seqplugin.claims s": 1, "seqplugin.failures s": 0, "seqplugin.waits s": 1,
		"seqplugin.wait.time s": a.Seq.Stats()[0].WaitTime.Seconds(),
	}, register(t, a.Seq.Stats)())
}

func TestDerivedRowsAddUpAndCountersNeverFall(t *testing.T) {
	rows := []seqplugin.Stats{
		{Name: "s:s=1", Base: "s", Cached: 3, Remaining: 90, Range: 100, Claims: 5, Waits: 1, WaitTime: time.Second},
		{Name: "s:s=2", Base: "s", Cached: 4, Remaining: 100, Range: 1000, Claims: 2, Failures: 1},
	}
	collect := register(t, func() []seqplugin.Stats { return rows })
	want := map[string]float64{
		"seqplugin.cached s": 7, "seqplugin.remaining s": 100, "seqplugin.remaining.ratio s": 0.1,
		"seqplugin.claims s": 7, "seqplugin.failures s": 1, "seqplugin.waits s": 1, "seqplugin.wait.time s": 1,
	}
	require.Equal(t, want, collect())
	require.Equal(t, want, collect())

	// Both rows were forgotten, and the first was used again.
	rows = []seqplugin.Stats{{Name: "s:s=1", Base: "s", Cached: 9, Remaining: 80, Range: 100, Claims: 1}}
	want["seqplugin.claims s"], want["seqplugin.cached s"] = 8, 9
	want["seqplugin.remaining s"], want["seqplugin.remaining.ratio s"] = 80, 0.8
	require.Equal(t, want, collect())
}

func TestRegisterRefusesNil(t *testing.T) {
	_, err := seqotel.Register(sdk.NewMeterProvider(), nil)
	require.ErrorContains(t, err, "Stats method")
}
