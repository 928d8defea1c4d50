package tests

import (
	"context"
	"flag"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestMain(m *testing.M) {
	if job := os.Getenv(jobEnv); job != "" {
		os.Exit(runJob(job))
	}
	// A fixed seed by default. Pass -rapid.seed to try others.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	code := testdb.Main(m)
	// GORM's cache of prepared statements never stops its goroutine.
	if err := goleak.Find(goleak.IgnoreAnyFunction("gorm.io/gorm/internal/lru.NewLRU[...].func1")); code == 0 && err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// Order is the model of the README.
type Order struct {
	ID   int64  `gorm:"primaryKey;autoIncrement:false" seq:"seq1"`
	No   string `gorm:"size:32;uniqueIndex" seq:"seq1,string,code=001"`
	Note string
}

// christmas is where a test's clock starts.
var christmas = time.Date(2026, 12, 25, 12, 0, 0, 0, time.UTC)

type clock struct{ now atomic.Pointer[time.Time] }

func newClock() *clock {
	c := &clock{}
	c.Set(christmas)
	return c
}

func (c *clock) Set(now time.Time) { c.now.Store(&now) }
func (c *clock) Now() time.Time    { return *c.now.Load() }

// app is a program that uses the plugin, with its clock at christmas in UTC.
type app struct {
	db       *gorm.DB
	seq      *seqplugin.Plugin
	server   *testdb.Database // nil on SQLite
	clock    *clock
	warnings *warnings
	t        testing.TB
}

// openGORM opens a database without the plugin, and closes it with the test.
func openGORM(t testing.TB, dialector gorm.Dialector, config *gorm.Config) *gorm.DB {
	t.Helper()
	if config.Logger == nil {
		config.Logger = logger.Discard
	}
	db, err := gorm.Open(dialector, config)
	require.NoError(t, err)
	pool, err := db.DB()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, pool.Close()) })
	return db
}

func newApp(t testing.TB, dialector gorm.Dialector, config *gorm.Config, opts ...seqplugin.Option) *app {
	t.Helper()
	a := &app{t: t, clock: newClock(), warnings: &warnings{Interface: logger.Discard}}
	config.Logger = a.warnings
	a.db = openGORM(t, dialector, config)
	a.seq = seqplugin.New(append([]seqplugin.Option{seqplugin.WithClock(a.clock.Now), seqplugin.WithLocation(time.UTC)}, opts...)...)
	require.NoError(t, a.db.Use(a.seq))
	t.Cleanup(func() { require.NoError(t, a.seq.Close()) })
	return a
}

// serverApp returns an app on an empty database of its own, on MySQL or PostgreSQL.
func serverApp(t testing.TB, opts ...seqplugin.Option) *app {
	t.Helper()
	return appOn(t, testdb.New(t), opts...)
}

// appOn returns an app on server. Two of them share nothing else, like two processes.
func appOn(t testing.TB, server *testdb.Database, opts ...seqplugin.Option) *app {
	t.Helper()
	return appVia(t, server, server.DSN(), opts...)
}

func appVia(t testing.TB, server *testdb.Database, dsn string, opts ...seqplugin.Option) *app {
	t.Helper()
	a := newApp(t, testdb.Dialector(dsn), &gorm.Config{}, opts...)
	a.server = server
	return a
}

// migrate creates the models' tables, and their sequences with Setup.
func (a *app) migrate(models ...any) *app {
	a.t.Helper()
	require.NoError(a.t, a.db.AutoMigrate(models...))
	require.NoError(a.t, a.seq.Setup(a.t.Context(), models...))
	return a
}

// define creates the sequence table and these rows. Call it before migrate.
func (a *app) define(seqs ...seqplugin.Sequence) *app {
	a.t.Helper()
	require.NoError(a.t, a.seq.Setup(a.t.Context()))
	require.NoError(a.t, a.seq.Define(a.t.Context(), seqs...))
	return a
}

// create inserts value, and fails the test on error.
func (a *app) create(value any) {
	a.t.Helper()
	require.NoError(a.t, a.db.Create(value).Error)
}

func (a *app) exec(query string, args ...any) {
	a.t.Helper()
	if a.server != nil {
		a.server.SkipIfUnsupported(a.t, query)
	}
	require.NoError(a.t, a.db.Exec(query, args...).Error)
}

func (a *app) count(model any) (n int64) {
	a.t.Helper()
	require.NoError(a.t, a.db.Model(model).Count(&n).Error)
	return n
}

// row returns a row of the standard sequence table.
func (a *app) row(name string) (row seqplugin.Sequence) {
	a.t.Helper()
	require.NoError(a.t, a.db.Take(&row, "name = ?", name).Error)
	return row
}

func (a *app) next(name string) int64 {
	a.t.Helper()
	n, err := a.seq.Next(a.t.Context(), name)
	require.NoError(a.t, err)
	return n
}

func (a *app) nextErr(name string) error {
	_, err := a.seq.Next(a.t.Context(), name)
	return err
}

func (a *app) nextString(name string) string {
	a.t.Helper()
	text, err := a.seq.NextString(a.t.Context(), name)
	require.NoError(a.t, err)
	return text
}

func (a *app) nextN(name string, n int) []int64 {
	a.t.Helper()
	numbers, err := a.seq.NextN(a.t.Context(), name, n)
	require.NoError(a.t, err)
	return numbers
}

func (a *app) stats(name string) seqplugin.Stats {
	for _, s := range a.seq.Stats() {
		if s.Name == name {
			return s
		}
	}
	return seqplugin.Stats{}
}

// warnings is a GORM logger that keeps the warnings.
type warnings struct {
	logger.Interface
	mu    sync.Mutex
	lines []string
}

func (w *warnings) Warn(_ context.Context, format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lines = append(w.lines, fmt.Sprintf(format, args...))
}

func (w *warnings) all() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return append([]string(nil), w.lines...)
}

// requireError checks the form of every error: the prefix, the kind if there
// is one, and the words that name the cause and the remedy.
func requireError(t testing.TB, err, kind error, words ...string) {
	t.Helper()
	require.Error(t, err)
	require.Regexp(t, "^seqplugin: ", err.Error())
	if kind != nil {
		require.ErrorIs(t, err, kind)
	}
	for _, word := range words {
		require.ErrorContains(t, err, word)
	}
}

// together runs do on n goroutines that start at once, and fails the test on any error.
func together(t testing.TB, n int, do func(i int) error) {
	t.Helper()
	errs, start := make([]error, n), make(chan struct{})
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			<-start
			errs[i] = do(i)
		})
	}
	close(start)
	wg.Wait()
	for _, err := range errs {
		require.NoError(t, err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, 30*time.Second, 2*time.Millisecond, what)
}

func requireDistinct[T comparable](t testing.TB, values []T) {
	t.Helper()
	seen := make(map[T]bool, len(values))
	for _, v := range values {
		if seen[v] {
			t.Fatalf("%v was handed out twice", v)
		}
		seen[v] = true
	}
}

// span returns first, first+1, ..., last.
func span(first, last int64) (numbers []int64) {
	for i := range last - first + 1 {
		numbers = append(numbers, first+i)
	}
	return numbers
}

func ptr[T any](v T) *T { return &v }
