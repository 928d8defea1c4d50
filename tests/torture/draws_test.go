//go:build torture

package torture

import (
	"context"
	"math/rand/v2"
	"strconv"
	"time"
)

// The drawing calls have no deadline of their own: WithTimeout alone must end them.

const code = "007"

func (w *worker) burst(rng *rand.Rand, draw *Draw) error {
	draw.Sequence = tickets
	return take(1+rng.IntN(200), w.seq.Counter(tickets).Next, draw)
}

func (w *worker) bulkBurst(rng *rand.Rand, draw *Draw) error {
	draw.Sequence = bulk
	return take(1+rng.IntN(w.Bulk), w.seq.Counter(bulk).Next, draw)
}

// flooredBurst stays far below a million numbers a second, as the floor's promise asks.
func (w *worker) flooredBurst(rng *rand.Rand, draw *Draw) error {
	draw.Sequence = floored
	return take(1+rng.IntN(200), w.seq.Counter(floored).Next, draw)
}

func (w *worker) batch(rng *rand.Rand, draw *Draw) error {
	draw.Sequence = pick(rng, tickets, keys) // creates alone would take long to use up a large block
	return w.takeAtOnce(1+rng.IntN(3000), draw)
}

func (w *worker) bulkBatch(rng *rand.Rand, draw *Draw) error {
	draw.Sequence = bulk
	return w.takeAtOnce(1+rng.IntN(w.Bulk), draw)
}

func (w *worker) text(_ *rand.Rand, draw *Draw) error {
	draw.Sequence = tickets
	return take(1, func(ctx context.Context) (int64, error) {
		text, err := w.seq.NextString(ctx, tickets)
		if err != nil {
			return 0, err
		}
		return strconv.ParseInt(text[len("yyyyMMdd"+code):], 10, 64)
	}, draw)
}

func (w *worker) single(_ *rand.Rand, draw *Draw) error {
	draw.Sequence = uncached
	return take(1, func(ctx context.Context) (int64, error) { return w.seq.Next(ctx, uncached) }, draw)
}

// take times each call with one reading of the clock, which costs more than the call.
func take(count int, next func(context.Context) (int64, error), draw *Draw) error {
	before := time.Since(draw.Start)
	for range count {
		n, err := next(context.Background())
		after := time.Since(draw.Start)
		draw.Slowest, before = max(draw.Slowest, after-before), after
		if err != nil {
			return err
		}
		draw.Add(n)
	}
	return nil
}

func (w *worker) takeAtOnce(count int, draw *Draw) error {
	numbers, err := w.seq.NextN(context.Background(), draw.Sequence, count)
	draw.Slowest = time.Since(draw.Start)
	for _, n := range numbers {
		draw.Add(n)
	}
	return err
}
