package bench

import (
	"fmt"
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

// requirePositive uses a result without storing it, which goroutines would contend for.
func requirePositive(n int64) {
	if n <= 0 {
		panic("not a number that may be issued")
	}
}

// bare is a global on a cache line of its own, which is the add at its fastest.
var bare struct {
	_     [64]byte
	count atomic.Int64
	_     [64]byte
}

var atomicAdd work = func(n int) {
	for range n {
		requirePositive(bare.count.Add(1))
	}
}

func BenchmarkCounter(b *testing.B) {
	_, seq := open(b, testdb.New(b).DSN(), wide("s"))
	counter := seq.Counter("s")
	var draw work = func(n int) {
		for range n {
			number, err := counter.Next(ctx)
			check(err)
			requirePositive(number)
		}
	}
	for _, goroutines := range []int{1, 64} {
		b.Run(fmt.Sprint(goroutines, "-goroutines/atomic"), func(b *testing.B) {
			reportPercent(b, compare(b, 1<<20, draw.on(goroutines), atomicAdd.on(goroutines)))
			reportAllocs(b, draw)
		})
	}
}

func BenchmarkNext(b *testing.B) {
	server := testdb.New(b)
	_, seq := open(b, server.DSN(), wide("order_id"), wide("mutex"))
	node, err := snowflake.NewNode(1)
	require.NoError(b, err)
	flake := sonyflake.NewSonyflake(sonyflake.Settings{MachineID: func() (uint16, error) { return 1, nil }})
	pool := server.Open("interpolateParams=true")
	locked := mutexAllocator{pool: pool, name: "mutex", step: 1000}
	server.Exec("CREATE TABLE tickets (id bigint AUTO_INCREMENT PRIMARY KEY)")

	for _, peer := range []struct {
		name string
		turn int
		draw func()
	}{
		{"UUIDv7", 1 << 16, func() { uuid.Must(uuid.NewV7()) }},
		{"snowflake", 1 << 16, func() { node.Generate() }},
		{"mutex-step-1000", 50_000, func() { requirePositive(locked.next()) }},
		{"sonyflake", 1 << 12, func() { _, err := flake.NextID(); check(err) }},
		{"AUTO_INCREMENT", 1 << 9, func() { insertID(pool, "INSERT INTO tickets VALUES ()") }},
	} {
		b.Run(peer.name, func(b *testing.B) {
			compareNext(b, seq, peer.turn, peer.draw)
		})
	}
}

func BenchmarkOnMariaDB(b *testing.B) {
	server := testdb.New(b)
	if !server.MariaDB {
		b.Skip("only MariaDB has sequences")
	}
	_, seq := open(b, server.DSN(), wide("order_id"))
	server.Exec("CREATE SEQUENCE native")
	b.Run("NEXTVAL", func(b *testing.B) {
		compareNext(b, seq, 1<<12, func() { check(server.SQL.QueryRow("SELECT NEXTVAL(native)").Scan(&lastNumber)) })
	})
}

func compareNext(b *testing.B, seq *seqplugin.Plugin, turn int, peer func()) {
	reportTimes(b, compare(b, turn, next(seq, "order_id"), func(n int) {
		for range n {
			peer()
		}
	}))
	reportAllocs(b, next(seq, "order_id"))
}

func BenchmarkNextString(b *testing.B) {
	_, seq := open(b, testdb.New(b).DSN(), seqplugin.Sequence{Name: "8-digits"}, wide("16-digits"))
	for _, name := range []string{"8-digits", "16-digits"} {
		var draw work = func(n int) {
			for range n {
				text, err := seq.NextString(ctx, name)
				check(err)
				lastText = text
			}
		}
		b.Run(name+"/xid", func(b *testing.B) {
			reportPercent(b, compare(b, 1<<16, draw, func(n int) {
				for range n {
					lastText = xid.New().String()
				}
			}))
			reportAllocs(b, draw)
		})
	}
}
