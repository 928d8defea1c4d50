//go:build cluster

package failover

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
)

const (
	numbersPerStage  = 2000 // for each app, which is 200 claims
	invoicesPerStage = 50
)

func TestSynchronousFailoverRepeatsNoNumber(t *testing.T) {
	onEachEngine(t, func(t *testing.T, start starter) {
		t.Run("the replica keeps up", func(t *testing.T) {
			p := start(t, synchronous)
			failOverUnderLoad(t, p, func(traffic.Load) {})
		})
		// The primary commits claims that it cannot confirm, and they die with it.
		t.Run("the replica is cut off first", func(t *testing.T) {
			p := start(t, synchronous)
			failOverUnderLoad(t, p, func(numbers traffic.Load) {
				p.cutReplica(t)
				numbers.AwaitFailure(t)
			})
		})
	})
}

func failOverUnderLoad(t *testing.T, p *pair, beforeTheKill func(numbers traffic.Load)) {
	first, second := p.app(t), p.app(t)
	numbers := traffic.Start(t, first.Next(sequence), second.Next(sequence))
	invoices := traffic.Start(t, first.CreateInvoice, second.CreateInvoice)
	numbers.AwaitNumbers(t, numbersPerStage)
	invoices.AwaitNumbers(t, invoicesPerStage)

	beforeTheKill(numbers)
	p.failOver(t)

	// A new process knows of no earlier claim, so it would not notice a lost one.
	newcomer := p.app(t)
	numbers = append(numbers, traffic.Start(t, newcomer.Next(sequence))...)
	numbers.AwaitNumbers(t, numbersPerStage)
	invoices.AwaitNumbers(t, invoicesPerStage)
	numbers.Stop()
	invoices.Stop()

	numbers.Log(t, "numbers")
	invoices.Log(t, "invoices")
	require.NotEmpty(t, invoices.Errors(), "the apps noticed nothing")
	require.Zero(t, traffic.Repeats(numbers.Numbers()))
	numbers.RequireNever(t, seqplugin.ErrRegressed)
	newcomer.RequireInvoices(t, invoices.Numbers())
}

// An app may give up its own last commits for speed, but not the claims.
func TestClaimsWaitForTheStandbyWhenTheAppsCommitsDoNot(t *testing.T) {
	for _, setting := range []string{"off", "local"} {
		t.Run("synchronous_commit="+setting, func(t *testing.T) {
			p := startPostgres(t, synchronous)
			hasty := appAt(t, p.dsn()+"&synchronous_commit="+setting)
			_, err := hasty.Seq.Next(t.Context(), sequence)
			require.NoError(t, err)

			p.cutReplica(t)
			require.NoError(t, hasty.DB.Exec("CREATE TABLE unconfirmed (id int)").Error)
			_, err = hasty.Seq.NextN(t.Context(), sequence, 100)
			require.Error(t, err, "numbers came from a claim that the standby does not have")
		})
	}
}
