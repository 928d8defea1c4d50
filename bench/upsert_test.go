package bench

import (
	"fmt"
	"runtime"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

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

	for _, size := range []int{1, 70, 1000, 10_000} {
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

// Rule is a line of a policy store, which is unique as a whole.
type Rule struct {
	Kind    string `gorm:"size:100;uniqueIndex:,composite:rule"`
	Subject string `gorm:"size:100;uniqueIndex:,composite:rule"`
	Domain  string `gorm:"size:100;uniqueIndex:,composite:rule"`
	Object  string `gorm:"size:100;uniqueIndex:,composite:rule"`
	Action  string `gorm:"size:100;uniqueIndex:,composite:rule"`
	Effect  string `gorm:"size:100;uniqueIndex:,composite:rule"`
	Note    string `gorm:"size:100;uniqueIndex:,composite:rule"`
}

type (
	taggedRule struct {
		ID int64 `gorm:"autoIncrement:false" seq:"rule_id"`
		Rule
	}
	serialRule struct {
		ID int64
		Rule
	}
)

func rule(n int) Rule {
	return Rule{
		Kind: "p", Subject: fmt.Sprint("user", n/10), Domain: fmt.Sprint("tenant", n%7),
		Object: fmt.Sprint("/documents/", n), Action: []string{"read", "write", "delete"}[n%3], Effect: "allow",
	}
}

// savingRules saves that many rules at a time: new ones, or always the same.
func savingRules[T any](db *gorm.DB, size int, stored bool, record func(Rule) T) work {
	const mostInAStatement = 8000 // at eight placeholders each
	db = db.Clauses(clause.OnConflict{DoNothing: true}).Session(&gorm.Session{CreateBatchSize: mostInAStatement})
	count := 0
	return creating(db, size, func(i int) T {
		if stored {
			return record(rule(i))
		}
		count++
		return record(rule(count))
	})
}

// BenchmarkDoNothing saves batches with a wide unique key. Plain GORM does not
// learn the keys of the records that were stored already.
func BenchmarkDoNothing(b *testing.B) {
	for _, size := range []int{70, 1000, 10_000} {
		for _, state := range []string{"new", "stored"} {
			b.Run(fmt.Sprint(size, "-", state), func(b *testing.B) {
				dsn := testdb.New(b).DSN()
				db, _ := openFor(b, dsn, &taggedRule{})
				tagged := savingRules(db, size, state == "stored", func(r Rule) taggedRule { return taggedRule{Rule: r} })
				plain := savingRules(openPlain(b, dsn, &serialRule{}), size, state == "stored", func(r Rule) serialRule {
					return serialRule{Rule: r}
				})
				compare(b, 1, tagged, peer{"plain", plain})
				b.ReportMetric(bytesAllocatedBy(tagged)/float64(size), "bytes/record")
				b.ReportMetric(bytesAllocatedBy(plain)/float64(size), "bytes/record:plain")
			})
		}
	}
}

func bytesAllocatedBy(w work) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	w(1)
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}
