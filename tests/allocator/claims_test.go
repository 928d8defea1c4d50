package allocator

import (
	"math"
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// model is the claim rule for a claimer that always knows the row, in
// arithmetic that cannot overflow.
type model struct {
	seqrow.Row
	wrap, java bool
}

func (m *model) claim(need, highest int64) (first, last int64, err error) {
	if !m.wrap && m.Value < highest {
		if highest < m.Max {
			m.Value = highest
		}
		return 0, 0, fault.ErrRegressed
	}
	start := max(m.Min, 1) - 1
	m.Value = max(m.Value, start)
	for _, from := range []int64{m.Value, start} {
		next := big.NewInt(from)
		if next.Add(next, big.NewInt(1)); m.java {
			next.Add(next, big.NewInt(m.Step))
		}
		if next.Cmp(big.NewInt(m.Max)) <= 0 && (m.wrap || need-1 <= m.Max-next.Int64()) {
			size := (need + m.Step - 1) / m.Step * m.Step
			first = next.Int64()
			m.Value = first + min(size-1, m.Max-first)
			return first, m.Value, nil
		}
		if !m.wrap {
			break
		}
	}
	return 0, 0, fault.ErrExhausted
}

// Three claimers with stale copies of the row must act as the model does, while
// an operator changes the row under them.
func TestClaimsMatchTheModel(t *testing.T) {
	for _, hidesID := range []bool{false, true} {
		t.Run(map[bool]string{false: "insert id", true: "trigger"}[hidesID], func(t *testing.T) {
			a := apptest.OnServer(t)
			server := a.Server
			config := store.Config{
				Dialect: dialect.Named(server.Dialector().Name()),
				Table:   "t_sequence",
				Columns: store.StandardColumns,
				Pool:    server.Open(apptest.MySQLParams(server, "interpolateParams=true")...),
				Timeout: time.Minute,
			}
			require.NoError(t, store.NewTable(config).Create(t.Context()))
			server.Exec("INSERT INTO t_sequence (name) VALUES ('s'), ('warm-up')")
			if hidesID {
				a.Trigger("AFTER", a.Pick(apptest.PerEngine{MySQL: "SET @seen = NEW.value", Postgres: "PERFORM NEW.value"}))
			}
			rapid.Check(t, func(t *rapid.T) { checkAgainstModel(t, server, config) })
		})
	}
}

func checkAgainstModel(t *rapid.T, server *testdb.Database, config store.Config) {
	m := &model{wrap: rapid.Bool().Draw(t, "wrap"), java: rapid.Bool().Draw(t, "java")}
	config.JavaInterop = m.java
	table := store.NewTable(config)
	_, err := table.Claim(t.Context(), store.Request{ID: seqrow.ID{Name: "warm-up"}, Cursor: &store.Cursor{}}) // finds out about the trigger
	require.NoError(t, err)

	base := rapid.SampledFrom([]int64{0, math.MaxInt32 - 30, 1<<53 - 30, math.MaxInt64 - 60}).Draw(t, "base")
	configure := func(t *rapid.T) {
		m.Min = base + rapid.Int64Range(-5, 20).Draw(t, "min")
		m.Max = base + rapid.Int64Range(20, 60).Draw(t, "max")
		m.Step = rapid.Int64Range(1, 25).Draw(t, "step")
		m.Code = rapid.SampledFrom([]string{"", "a", "A"}).Draw(t, "code")
		server.Exec("UPDATE t_sequence SET min = ?, max = ?, step = ?, code = ? WHERE name = 's'", m.Min, m.Max, m.Step, m.Code)
	}
	setValue := func(t *rapid.T) {
		m.Value = base + rapid.Int64Range(0, 60).Draw(t, "value")
		server.Exec("UPDATE t_sequence SET value = ? WHERE name = 's'", m.Value)
	}
	configure(t)
	setValue(t)

	var cursors [3]store.Cursor
	var highest [3]int64
	claim := func(t *rapid.T) {
		who, need := rapid.IntRange(0, 2).Draw(t, "who"), rapid.Int64Range(1, 30).Draw(t, "need")
		terms := store.Terms{Wrap: m.wrap, Limits: seqrow.Limits{Cycle: true}}
		request := store.Request{ID: seqrow.ID{Name: "s"}, Cursor: &cursors[who], Demand: counter.Demand{Total: need, Oldest: need}, Terms: terms}
		got, err := table.Claim(t.Context(), request)
		first, last, wantErr := m.claim(need, highest[who])
		if require.ErrorIs(t, err, wantErr); err != nil {
			return
		}
		require.Equal(t, first, got.First)
		require.Equal(t, m.Code, got.Row.Code)
		// A claimer that last saw the row near its end may ask for less, never for more.
		require.True(t, first <= got.Last && got.Last <= last, "got %d..%d, want at most ..%d", got.First, got.Last, last)
		m.Value, highest[who] = got.Last, max(highest[who], got.Last)
	}
	t.Repeat(map[string]func(*rapid.T){
		"claim": claim, "claim again": claim, "claim once more": claim, "configure": configure, "set value": setValue,
		"": func(t *rapid.T) {
			require.Equal(t, m.Value, server.Int("SELECT value FROM t_sequence WHERE name = 's'"))
		},
	})
}

func TestClaimsGrowInStepsUpToAThousandthOfTheRange(t *testing.T) {
	server := testdb.New(t)
	table := store.NewTable(store.Config{
		Dialect: dialect.Named(server.Dialector().Name()), Table: "t_sequence", Columns: store.StandardColumns,
		Pool: server.SQL, Timeout: time.Minute,
	})
	require.NoError(t, table.Create(t.Context()))
	server.Exec("INSERT INTO t_sequence (name) VALUES ('s')")
	for _, c := range []struct{ step, max, need, want, size int64 }{
		{100, 1e9, 0, 0, 100},
		{100, 1e9, 1, 250, 300},
		{100, 1e9, 1, math.MaxInt64, 1e6},
		{300, 1e6, 1, 1e6, 900},
		{100, 1e4, 1, 1e6, 100},
		{100, 1e4, 450, 0, 500},
		{1, 1e9, 7, 1e6, 7},
	} {
		server.Exec("UPDATE t_sequence SET value = 0, step = ?, max = ?", c.step, c.max)
		request := store.Request{ID: seqrow.ID{Name: "s"}, Cursor: &store.Cursor{}}
		request.Demand = counter.Demand{Total: c.need, Forecast: c.want}
		got, err := table.Claim(t.Context(), request)
		require.NoError(t, err)
		require.Equal(t, c.size, got.Last, "%+v", c)
	}
}

func TestDemandBeyondTheRangeClaimsOnlyForTheFirstCaller(t *testing.T) {
	server := testdb.New(t)
	table := store.NewTable(store.Config{
		Dialect: dialect.Named(server.Dialector().Name()), Table: "t_sequence", Columns: store.StandardColumns,
		Pool: server.SQL, Timeout: time.Minute,
	})
	require.NoError(t, table.Create(t.Context()))
	require.NoError(t, table.Define(t.Context(), seqrow.Row{Name: "s", Max: 9999, Step: 10}))
	request := store.Request{ID: seqrow.ID{Name: "s"}, Cursor: &store.Cursor{}}
	request.Demand = counter.Demand{Total: 20_001, Oldest: 1, OldestAsked: 1}
	got, err := table.Claim(t.Context(), request)
	require.NoError(t, err)
	require.EqualValues(t, 10, got.Last)
}

func TestWarmClaimIsOneRoundTrip(t *testing.T) {
	a, link, _ := apptest.Relayed(t, seqplugin.Sequence{Name: "s", Step: 1})
	a.Next("s")
	before := apptest.RoundTrips(link)
	for range 10 {
		a.Next("s")
	}
	require.Equal(t, 10, apptest.RoundTrips(link)-before)
	require.Equal(t, 11, link.Requests(a.ClaimText()))
}

func TestNumbersBeyondFloatPrecisionAreExact(t *testing.T) {
	const start = 1<<62 + 1
	own := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Value: start, Max: start + 4, Step: 1})
	borrowed := apptest.On(t, own.Server, seqplugin.WithClaimPool(own.Server.SQL), seqplugin.WithoutCycle())
	require.Equal(t, apptest.Span(start+1, start+4), []int64{own.Next("s"), borrowed.Next("s"), own.Next("s"), borrowed.Next("s")})
	apptest.RequireError(t, borrowed.NextErr("s"), seqplugin.ErrExhausted)
}

func TestStepChangesUnderTwoLiveProcesses(t *testing.T) {
	first := apptest.OnServer(t, seqplugin.WithFixedStep(), seqplugin.WithoutPrefetch()).Define(seqplugin.Sequence{Name: "s"})
	second := apptest.On(t, first.Server)
	var numbers []int64
	for _, step := range []int64{1000, 10, 5000} {
		first.Exec("UPDATE t_sequence SET step = ?", step)
		numbers = append(numbers, first.Next("s"))
		require.Equal(t, step-1, first.Stats("s").Cached, "the next claim has the new step")
		numbers = slices.Concat(numbers, second.NextN("s", 1500), first.NextN("s", int(step-1)))
	}
	apptest.RequireDistinct(t, numbers)
}
