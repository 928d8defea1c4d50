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

	most := 35
	if a.OnPostgres() { // which is also asked about identity columns and row-level security
		most = 50
	}
	require.LessOrEqual(t, apptest.RoundTrips(link), most)
}
