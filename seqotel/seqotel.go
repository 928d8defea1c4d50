// Package seqotel exports the figures of seqplugin's Stats as OpenTelemetry metrics.
//
// Each metric has the attribute "sequence". The rows derived from a sequence by
// reset or scope are reported under its name, so the number of series does not
// grow with tenants or days: their counts are added up, and the gauges of the
// range describe the row that is closest to its end.
//
//	seqplugin.cached           numbers in memory
//	seqplugin.remaining        numbers that the row had left after the last claim
//	seqplugin.remaining.ratio  the same, as a share of the row's range
//	seqplugin.claims           claims that succeeded
//	seqplugin.failures         claims that failed
//	seqplugin.waits            calls that waited for a claim
//	seqplugin.wait.time        seconds that they waited
package seqotel

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/seqplugin/seqplugin"
)

// Register reports stats, which is the Stats method of a plugin or an
// allocator, through provider until the registration is unregistered.
//
// Several plugins may share a provider. The metrics of the second have the
// attribute plugin=2, and so on, so register them in a fixed order.
func Register(provider metric.MeterProvider, stats func() []seqplugin.Stats) (metric.Registration, error) {
	if provider == nil || stats == nil {
		return nil, errors.New("seqplugin: seqotel.Register got nil; pass a MeterProvider and the plugin's Stats method")
	}
	meter := provider.Meter("github.com/seqplugin/seqplugin/seqotel")
	cached, err1 := meter.Int64ObservableGauge("seqplugin.cached",
		metric.WithUnit("{number}"), metric.WithDescription("Numbers in memory."))
	remaining, err2 := meter.Int64ObservableGauge("seqplugin.remaining",
		metric.WithUnit("{number}"), metric.WithDescription("Numbers that the row had left after the last claim."))
	ratio, err3 := meter.Float64ObservableGauge("seqplugin.remaining.ratio",
		metric.WithUnit("1"), metric.WithDescription("Share of the row's range that is left."))
	claims, err4 := meter.Int64ObservableCounter("seqplugin.claims",
		metric.WithUnit("{claim}"), metric.WithDescription("Claims that succeeded."))
	failures, err5 := meter.Int64ObservableCounter("seqplugin.failures",
		metric.WithUnit("{claim}"), metric.WithDescription("Claims that failed."))
	waits, err6 := meter.Int64ObservableCounter("seqplugin.waits",
		metric.WithUnit("{call}"), metric.WithDescription("Calls that waited for a claim."))
	waitTime, err7 := meter.Float64ObservableCounter("seqplugin.wait.time",
		metric.WithUnit("s"), metric.WithDescription("Time that calls waited for claims."))
	if err := errors.Join(err1, err2, err3, err4, err5, err6, err7); err != nil {
		return nil, fmt.Errorf("seqplugin: creating the metrics: %w", err)
	}

	totals := &totals{stats: stats}
	number, release := takePlace(provider)
	var plugin []attribute.KeyValue
	if number > 1 {
		plugin = []attribute.KeyValue{attribute.Int("plugin", number)}
	}
	callback, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		for name, s := range totals.collect() {
			sequence := metric.WithAttributes(append(plugin, attribute.String("sequence", name))...)
			o.ObserveInt64(cached, s.Cached, sequence)
			o.ObserveInt64(claims, s.Claims, sequence)
			o.ObserveInt64(failures, s.Failures, sequence)
			o.ObserveInt64(waits, s.Waits, sequence)
			o.ObserveFloat64(waitTime, s.WaitTime.Seconds(), sequence)
			if s.Range > 0 {
				o.ObserveInt64(remaining, s.Remaining, sequence)
				o.ObserveFloat64(ratio, shareLeft(s), sequence)
			}
		}
		return nil
	}, cached, remaining, ratio, claims, failures, waits, waitTime)
	if err != nil {
		release()
		return nil, fmt.Errorf("seqplugin: registering the metrics: %w", err)
	}
	return &registration{callback, release}, nil
}
