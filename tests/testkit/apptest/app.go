package apptest

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// App is a program that uses the plugin, with its clock at Christmas in UTC.
type App struct {
	DB       *gorm.DB
	Seq      *seqplugin.Plugin
	Server   *testdb.Database // nil on SQLite
	Clock    *Clock
	Warnings *Warnings
	T        testing.TB
}

// OpenGORM opens a database without the plugin, and closes it with the test.
func OpenGORM(t testing.TB, dialector gorm.Dialector, config *gorm.Config) *gorm.DB {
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

// Open returns an app on any dialector, and closes it with the test.
func Open(t testing.TB, dialector gorm.Dialector, config *gorm.Config, opts ...seqplugin.Option) *App {
	t.Helper()
	a := &App{T: t, Clock: NewClock(), Warnings: &Warnings{Interface: logger.Discard}}
	config.Logger = a.Warnings
	a.DB = OpenGORM(t, dialector, config)
	a.Seq = seqplugin.New(append([]seqplugin.Option{seqplugin.WithClock(a.Clock.Now), seqplugin.WithLocation(time.UTC)}, opts...)...)
	require.NoError(t, a.DB.Use(a.Seq))
	t.Cleanup(func() { require.NoError(t, a.Seq.Close()) })
	return a
}

// OnServer returns an app on an empty database of its own, on MySQL or PostgreSQL.
func OnServer(t testing.TB, opts ...seqplugin.Option) *App {
	t.Helper()
	return On(t, testdb.New(t), opts...)
}

// On returns an app on server. Two of them share nothing else, like two processes.
func On(t testing.TB, server *testdb.Database, opts ...seqplugin.Option) *App {
	t.Helper()
	return Via(t, server, server.DSN(), opts...)
}

// Via is On through a DSN of the test's choice, such as a relay's or one with params.
func Via(t testing.TB, server *testdb.Database, dsn string, opts ...seqplugin.Option) *App {
	t.Helper()
	a := Open(t, testdb.Dialector(dsn), &gorm.Config{}, opts...)
	a.Server = server
	return a
}

// SQLiteFile returns the dialector of an empty SQLite file.
func SQLiteFile(t testing.TB) gorm.Dialector {
	return sqlite.Open(filepath.Join(t.TempDir(), "test.db") + "?_pragma=foreign_keys(1)&_pragma=synchronous(0)")
}

// OnSQLite returns an app on an empty SQLite file.
func OnSQLite(t testing.TB, opts ...seqplugin.Option) *App {
	t.Helper()
	return Open(t, SQLiteFile(t), &gorm.Config{}, opts...)
}

// SQLitePoolOfOne returns an app on SQLite whose pool has one connection.
func SQLitePoolOfOne(t testing.TB, dialector gorm.Dialector, opts ...seqplugin.Option) *App {
	a := Open(t, dialector, &gorm.Config{}, opts...)
	pool, err := a.DB.DB()
	require.NoError(t, err)
	pool.SetMaxOpenConns(1)
	return a
}

// OnLaxServer returns an app whose server cuts values short instead of refusing them, if it can be made to.
func OnLaxServer(t testing.TB, foundRows string, opts ...seqplugin.Option) *App {
	t.Helper()
	server := testdb.New(t)
	return Via(t, server, server.DSN(MySQLParams(server, "sql_mode=''", "clientFoundRows="+foundRows)...), opts...)
}

// AnotherProcess returns an app that shares only the database with a.
func (a *App) AnotherProcess(opts ...seqplugin.Option) *App {
	a.T.Helper()
	other := Open(a.T, a.DB.Dialector, &gorm.Config{}, opts...)
	other.Server = a.Server
	return other
}

// Restart returns another process on a's database, in which model's No has that tag.
func (a *App) Restart(t *testing.T, model any, tag string) *App {
	t.Helper()
	return Open(t, a.DB.Dialector, &gorm.Config{}, seqplugin.WithTag(model, "No", tag))
}

// WithoutPlugin returns plain GORM on the app's database.
func (a *App) WithoutPlugin() *gorm.DB { return OpenGORM(a.T, a.DB.Dialector, &gorm.Config{}) }

// DSN returns the plain DSN of the app's database, which on SQLite names its file.
func (a *App) DSN() string {
	if file, ok := a.DB.Dialector.(*sqlite.Dialector); ok {
		return file.DSN
	}
	return a.Server.DSN()
}

// LimitToOneConnection bounds the app's pool.
func (a *App) LimitToOneConnection() *App {
	pool, err := a.DB.DB()
	require.NoError(a.T, err)
	pool.SetMaxOpenConns(1)
	return a
}

// Warnings is a GORM logger that keeps the warnings.
type Warnings struct {
	logger.Interface
	mu    sync.Mutex
	lines []string
}

// Warn keeps the line.
func (w *Warnings) Warn(_ context.Context, format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lines = append(w.lines, fmt.Sprintf(format, args...))
}

// All returns the lines so far.
func (w *Warnings) All() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return append([]string(nil), w.lines...)
}
