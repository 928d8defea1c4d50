package torture

import (
	"iter"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// evidence is all that a small run shows to the checker.
type evidence struct {
	limits      Limits
	draws, late []Draw // reported before and after the ceiling is lifted
	ceiling     Ceiling
	rows        map[string]Row
	crash       time.Time
	rewind      struct{ to, at time.Time }
	stored      []Record
	values      map[string]int64
	waits       [2][]Wait // seen Limits.Wait apart, and then the same again
	left        Leftovers
}

func second(n int64) time.Time { return time.Unix(n, 0) }

// cleanEvidence touches every limit and crosses none.
func cleanEvidence() *evidence {
	stored := []Record{
		{Table: "drafts", Ref: "a", ID: 10, Counter: "drafts"},
		{Table: "invoices", Ref: "a", ID: 11, Counter: "tenant 1", Number: 2},
		{Table: "invoices", Ref: "b", ID: 12, Counter: "tenant 2", Number: 1},
		{Table: "invoices", Ref: "c", ID: 13, Counter: "tenant 1", Number: 3},
		{Table: "invoices", Ref: "d", ID: 14, Counter: "tenant 1", Number: 1},
	}
	lost := Record{Table: "invoices", Ref: "e", ID: 20, Counter: "tenant 1", Number: 3}
	return &evidence{
		limits: Limits{Call: time.Second, Wait: 2 * time.Second, Loss: 3 * time.Second},
		draws: []Draw{
			{
				Worker:   1,
				Sequence: "a",
				Numbers:  []Span{{10, 19}, {40, 50}},
				End:      second(10),
				Slowest:  time.Second,
				Records:  slices.Clone(stored[1:3]),
			},
			{Worker: 2, Sequence: "b", Numbers: []Span{{1, 60}}, End: second(10)},
		},
		ceiling: Ceiling{Sequence: "a", Max: 50, Until: second(20)},
		late: []Draw{
			{Worker: 2, Sequence: "a", Numbers: []Span{{20, 29}, {90, 100}}, Start: second(29), End: second(30), Records: []Record{lost}},
			{Worker: 1, Sequence: "a", End: second(19), Err: "connection refused"},
		},
		rows:   map[string]Row{"a": {Min: 10, Value: 100}, "b": {Min: 0, Value: 60}},
		crash:  second(33),
		stored: stored,
		values: map[string]int64{"drafts": 0, "tenant 1": 3, "tenant 2": 1},
		waits:  [2][]Wait{{{ID: "session 1, first"}}, {{ID: "session 1, second"}}},
	}
}

func (e *evidence) check() (Totals, []Violation) {
	c := NewChecker(e.limits)
	for _, draw := range e.draws {
		c.Draw(draw)
	}
	c.Ceiling(e.ceiling)
	for _, draw := range e.late {
		c.Draw(draw)
	}
	for i, waits := range e.waits {
		start := second(int64(3 * i))
		c.Waits(start, start, waits)
		c.Waits(start.Add(e.limits.Wait), start.Add(e.limits.Wait+time.Millisecond), waits)
	}
	c.Crash(e.crash)
	c.Rewind(e.rewind.to, e.rewind.at)
	c.Settle(func([]Record) iter.Seq[Record] { return slices.Values(e.stored) })
	for name, row := range e.rows {
		c.Row(name, row)
	}
	c.Tables(slices.Values(e.stored), e.values)
	c.Leftovers(e.left)
	return c.Result()
}

func TestCheckerPassesACleanRun(t *testing.T) {
	totals, found := cleanEvidence().check()
	require.Empty(t, found)
	require.Equal(t, Totals{
		Numbers: 102, GaplessNumbers: 4, GaplessCounters: 2, Spans: 5, Compared: 2, Lost: 1,
		SlowestCall: time.Second, LongestWait: 2 * time.Second,
	}, totals)
}

func TestCheckerCatchesEachPlantedViolation(t *testing.T) {
	store := func(record Record) func(*evidence) {
		return func(e *evidence) { e.stored = append(e.stored, record) }
	}
	tests := map[string]struct {
		plant func(*evidence)
		want  Kind
	}{
		"inside a peer's block":   {func(e *evidence) { e.late[0].Add(45) }, Duplicate},
		"first of a peer's block": {func(e *evidence) { e.late[0].Add(10) }, Duplicate},
		"last of a peer's block":  {func(e *evidence) { e.late[0].Add(50) }, Duplicate},
		"around a peer's block":   {func(e *evidence) { e.late[0].Numbers[1].First = 35 }, Duplicate},
		"twice in one draw":       {func(e *evidence) { e.late[0].Add(100) }, Duplicate},
		"gapless number twice":    {store(Record{Table: "invoices", Ref: "z", Counter: "tenant 1", Number: 2}), Duplicate},

		"zero":                        {func(e *evidence) { e.draws[1].Add(0) }, OutOfRange},
		"below min":                   {func(e *evidence) { e.draws[0].Add(9) }, OutOfRange},
		"above a lowered max":         {func(e *evidence) { e.draws[0].Add(51) }, OutOfRange},
		"above it, and reported late": {func(e *evidence) { e.late[1].Add(51) }, OutOfRange},
		"never claimed":               {func(e *evidence) { e.late[0].Add(101) }, OutOfRange},

		"gap at the start":       {func(e *evidence) { e.stored[4].Number = 0 }, NotGapless},
		"gap in the middle":      {func(e *evidence) { e.stored[3].Number, e.values["tenant 1"] = 4, 4 }, NotGapless},
		"gap at the end":         {func(e *evidence) { e.values["tenant 1"]++ }, NotGapless},
		"row behind its records": {func(e *evidence) { e.values["tenant 1"]-- }, NotGapless},
		"row without records":    {func(e *evidence) { e.values["tenant 3"] = 1 }, NotGapless},
		"records without a row":  {func(e *evidence) { delete(e.values, "tenant 2") }, NotGapless},

		"retry under a new key": {store(Record{Table: "invoices", Ref: "d", ID: 15}), StoredTwice},

		"another key":              {func(e *evidence) { e.draws[0].Records[0].ID++ }, MemoryDiffers},
		"another number":           {func(e *evidence) { e.draws[0].Records[1].Number++ }, MemoryDiffers},
		"never stored":             {func(e *evidence) { e.draws[0].Records[0].Ref = "z" }, MemoryDiffers},
		"lost long before a crash": {func(e *evidence) { e.crash = second(34) }, MemoryDiffers},
		"lost after a crash":       {func(e *evidence) { e.crash = second(29) }, MemoryDiffers},
		"lost by a durable server": {func(e *evidence) { e.limits.Loss, e.crash = 0, second(30) }, MemoryDiffers},

		"wait that goes on": {func(e *evidence) { e.waits[1] = e.waits[0] }, LeftOnServer},
		"open transaction":  {func(e *evidence) { e.left.Transactions = 1 }, LeftOnServer},

		"slow call":    {func(e *evidence) { e.draws[0].Slowest++ }, SlowCall},
		"false alarm":  {func(e *evidence) { e.late[1].Unwarranted = true }, UnwarrantedError},
		"stuck worker": {func(e *evidence) { e.left.Stuck = []string{"worker 1"} }, NoRecovery},
		"goroutine":    {func(e *evidence) { e.left.Goroutines = []string{"goroutine 7"} }, LeakedGoroutine},
		"connection":   {func(e *evidence) { e.left.Connections = 1 }, LeakedConnection},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			e := cleanEvidence()
			test.plant(e)
			_, found := e.check()
			require.Len(t, found, 1)
			require.Equal(t, test.want, found[0].Kind)
		})
	}
}

// rewoundEvidence adds a floored key whose record a restore took, and a key from after the restore.
func rewoundEvidence() *evidence {
	const tick = 31_000_000_000_000
	e := cleanEvidence()
	e.rewind.to, e.rewind.at = second(50), second(70)
	e.rows["floored"] = Row{Min: tick, Value: tick + 900}
	lost := []Record{{Table: "shipments", Ref: "a", ID: tick + 1}}
	e.late = []Draw{
		{Worker: 1, Sequence: "floored", Numbers: []Span{{tick + 1, tick + 1}}, Start: second(59), End: second(60), Records: lost},
		{Worker: 2, Sequence: "floored", Numbers: []Span{{tick + 900, tick + 900}}, Start: second(71), End: second(72)},
	}
	return e
}

func TestCheckerExcusesOnlyTheRecordsThatARewindTook(t *testing.T) {
	totals, found := rewoundEvidence().check()
	require.Empty(t, found)
	require.EqualValues(t, 1, totals.Lost)

	tests := map[string]struct {
		plant func(*evidence)
		want  Kind
	}{
		"the key of a lost record again": {func(e *evidence) { e.late[1].Add(e.late[0].Records[0].ID) }, Duplicate},
		"a key below the floor":          {func(e *evidence) { e.late[1].Add(1) }, OutOfRange},
		"a regression after the restore": {func(e *evidence) { e.late[1].Unwarranted = true }, UnwarrantedError},
		"lost from before the copy":      {func(e *evidence) { e.rewind.to = second(64) }, MemoryDiffers},
		"lost from after the restore":    {func(e *evidence) { e.rewind.at = second(59) }, MemoryDiffers},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			e := rewoundEvidence()
			test.plant(e)
			_, found := e.check()
			require.Len(t, found, 1)
			require.Equal(t, test.want, found[0].Kind)
		})
	}
}

func TestCheckerKeepsOneSpanForEachBlock(t *testing.T) {
	const blocks, piecesPerBlock, pieceSize = 100, 100, 100_000
	c := NewChecker(Limits{})
	for _, piece := range rand.New(rand.NewPCG(1, 2)).Perm(blocks * piecesPerBlock) {
		before := int64(piece) * pieceSize
		c.Draw(Draw{Worker: piece / piecesPerBlock % 4, Sequence: "a", Numbers: []Span{{before + 1, before + pieceSize}}})
	}

	totals, found := c.Result()
	require.Empty(t, found)
	require.Equal(t, Totals{Numbers: 1_000_000_000, Spans: blocks}, totals)
}

func TestCheckerForgetsTheRecordsThatItHasCompared(t *testing.T) {
	c := NewChecker(Limits{})
	c.Draw(Draw{Records: []Record{{Ref: "a"}}})
	var asked [][]Record
	load := func(reported []Record) iter.Seq[Record] {
		asked = append(asked, reported)
		return slices.Values(reported)
	}

	c.Settle(load)
	c.Settle(load)
	require.Equal(t, [][]Record{{{Ref: "a"}}, nil}, asked)
}
