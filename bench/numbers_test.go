package bench

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/bwmarrin/snowflake"
	"github.com/google/uuid"
	"github.com/rs/xid"
	"github.com/sony/sonyflake"
	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// paddedCount has a cache line of its own, which is the add at its fastest.
type paddedCount struct {
	_ [64]byte
	atomic.Int64
	_ [64]byte
}

// The loops are functions of their own, as they would be in an app.

//go:noinline
func storeNumbers(ctx context.Context, counter *seqplugin.Counter, numbers []int64) {
	for i := range numbers {
		n, err := counter.Next(ctx)
		check(err)
		numbers[i] = n
	}
}

//go:noinline
func storeAdds(count *paddedCount, numbers []int64) {
	for i := range numbers {
		numbers[i] = count.Add(1)
	}
}

//go:noinline
func sumNumbers(ctx context.Context, counter *seqplugin.Counter, times int) (sum int64) {
	for range times {
		n, err := counter.Next(ctx)
		check(err)
		sum += n
	}
	return sum
}

//go:noinline
func sumAdds(count *paddedCount, times int) (sum int64) {
	for range times {
		sum += count.Add(1)
	}
	return sum
}

// sumCheckedAdds does the least that a counter with blocks can do: it finds the
// current block, adds, and checks that the block has not run out.
//
//go:noinline
func sumCheckedAdds(block *atomic.Pointer[paddedCount], times int) (sum int64) {
	for range times {
		n := block.Load().Add(1)
		if n <= 0 {
			panic("the block has run out")
		}
		sum += n
	}
	return sum
}

// filling makes work of a loop that fills a slice.
func filling(fill func([]int64)) work {
	return func(n int) {
		numbers := make([]int64, 1024)
		for ; n > 0; n -= len(numbers) {
			fill(numbers[:min(n, len(numbers))])
		}
	}
}

func BenchmarkCounter(b *testing.B) {
	_, seq := open(b, testdb.New(b).DSN(), wide("s"))
	counter, count := seq.Counter("s"), new(paddedCount)
	var block atomic.Pointer[paddedCount]
	block.Store(count)
	numbers := filling(func(into []int64) { storeNumbers(ctx, counter, into) })
	adds := filling(func(into []int64) { storeAdds(count, into) })
	const turn = 1 << 20

	b.Run("stored", func(b *testing.B) {
		compare(b, turn, numbers, peer{"atomic", adds})
	})
	b.Run("stored-64-goroutines", func(b *testing.B) {
		compare(b, turn, numbers.on(64), peer{"atomic", adds.on(64)})
	})
	b.Run("summed", func(b *testing.B) {
		sum := func(n int) { lastNumber = sumNumbers(ctx, counter, n) }
		compare(b, turn, sum,
			peer{"atomic", func(n int) { lastNumber = sumAdds(count, n) }},
			peer{"floor", func(n int) { lastNumber = sumCheckedAdds(&block, n) }})
		reportAllocs(b, "allocations", sum)
	})
}

func BenchmarkGenerators(b *testing.B) {
	_, seq := open(b, testdb.New(b).DSN(), wide("order_id"))
	uuid.EnableRandPool() // its fastest setting
	node, err := snowflake.NewNode(1)
	require.NoError(b, err)
	flake := sonyflake.NewSonyflake(sonyflake.Settings{MachineID: func() (uint16, error) { return 1, nil }})

	b.Run("UUIDv7", func(b *testing.B) {
		compare(b, 1<<16, next(seq, "order_id"), peer{"UUIDv7", each(func() { uuid.Must(uuid.NewV7()) })})
		reportAllocs(b, "allocations", next(seq, "order_id"))
	})
	b.Run("snowflake", func(b *testing.B) {
		compare(b, 1<<16, next(seq, "order_id"), peer{"snowflake", each(func() { node.Generate() })})
	})
	b.Run("sonyflake", func(b *testing.B) {
		compare(b, 1<<12, next(seq, "order_id"), peer{"sonyflake", each(func() { _, err := flake.NextID(); check(err) })})
	})
}

func BenchmarkNextString(b *testing.B) {
	_, seq := open(b, testdb.New(b).DSN(), seqplugin.Sequence{Name: "8-digits", Max: 99_999_999}, wide("16-digits"))
	for _, name := range []string{"8-digits", "16-digits"} {
		draw := each(func() {
			text, err := seq.NextString(ctx, name)
			check(err)
			lastText = text
		})
		b.Run(name, func(b *testing.B) {
			compare(b, 1<<16, draw, peer{"xid", each(func() { lastText = xid.New().String() })})
			reportAllocs(b, "allocations", draw)
		})
	}
}
