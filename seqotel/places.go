package seqotel

import (
	"reflect"
	"sync"

	"go.opentelemetry.io/otel/metric"
)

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
