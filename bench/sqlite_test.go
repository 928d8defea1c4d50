package bench

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/glebarez/sqlite"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin"
)

// BenchmarkSQLite measures Create where nothing is cached, so that each call writes its counter's row.
func BenchmarkSQLite(b *testing.B) {
	for _, mode := range []struct{ name, pragmas string }{
		{"wal", "_pragma=journal_mode(wal)"},
		{"no-sync", "_pragma=journal_mode(wal)&_pragma=synchronous(0)"},
	} {
		openFile := func(model any) *gorm.DB {
			db, err := gorm.Open(sqlite.Open(filepath.Join(b.TempDir(), "bench.db")+"?"+mode.pragmas), &gorm.Config{Logger: logger.Discard})
			require.NoError(b, err)
			pool, err := db.DB()
			require.NoError(b, err)
			b.Cleanup(func() { require.NoError(b, pool.Close()) })
			require.NoError(b, db.AutoMigrate(model))
			return db
		}
		db, plain, seq := openFile(&taggedOrder{}), openFile(&presetOrder{}), seqplugin.New()
		require.NoError(b, db.Use(seq))
		b.Cleanup(func() { require.NoError(b, seq.Close()) })
		require.NoError(b, seq.Setup(ctx, &taggedOrder{}))

		byHand := openFile(&presetOrder{})
		check(byHand.AutoMigrate(&tally{}))
		check(byHand.Create(&tally{TenantID: 1}).Error)

		var lastID int64
		for _, size := range []int{1, 10} {
			b.Run(fmt.Sprint(mode.name, "/", size, "-records"), func(b *testing.B) {
				tagged := creatingCopies(db, size, taggedOrder{Customer: customer})
				nextOrder := func(int) presetOrder { lastID++; return presetOrder{lastID, customer} }
				preset := creating(plain, size, nextOrder)
				// The least that any counter in a table adds is a write to its row.
				raiseAndCreate := inTransaction(byHand, func(tx *gorm.DB, size int) error {
					_, err := tx.Statement.ConnPool.ExecContext(ctx, "UPDATE tallies SET value = value + 1 WHERE tenant_id = 1")
					check(err)
					return tx.Create(batchOf(size, nextOrder)).Error
				})
				compare(b, 1, tagged, peer{"preset", preset}, peer{"floor", each(func() { raiseAndCreate(size) })})
				reportAllocs(b, "allocations", tagged)
				reportAllocs(b, "allocations:preset", preset)
			})
		}
	}
}
