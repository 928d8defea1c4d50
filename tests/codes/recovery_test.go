package codes

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/release"
)

func TestLastReleaseWorksOnBesideTheFingerprint(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&release.Record{}))
		first := createOrder(a.Migrate(&Order{}), Order{})
		fingerprint := a.Row(fingerprintRow)

		// Its key counts in the scrambled sequence, so it looks at all that sequence's rows.
		old := release.Start(t, release.Config{DSN: a.DSN(), IDTag: "order_code", NoTag: "no,format=N{seq},gapless"})
		require.NoError(t, old.Setup())
		record, err := old.Create(release.Record{})
		require.NoError(t, err)
		require.Greater(t, record.ID, numberOf(a, Order{}, first))
		require.NoError(t, old.Sync())
		reports, err := old.Audit()
		require.NoError(t, err)
		require.Len(t, reports, 2)
		apptest.RequireAllOK(t, reports)
		rows, err := old.List()
		require.NoError(t, err)
		require.Contains(t, rows, fingerprint)

		require.NotEqual(t, first, createOrder(a.AnotherProcess(secret).Migrate(&Order{}), Order{}))
	}, secret)
}

func TestRecoveryStepsCarryTheFingerprintAlong(t *testing.T) {
	tag := tagged(orderTag + ",scope=TenantID,gapless")
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Order{}).Create(&[]Order{{TenantID: 7}, {TenantID: 7}})
		reached, err := a.Seq.List(t.Context())
		require.NoError(t, err)
		a.Exec("DELETE FROM t_sequence")
		a.Exec("DELETE FROM orders")

		operator := a.AnotherProcess().Seq
		for range 2 {
			require.NoError(t, operator.Define(t.Context(), reached...))
			for _, row := range reached {
				require.NoError(t, operator.Extend(t.Context(), row.Name, row.Max))
				require.NoError(t, operator.Advance(t.Context(), row.Name, row.Value))
			}
		}

		apptest.RequireError(t, refusedCreate(t, a.AnotherProcess(otherSecret, tag).DB), seqplugin.ErrInvalidSequence, "another secret")
		code := createOrder(a.AnotherProcess(secret, tag).Migrate(&Order{}), Order{TenantID: 7})
		require.EqualValues(t, 3, numberOf(a, Order{TenantID: 7}, code))
	}, secret, tag)
}
