package bench

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

var ctx = context.Background()

// The results are stored here, so that the compiler keeps the calls.
var (
	lastNumber int64
	lastText   string
)

// check is require.NoError for hot loops and other goroutines.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

// wide is a row with the default step and the range that Setup gives to a key.
func wide(name string) seqplugin.Sequence { return seqplugin.Sequence{Name: name, Max: 1<<53 - 1} }

// open returns GORM with a plugin that has default options, and these rows defined.
func open(b *testing.B, dsn string, rows ...seqplugin.Sequence) (*gorm.DB, *seqplugin.Plugin) {
	db, seq := openPlain(b, dsn), seqplugin.New()
	require.NoError(b, db.Use(seq))
	b.Cleanup(func() { require.NoError(b, seq.Close()) })
	require.NoError(b, seq.Setup(ctx))
	require.NoError(b, seq.Define(ctx, rows...))
	return db, seq
}

// openFor is open with the models' tables and sequences set up.
func openFor(b *testing.B, dsn string, models ...any) (*gorm.DB, *seqplugin.Plugin) {
	db, seq := open(b, dsn)
	require.NoError(b, db.AutoMigrate(models...))
	require.NoError(b, seq.Setup(ctx, models...))
	return db, seq
}

// openPlain returns GORM without the plugin, with the models' tables.
func openPlain(b *testing.B, dsn string, models ...any) *gorm.DB {
	db, err := gorm.Open(testdb.Dialector(dsn), &gorm.Config{Logger: logger.Discard})
	require.NoError(b, err)
	pool, err := db.DB()
	require.NoError(b, err)
	pool.SetMaxIdleConns(64)
	b.Cleanup(func() { require.NoError(b, pool.Close()) })
	require.NoError(b, db.AutoMigrate(models...))
	return db
}

func next(seq *seqplugin.Plugin, name string) work {
	return func(n int) {
		for range n {
			_, err := seq.Next(ctx, name)
			check(err)
		}
	}
}
