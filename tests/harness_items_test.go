package tests

import (
	"testing"

	"github.com/glebarez/sqlite"
	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
)

// item is the fields of both key styles, which differ only in their tags.
type item struct {
	ID       int64
	No       string
	Email    *string
	Name     string
	BasketID *int64
}

// autoItem's key has only a seq tag, so its column is still AUTO_INCREMENT.
type autoItem struct {
	ID       int64   `seq:"id"`
	No       string  `gorm:"size:32;unique" seq:"no,format=N{seq}"`
	Email    *string `gorm:"size:32;unique"`
	Name     string
	BasketID *int64
}

type plainItem struct {
	ID       int64   `gorm:"primaryKey;autoIncrement:false" seq:"id"`
	No       string  `gorm:"size:32;unique" seq:"no,format=N{seq}"`
	Email    *string `gorm:"size:32;unique"`
	Name     string
	BasketID *int64
}

func (autoItem) TableName() string  { return "items" }
func (plainItem) TableName() string { return "items" }

type keyStyle interface{ autoItem | plainItem }

// as returns items in one key style.
func as[T keyStyle](items ...item) []T {
	styled := make([]T, len(items))
	for i, it := range items {
		styled[i] = T(it)
	}
	return styled
}

func one[T keyStyle](it item) *T { return &as[T](it)[0] }

// paths runs cases on one engine with one key style.
type paths struct {
	t    *testing.T
	open func(*testing.T) *app
}

// run gives test an empty table of items, whose next ID is 1001 and next No N1.
func (p paths) run(name string, test func(*testing.T, *app)) {
	p.t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, p.open(t))
	})
}

// onEachPath runs the two instances of a generic set of cases on each engine.
func onEachPath(t *testing.T, auto, plain func(paths)) {
	engines := map[string]func(*testing.T) *app{"server": func(t *testing.T) *app { return serverApp(t) }}
	if withSQLite {
		engines["sqlite"] = func(t *testing.T) *app { return sqliteApp(t) }
		engines["sqlite-memory"] = func(t *testing.T) *app { return sqlitePoolOfOne(t, sqlite.Open(":memory:")) }
	}
	for engine, open := range engines {
		t.Run(engine+"/auto", func(t *testing.T) {
			auto(paths{t, func(t *testing.T) *app { return withItems[autoItem](open(t)) }})
		})
		t.Run(engine+"/plain", func(t *testing.T) {
			plain(paths{t, func(t *testing.T) *app { return withItems[plainItem](open(t)) }})
		})
	}
}

// withItems starts the keys at 1001, so that none can pass for AUTO_INCREMENT's.
func withItems[T keyStyle](a *app) *app {
	return a.define(seqplugin.Sequence{Name: "id", Value: 1000}).migrate(new(T))
}

func (a *app) items() (stored []item) {
	a.t.Helper()
	require.NoError(a.t, a.db.Order("id").Find(&stored).Error)
	return stored
}

// seed stores items behind the plugin's back.
func (a *app) seed(items ...item) {
	a.t.Helper()
	a.create(&items)
}

// requireItems checks that memory and the table both hold exactly want.
func requireItems[T keyStyle](a *app, memory []T, want ...item) {
	a.t.Helper()
	require.Equal(a.t, as[T](want...), memory, "in memory")
	require.ElementsMatch(a.t, want, a.items(), "in the table")
}

// requireIdle checks that nothing is stored, claimed or left holding a connection.
func (a *app) requireIdle() {
	a.t.Helper()
	pool, err := a.db.DB()
	require.NoError(a.t, err)
	require.Zero(a.t, pool.Stats().InUse, "a connection leaked")
	require.Empty(a.t, a.items())
	require.EqualValues(a.t, 1000, a.row("id").Value)
}
