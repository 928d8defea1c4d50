package gapless

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// fewestTrips counts the round trips of a call, with BEGIN and COMMIT. It takes
// the least of three, since pgx prepares once and pings after a pause.
func fewestTrips(t *testing.T, link *relay.Relay, call func() *gorm.DB) int {
	t.Helper()
	fewest := math.MaxInt
	for range 3 {
		before := link.Requests("")
		require.NoError(t, call().Error)
		fewest = min(fewest, link.Requests("")-before)
	}
	return fewest
}

func TestRoundTripsOfAGaplessCreate(t *testing.T) {
	direct := models.WithDockets(apptest.OnServer(t))
	trips := func(params ...string) int {
		a, link := direct.ViaRelay(params...)
		return fewestTrips(t, link, func() *gorm.DB { return a.DB.Create(&models.Docket{TenantID: 7}) })
	}
	if direct.Server.Engine == testdb.Postgres {
		require.Equal(t, 4, trips())
		return
	}
	require.Equal(t, 6, trips())
	require.Equal(t, 5, trips("interpolateParams=true"))
}

func TestRoundTripsOfABatchOverAThousandTenants(t *testing.T) {
	direct := models.WithDockets(apptest.OnServer(t))
	batch := func(a *apptest.App) *gorm.DB { return a.DB.Create(models.DocketsOf(apptest.Span(1, 1000)...)) }

	a, link := direct.ViaRelay()
	require.NoError(t, batch(a).Error)
	require.LessOrEqual(t, link.Requests(""), 100, "for new tenants")

	a, link = direct.ViaRelay()
	require.NoError(t, batch(a).Error)
	require.LessOrEqual(t, link.Requests(""), 100, "in a new process")

	before := link.Requests("docket:s=1000")
	require.LessOrEqual(t, fewestTrips(t, link, func() *gorm.DB { return batch(a) }), 40)
	if a.OnPostgres() {
		require.Equal(t, 3, link.Requests("docket:s=1000")-before, "one statement for each batch")
		require.Equal(t, link.Requests("docket:s=1"), link.Requests("docket:s=1000"))
	}
	models.RequireDockets(direct, 1000, 5)
}

func TestRowsOfCachedCountersAreCreatedInBulk(t *testing.T) {
	type Seat struct {
		ID   int64
		Room int64
		No   int64 `seq:"seat,scope=Room"`
	}
	a, link := apptest.OnServer(t).Migrate(&Seat{}).ViaRelay()
	seats := make([]Seat, 300)
	for i := range seats {
		seats[i].Room = int64(i + 1)
	}
	a.Create(&seats)
	require.LessOrEqual(t, link.Requests("INSERT"), 5)
}

func TestUpsertAddsAtMostOneReadBack(t *testing.T) {
	direct := models.WithItems[models.PlainItem](apptest.OnServer(t))
	a, link := direct.ViaRelay(apptest.MySQLParams(direct.Server, "interpolateParams=true")...)
	upsert := func(n int) int {
		return fewestTrips(t, link, func() *gorm.DB {
			batch := make([]models.PlainItem, n)
			for i := range batch {
				batch[i] = models.PlainItem{Email: apptest.Ptr(fmt.Sprint(i))}
			}
			return a.DB.Clauses(apptest.UpdateAllByEmail).Create(&batch)
		})
	}
	const plain = 3
	readBack := 1
	if a.OnPostgres() { // RETURNING does it
		readBack = 0
	}
	require.Equal(t, plain+readBack, upsert(1))
	require.LessOrEqual(t, upsert(1000), plain+2*readBack+2, "a read-back for each 500 records, and two claims")
}

// A statement takes 200 rows on MySQL, and all of them on PostgreSQL.
func TestRoundTripsOfABatchGrowNoFasterThanItsTenants(t *testing.T) {
	direct := models.WithDockets(apptest.OnServer(t))
	a, link := direct.ViaRelay(apptest.Unprepared(direct.Server))
	a.Create(&models.Docket{TenantID: 9999})
	for _, n := range []int64{200, 2000} {
		batch := func() *gorm.DB { return a.DB.Create(models.DocketsOf(apptest.Span(n+1, 2*n)...)) }
		statements := int(n / 200)
		known, creating := 2*statements, 6*statements
		if a.OnPostgres() {
			known, creating = 1, 0
		}
		const others = 3 + 2 // BEGIN, INSERT and COMMIT, and claims of the keys

		before := apptest.RoundTrips(link)
		require.NoError(t, batch().Error)
		const reconnecting = 4
		require.LessOrEqual(t, apptest.RoundTrips(link)-before, others+known+creating+reconnecting, "%d new tenants", n)
		require.LessOrEqual(t, fewestTrips(t, link, batch), others+known, "%d known tenants", n)
	}
}
