package bench

import (
	"fmt"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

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
	for _, size := range []int{1, 1000} {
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

type (
	taggedUser struct {
		ID     int64  `gorm:"autoIncrement:false" seq:"user_id"`
		Email  string `gorm:"size:64;uniqueIndex"`
		Visits int64
	}
	serialUser struct {
		ID     int64
		Email  string `gorm:"size:64;uniqueIndex"`
		Visits int64
	}
)

// BenchmarkUpsert updates stored records, so the plugin has to read their keys
// back. The floor is plain GORM with that one read added by hand.
func BenchmarkUpsert(b *testing.B) {
	dsn := testdb.New(b).DSN()
	db, _ := openFor(b, dsn, &taggedUser{})
	plain := openPlain(b, dsn, &serialUser{})
	onEmail := clause.OnConflict{Columns: []clause.Column{{Name: "email"}}, DoUpdates: clause.AssignmentColumns([]string{"visits"})}
	var visits int64 // a server skips the write of a value that is unchanged

	for _, size := range []int{1, 1000} {
		emails := batchOf(size, func(i int) string { return fmt.Sprint("user", i, "@example.com") })
		upsertPlain := func(tx *gorm.DB) error {
			return tx.Clauses(onEmail).Create(batchOf(size, func(i int) serialUser {
				visits++
				return serialUser{Email: emails[i], Visits: visits}
			})).Error
		}
		upsertAndRead := func(tx *gorm.DB) error {
			check(upsertPlain(tx))
			return tx.Select("id", "email").Find(&[]serialUser{}, "email IN ?", emails).Error
		}
		tagged := creating(db.Clauses(onEmail).Session(&gorm.Session{}), size, func(i int) taggedUser {
			visits++
			return taggedUser{Email: emails[i], Visits: visits}
		})
		b.Run(fmt.Sprint(size, "-records"), func(b *testing.B) {
			compare(b, 1, tagged,
				peer{"plain", each(func() { check(upsertPlain(plain)) })},
				peer{"floor", each(func() { check(plain.Transaction(upsertAndRead)) })})
		})
	}
}
