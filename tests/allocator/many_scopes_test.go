package allocator

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

type scopedTicket struct {
	ID     int64
	Tenant int   `gorm:"uniqueIndex:tenant_no"`
	No     int64 `gorm:"uniqueIndex:tenant_no" seq:"no,scope=Tenant"`
}

// ticketsFor returns a ticket for each tenant from 1 to n.
func ticketsFor(n int) []scopedTicket {
	tickets := make([]scopedTicket, n)
	for i := range tickets {
		tickets[i].Tenant = i + 1
	}
	return tickets
}

func ticketRow(tenant int) string { return seqplugin.RowName("no", fmt.Sprint(tenant), "") }

func withTickets(a *apptest.App, step int) *apptest.App {
	return a.Define(seqplugin.Sequence{Name: "no", Step: step}).Migrate(&scopedTicket{})
}

func TestBatchOverAThousandCachedScopesTakesFewRoundTrips(t *testing.T) {
	direct := withTickets(apptest.OnServer(t), 1000)
	for _, want := range []int64{1, 1001} { // the rows are new, and then only the process is
		a, link := direct.ViaRelay()
		tickets := ticketsFor(1000)
		a.Create(tickets)
		t.Log(apptest.RoundTrips(link), "round trips")
		require.LessOrEqual(t, apptest.RoundTrips(link), 75)
		for _, ticket := range tickets {
			require.Equal(t, want, ticket.No)
		}
		require.Equal(t, want+999, direct.Row(ticketRow(1000)).Value)
		require.EqualValues(t, 999, a.Stats(ticketRow(1000)).Cached)

		link.ForgetRequests()
		a.Create(ticketsFor(1000))
		require.Zero(t, link.Requests("t_sequence"), "the next batch is served from memory")
	}
}

func TestBatchesAndSingleClaimsShareScopes(t *testing.T) {
	first := withTickets(apptest.OnServer(t), 1)
	apps := []*apptest.App{first, first.AnotherProcess()}
	apptest.Repeatedly(t, 5, func(worker, round int) error {
		tickets := ticketsFor(30)
		if worker%2 == 1 {
			slices.Reverse(tickets)
		}
		db := apps[worker/2].DB
		if err := db.Create(&scopedTicket{Tenant: round + 1}).Error; err != nil {
			return err
		}
		return db.Create(tickets).Error
	})
	require.EqualValues(t, 4*5*31, first.Count(&scopedTicket{}))
	apptest.RequireAllOK(t, first.Audit(first.DB, &scopedTicket{}))
}

func TestProcessesThatCreateTheSameScopesAtOnceGetBlocksOfTheirOwn(t *testing.T) {
	const scopes = 50
	first := withTickets(apptest.OnServer(t), 1000)
	first.Exec(first.Pick(apptest.PerEngine{MySQL: "DROP INDEX tenant_no ON scoped_tickets", Postgres: "DROP INDEX tenant_no"}))
	apps := []*apptest.App{first, first.AnotherProcess(), first.AnotherProcess(), first.AnotherProcess()}
	for round := range 5 {
		apptest.Together(t, len(apps), func(worker int) error {
			tickets := ticketsFor(scopes * (round + 1))
			return apps[worker].DB.Create(tickets[scopes*round:]).Error
		})
	}
	var numbers []int64
	require.NoError(t, first.DB.Model(&scopedTicket{}).Distinct().Order("no").Pluck("no", &numbers).Error)
	require.Equal(t, []int64{1, 1001, 2001, 3001}, numbers)
	apptest.RequireAllOK(t, first.Audit(first.DB, &scopedTicket{}))
}

func TestProcessesThatShareUncachedScopesStayFarBelowAClaimForEachRow(t *testing.T) {
	const scopes, rounds = 100, 10
	direct := withTickets(apptest.OnServer(t), 1)
	var apps [4]*apptest.App
	var links [4]*relay.Relay
	for i := range apps {
		apps[i], links[i] = direct.ViaRelay()
		apps[i].Create(ticketsFor(scopes))
		links[i].ForgetRequests()
	}
	apptest.Repeatedly(t, rounds, func(worker, _ int) error { return apps[worker].DB.Create(ticketsFor(scopes)).Error })
	trips := 0
	for _, link := range links {
		trips += apptest.RoundTrips(link)
	}
	batches := len(apps) * rounds
	t.Log(float64(trips)/float64(batches), "round trips for each Create")
	require.Less(t, trips, batches*scopes/4)
	apptest.RequireAllOK(t, direct.Audit(direct.DB, &scopedTicket{}))
}

func TestBatchOverScopesNamesTheRowThatFails(t *testing.T) {
	for kind, change := range map[error]string{
		seqplugin.ErrExhausted: "max = 1", seqplugin.ErrRegressed: "value = 0", seqplugin.ErrInvalidSequence: "step = 0",
	} {
		a := withTickets(apptest.OnServer(t), 1)
		a.Create(ticketsFor(9))
		a.Exec("UPDATE t_sequence SET "+change+" WHERE name = ?", ticketRow(7))
		apptest.RequireError(t, a.DB.Create(ticketsFor(9)).Error, kind, ticketRow(7))
		require.EqualValues(t, 1, a.Stats(ticketRow(7)).Failures)
		require.Zero(t, a.Stats(ticketRow(1)).Failures)
	}
}

func TestBatchOverScopesHoldsNoRowWhileItWaitsForAnother(t *testing.T) {
	direct := withTickets(apptest.OnServer(t), 1)
	direct.Create(ticketsFor(9))
	lock := apptest.LockRow(t, direct.Server, ticketRow(9))
	a := direct.AnotherProcess(seqplugin.WithTimeout(time.Minute))
	created := make(chan error, 1)
	go func() { created <- a.DB.Create(ticketsFor(9)).Error }()
	apptest.Eventually(t, "the other rows are claimed", func() bool { return a.Stats(ticketRow(8)).Claims > 0 })
	require.EqualValues(t, 3, direct.Next(ticketRow(1)))
	require.NoError(t, lock.Rollback())
	require.NoError(t, <-created)
}

func TestBatchOverScopesDropsAClaimWhoseReplyIsLost(t *testing.T) {
	direct := withTickets(apptest.OnServer(t), 1)
	direct.Create(ticketsFor(9))
	a, link := direct.ViaRelay()
	link.LoseReplies(1, a.ClaimText())
	tickets := ticketsFor(9)
	a.Create(tickets)
	require.Zero(t, link.RepliesToLose())
	for _, ticket := range tickets {
		require.EqualValues(t, 3, ticket.No)
	}
}

func TestRowThatATriggerStoresInPlaceOfAnInsertGivesNoFirstBlock(t *testing.T) {
	a := withTickets(apptest.On(t, testdb.NewOnly(t, testdb.Postgres, "its triggers can skip an insert")), 1000)
	// The trigger's insert stands for a rival's, which has the same values and owns the first block.
	a.Exec(`CREATE FUNCTION rival() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO t_sequence SELECT NEW.*; RETURN NULL; END $$`)
	a.Exec("CREATE TRIGGER rival BEFORE INSERT ON t_sequence FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION rival()")
	tickets := ticketsFor(2)
	a.Create(tickets)
	require.EqualValues(t, 1001, tickets[0].No)
}
