package codes

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestTimeFloorKeepsCodesFromRepeatingAfterARestore(t *testing.T) {
	tag := tagged("order_code,format=ord_{seq:11},alphabet=base32,scramble,timefloor,step=1")
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		before := numberOf(a.Migrate(&Order{}), Order{}, createOrder(a, Order{}))
		a.Exec("UPDATE t_sequence SET value = 0")

		restarted := a.AnotherProcess(secret, tag)
		restarted.Clock.Set(apptest.Christmas.AddDate(0, 0, 1)) // SQLite has no clock but the plugin's
		require.Greater(t, numberOf(a, Order{}, createOrder(restarted, Order{})), before)
		require.True(t, a.AuditOne(a.DB, &Order{}).OK())
	}, secret, tag)
}

func TestStartAndSetNextChooseTheNumberBehindTheCode(t *testing.T) {
	for _, options := range []string{"", ",gapless"} {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			a.Migrate(&Order{})
			require.NoError(t, a.Seq.SetNext(a.DB, &Order{TenantID: 8}, "Code", 8201))
			for tenant, want := range map[int64]int64{7: 1001, 8: 8201} {
				order := Order{TenantID: tenant}
				require.Equal(t, want, numberOf(a, order, createOrder(a, order)))
			}
			apptest.RequireError(t, a.Seq.SetNext(a.DB, &Order{TenantID: 8}, "Code", 1<<20), seqplugin.ErrExhausted, "1048575")
			apptest.RequireAllOK(t, a.Audit(a.DB, &Order{}))
		}, secret, tagged("order_code,format={scope}-{seq:4},alphabet=base32,scramble,scope=TenantID,start=1001"+options))
	}
}

func TestSetNextBindsTheSecretWithoutSetup(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, withoutSetup(a).LimitToOneConnection().Seq.SetNext(a.DB, &Order{}, "Code", 2))
		other := a.AnotherProcess(otherSecret)
		apptest.RequireError(t, other.Seq.SetNext(other.DB, &Order{}, "Code", 5), seqplugin.ErrInvalidSequence, "another secret")
		require.Equal(t, firstCodes[1], createOrder(a, Order{}))
	}, secret)
}
