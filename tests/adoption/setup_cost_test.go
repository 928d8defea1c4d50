package adoption

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestSetupOfFiveModelsWhoseRowsExistTakesFewRoundTrips(t *testing.T) {
	five := []any{&models.Order{}, &models.Invoice{}, &models.Docket{}, &models.PlainItem{}, &Permit{}}
	a, link := apptest.OnServer(t).Migrate(five...).ViaRelay()
	link.ForgetRequests()
	require.NoError(t, a.Seq.Setup(t.Context(), five...))
	t.Log(apptest.RoundTrips(link), "round trips")

	require.LessOrEqual(t, apptest.RoundTrips(link), 48, "most of them ask the catalog for unique indexes")
}
