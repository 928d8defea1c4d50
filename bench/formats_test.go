package bench

import (
	"fmt"
	"testing"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

type (
	fixedFormat struct {
		ID int64
		No string `gorm:"size:32" seq:"fixed,format=INV-{yyyy}-{seq:8}"`
	}
	ownFormat struct {
		ID      int64
		Pattern string `gorm:"-"`
		No      string `gorm:"size:32" seq:"own,format=.Pattern"`
	}
)

// BenchmarkOwnFormat gives both rows the same step, so that only the format's source differs.
func BenchmarkOwnFormat(b *testing.B) {
	dsn := testdb.New(b).DSN()
	db, _ := open(b, dsn, seqplugin.Sequence{Name: "fixed"}, seqplugin.Sequence{Name: "own"})
	check(db.AutoMigrate(&fixedFormat{}, &ownFormat{}))
	for _, size := range []int{1, 1000} {
		b.Run(fmt.Sprint(size, "-records"), func(b *testing.B) {
			compare(b, 1, creatingCopies(db, size, ownFormat{Pattern: "INV-{yyyy}-{seq:8}"}),
				peer{"fixed", creatingCopies(db, size, fixedFormat{})})
		})
	}
}

// BenchmarkDistinctFormats shows the memory that stays in use after each record has had a format of its own.
func BenchmarkDistinctFormats(b *testing.B) {
	db, _ := openFor(b, testdb.New(b).DSN(), &ownFormat{})
	hideTime(b)
	before, _ := footprint()
	formats := 0
	for _, total := range []int{100_000, 1_000_000} {
		for formats < total {
			check(db.Create(batchOf(10_000, func(int) ownFormat {
				formats++
				return ownFormat{Pattern: fmt.Sprint("T", formats, "-{seq:8}")}
			})).Error)
		}
		after, _ := footprint()
		b.ReportMetric((after-before)/1e6, fmt.Sprint("MB-held:", total, "-formats"))
	}
}
