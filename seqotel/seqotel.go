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
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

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

// A place tells apart the registrations on one provider, whose gauges would
// otherwise overwrite each other.
type place struct {
	provider metric.MeterProvider
	number   int
}

var takenPlaces sync.Map // place -> struct{}

// takePlace returns the provider's lowest free number, from 1.
func takePlace(provider metric.MeterProvider) (number int, release func()) {
	if !reflect.ValueOf(provider).Comparable() {
		provider = nil // it cannot be a key, so all such providers count as one
	}
	for p := (place{provider, 1}); ; p.number++ {
		if _, taken := takenPlaces.LoadOrStore(p, struct{}{}); !taken {
			return p.number, sync.OnceFunc(func() { takenPlaces.Delete(p) })
		}
	}
}

// registration frees its place when it ends.
type registration struct {
	metric.Registration
	release func()
}

func (r *registration) Unregister() error {
	defer r.release()
	return r.Registration.Unregister()
}

// totals adds up rows by sequence. It accumulates each row's increase, because
// a counter must not fall when an idle row drops out of Stats.
type totals struct {
	stats func() []seqplugin.Stats

	mu        sync.Mutex // readers may collect at the same time
	rows      map[string]seqplugin.Stats
	sequences map[string]seqplugin.Stats
}

// collect returns the figures by sequence, in a map that never changes again.
func (t *totals) collect() map[string]seqplugin.Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	rows, sequences := map[string]seqplugin.Stats{}, map[string]seqplugin.Stats{}
	for name, sum := range t.sequences {
		sum.Cached, sum.Remaining, sum.Range = 0, 0, 0
		sequences[name] = sum
	}
	for _, row := range t.stats() {
		last := t.rows[row.Name]
		if startedAgain(row, last) {
			last = seqplugin.Stats{}
		}
		name := cmp.Or(row.Base, row.Name)
		sum := sequences[name]
		sum.Cached += row.Cached
		sum.Claims += row.Claims - last.Claims
		sum.Failures += row.Failures - last.Failures
		sum.Waits += row.Waits - last.Waits
		sum.WaitTime += row.WaitTime - last.WaitTime
		if row.Range > 0 && (sum.Range == 0 || shareLeft(row) < shareLeft(sum)) {
			sum.Remaining, sum.Range = row.Remaining, row.Range
		}
		rows[row.Name], sequences[name] = row, sum
	}
	t.rows, t.sequences = rows, sequences
	return sequences
}

// startedAgain reports whether a row was forgotten and used again since the last collection.
func startedAgain(row, last seqplugin.Stats) bool {
	return row.Claims < last.Claims || row.Failures < last.Failures || row.Waits < last.Waits || row.WaitTime < last.WaitTime
}

func shareLeft(s seqplugin.Stats) float64 { return float64(s.Remaining) / float64(s.Range) }
