package bench

import (
	"fmt"
	"testing"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// The orders differ only in where the key comes from.
type (
	taggedOrder struct {
		ID       int64 `gorm:"autoIncrement:false" seq:"order_id"`
		Customer string
	}
	perTableOrder struct {
		ID       int64 `gorm:"autoIncrement:false" seq:"id,pertable"`
		Customer string
	}
	presetOrder struct {
		ID       int64 `gorm:"autoIncrement:false"`
		Customer string
	}
	// serialOrder has AUTO_INCREMENT on MySQL and bigserial on PostgreSQL.
	serialOrder struct {
		ID       int64
		Customer string
	}
)

const customer = "Ada Lovelace"

func batchOf[T any](size int, record func(i int) T) []T {
	records := make([]T, size)
	for i := range records {
		records[i] = record(i)
	}
	return records
}

func creating[T any](db *gorm.DB, size int, record func(i int) T) work {
	return each(func() { check(db.Create(batchOf(size, record)).Error) })
}

func creatingCopies[T any](db *gorm.DB, size int, record T) work {
	return creating(db, size, func(int) T { return record })
}

func BenchmarkCreate(b *testing.B) {
	dsn := testdb.New(b).DSN()
	db, _ := openFor(b, dsn, &taggedOrder{})
	plain := openPlain(b, dsn, &presetOrder{}, &serialOrder{})
	var lastID int64
	for _, size := range []int{1, 70, 1000, 10_000} {
		b.Run(fmt.Sprint(size, "-records"), func(b *testing.B) {
			tagged := creatingCopies(db, size, taggedOrder{Customer: customer})
			preset := creating(plain, size, func(int) presetOrder { lastID++; return presetOrder{lastID, customer} })
			compare(b, 1, tagged, peer{"preset", preset}, peer{"serial", creatingCopies(plain, size, serialOrder{Customer: customer})})
			reportAllocs(b, "allocations", tagged)
			reportAllocs(b, "allocations:preset", preset)
		})
	}
}

func BenchmarkPerTable(b *testing.B) {
	db, _ := openFor(b, testdb.New(b).DSN(), &taggedOrder{}, &perTableOrder{})
	compare(b, 1, creatingCopies(db, 1, perTableOrder{Customer: customer}),
		peer{"tagged", creatingCopies(db, 1, taggedOrder{Customer: customer})})
}
