package torture

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// cleanEvidence touches every limit and crosses none.
func cleanEvidence() Evidence {
	early, late := time.Unix(10, 0), time.Unix(30, 0)
	return Evidence{
		Draws: []Draw{
			{Worker: 1, Sequence: "a", Numbers: []Span{{10, 19}, {40, 50}}, End: early, Slowest: time.Second},
			{Worker: 2, Sequence: "a", Numbers: []Span{{20, 29}, {90, 100}}, End: late},
			{Worker: 2, Sequence: "b", Numbers: []Span{{1, 60}}, End: early},
			{Worker: 1, Sequence: "b", End: late, Err: "connection refused"},
		},
		Rows:      map[string]Row{"a": {Min: 10, Value: 100}, "b": {Min: 0, Value: 60}},
		Ceilings:  []Ceiling{{Sequence: "a", Max: 50, Until: time.Unix(20, 0)}},
		CallLimit: time.Second,
	}
}

func TestCheckerPassesACleanRun(t *testing.T) {
	require.Empty(t, Check(cleanEvidence()))
}

func TestCheckerCatchesEachPlantedViolation(t *testing.T) {
	tests := map[string]struct {
		plant func(*Evidence)
		want  Kind
	}{
		"inside a peer's block":   {func(e *Evidence) { e.Draws[1].Add(45) }, Duplicate},
		"first of a peer's block": {func(e *Evidence) { e.Draws[1].Add(10) }, Duplicate},
		"last of a peer's block":  {func(e *Evidence) { e.Draws[1].Add(50) }, Duplicate},
		"twice in one draw":       {func(e *Evidence) { e.Draws[1].Add(100) }, Duplicate},
		"zero":                    {func(e *Evidence) { e.Draws[2].Add(0) }, OutOfRange},
		"below min":               {func(e *Evidence) { e.Draws[0].Add(9) }, OutOfRange},
		"above a lowered max":     {func(e *Evidence) { e.Draws[0].Add(51) }, OutOfRange},
		"never claimed":           {func(e *Evidence) { e.Draws[1].Add(101) }, OutOfRange},
		"slow call":               {func(e *Evidence) { e.Draws[0].Slowest++ }, SlowCall},
		"false alarm":             {func(e *Evidence) { e.Draws[3].Unwarranted = true }, UnwarrantedError},
		"stuck worker":            {func(e *Evidence) { e.Stuck = []string{"worker 1"} }, NoRecovery},
		"goroutine":               {func(e *Evidence) { e.Goroutines = []string{"goroutine 7"} }, LeakedGoroutine},
		"connection":              {func(e *Evidence) { e.Connections = 1 }, LeakedConnection},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			evidence := cleanEvidence()
			test.plant(&evidence)
			found := Check(evidence)
			require.Len(t, found, 1)
			require.Equal(t, test.want, found[0].Kind)
		})
	}
}
