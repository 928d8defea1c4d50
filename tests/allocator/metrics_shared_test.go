package allocator

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/seqotel"
)

func TestPluginsOnOneMeterProviderAreAllSeen(t *testing.T) {
	reader := sdk.NewManualReader()
	provider := sdk.NewMeterProvider(sdk.WithReader(reader))
	registerWithCached := func(provider metric.MeterProvider, cached int64) metric.Registration {
		registration, err := seqotel.Register(provider, func() []seqplugin.Stats { return []seqplugin.Stats{{Name: "s", Cached: cached}} })
		require.NoError(t, err)
		return registration
	}
	cachedBySeries := func() map[string]int64 {
		var collected metricdata.ResourceMetrics
		require.NoError(t, reader.Collect(t.Context(), &collected))
		cached, values := collected.ScopeMetrics[0].Metrics[0], map[string]int64{}
		require.Equal(t, "seqplugin.cached", cached.Name)
		for _, point := range cached.Data.(metricdata.Gauge[int64]).DataPoints {
			values[point.Attributes.Encoded(attribute.DefaultEncoder())] = point.Value
		}
		return values
	}

	type uncomparable struct {
		metric.MeterProvider
		_ []int
	}
	registerWithCached(sdk.NewMeterProvider(), 1)
	registerWithCached(uncomparable{MeterProvider: sdk.NewMeterProvider()}, 1)
	first := registerWithCached(provider, 10)
	require.Equal(t, map[string]int64{"sequence=s": 10}, cachedBySeries(), "other providers do not count")

	registerWithCached(provider, 20)
	require.Equal(t, map[string]int64{"sequence=s": 10, "plugin=2,sequence=s": 20}, cachedBySeries())

	require.NoError(t, first.Unregister())
	registerWithCached(provider, 30)
	require.NoError(t, first.Unregister(), "which frees no place a second time")
	registerWithCached(provider, 40)
	require.Equal(t, map[string]int64{"sequence=s": 30, "plugin=2,sequence=s": 20, "plugin=3,sequence=s": 40}, cachedBySeries())
}
