package seqotel_test

import (
	"log"

	"go.opentelemetry.io/otel/metric/noop"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/seqotel"
)

func ExampleRegister() {
	provider := noop.NewMeterProvider() // in an app, otel.GetMeterProvider()

	seq := seqplugin.New()
	defer seq.Close()
	if _, err := seqotel.Register(provider, seq.Stats); err != nil {
		log.Print(err)
	}
}
