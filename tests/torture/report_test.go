//go:build torture

package torture

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A tally counts the draws of one kind of work.
type tally struct{ draws, failed, records int }

var particulars = regexp.MustCompile(`"[^"]*"|[\d.:]+`)

// causeOf gives errors that differ only in names and numbers the same text.
func causeOf(err string) string { return particulars.ReplaceAllString(err, "_") }

// report prints the figures, and fails a run that broke a promise or proved too little.
func (r *run) report() {
	tallies, causes, claims := map[string]tally{}, map[string]int{}, 0
	for _, p := range r.all {
		claims += p.log.claims
		for name, t := range p.log.tallies {
			sum := tallies[name]
			tallies[name] = tally{sum.draws + t.draws, sum.failed + t.failed, sum.records + t.records}
		}
		for cause, n := range p.log.causes {
			causes[cause] += n
		}
	}
	commonest := slices.SortedFunc(maps.Keys(causes), func(a, b string) int { return cmp.Compare(causes[b], causes[a]) })
	for _, cause := range commonest[:min(len(commonest), *errorsFlag)] {
		r.t.Logf("%7d times: %s", causes[cause], cause)
	}
	for _, f := range slices.Concat(faults, hardships) {
		r.t.Logf("%7d %s", r.struck[f.name], f.name)
	}
	for _, f := range losses {
		r.t.Logf("%7d %s, of which %d took back floored numbers", r.struck[f.name], f.name, r.lost[f.name])
	}
	for _, each := range works {
		r.t.Logf("%7d draws, %6d failed: %s", tallies[each.name].draws, tallies[each.name].failed, each.name)
	}

	var version string
	require.NoError(r.t, r.db.SQL.QueryRow("SELECT VERSION()").Scan(&version))
	totals, found := r.checker.Result()
	upserted, inserted := int64(tallies[upserts].records), r.db.Int("SELECT COUNT(*) FROM "+accounts)
	storedBefore := causes[errStoredBefore.Error()]
	r.t.Logf("%d faults and %d losses of claims on server %s", count(r.struck, slices.Concat(faults, hardships)), count(r.lost, losses), version)
	r.t.Logf("%d cached numbers from %d claims in %d processes, which the checker holds as %d spans",
		totals.Numbers, claims, len(r.all), totals.Spans)
	r.t.Logf("%d of them from the sequence %s", r.checker.Drawn(floored), floored)
	r.t.Logf("%d gapless numbers stored, on %d counters", totals.GaplessNumbers, totals.GaplessCounters)
	r.t.Logf("%d upserts of %d records, which left %d stored", tallies[upserts].draws-tallies[upserts].failed, upserted, inserted)
	r.t.Logf("%d records agreed with memory, and %d were lost with a crash or a restore; %d retries met their own record",
		totals.Compared, totals.Lost, storedBefore)
	r.t.Logf("slowest call %v (time-out %v, limit %v); longest wait seen on the server %v (limit %v)",
		totals.SlowestCall.Round(time.Millisecond), claimTimeout, callLimit, totals.LongestWait.Round(time.Millisecond), waitLimit)

	shown := map[Kind]int{}
	for _, violation := range found {
		if shown[violation.Kind]++; shown[violation.Kind] <= 5 {
			r.t.Errorf("%s: %s", violation.Kind, violation.Detail)
		}
	}
	for kind, n := range shown {
		r.t.Logf("%7d %s", n, kind)
	}
	r.t.Logf("violations: %d", len(found))
	assert.Positive(r.t, storedBefore, "no lost reply left an outcome unknown")
	assert.Positive(r.t, totals.LongestWait, "no wait was seen on the server")
	assert.Greater(r.t, upserted, inserted, "no upsert hit a stored record")
}
