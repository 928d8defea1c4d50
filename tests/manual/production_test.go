package manual

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// From docs/production.md:

func ready(ctx context.Context, seq *seqplugin.Plugin) error {
	if err := seq.Define(ctx, seqplugin.Sequence{Name: "ready", Step: 1}); err != nil {
		return err
	}
	_, err := seq.Next(ctx, "ready")
	return err
}

// End of the page's code.

func TestReadinessCheckMakesARealClaimEachTime(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define()
		for probes := range int64(3) {
			require.NoError(t, ready(t.Context(), a.Seq))
			require.Equal(t, probes+1, a.Row("ready").Value)
		}
	})
}

func TestReadinessCheckFailsWithoutTheRightToUpdate(t *testing.T) {
	admin := apptest.OnServer(t).Define()
	a := apptest.Via(t, admin.Server, apptest.DSNWithoutDDL(t, admin.Server))
	require.NoError(t, ready(t.Context(), a.Seq))

	user := admin.Server.Name
	admin.Exec(admin.Pick(apptest.PerEngine{
		MySQL:    "REVOKE UPDATE ON " + admin.Server.Name + ".* FROM " + user,
		Postgres: "REVOKE UPDATE ON t_sequence FROM " + user,
	}))
	require.ErrorContains(t, ready(t.Context(), a.AnotherProcess().Seq), "denied")
}
