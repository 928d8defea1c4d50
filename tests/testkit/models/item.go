package models

import (
	"testing"

	"github.com/glebarez/sqlite"
	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// Item is the fields of both key styles, which differ only in their tags.
type Item struct {
	ID       int64
	No       string
	Email    *string
	Name     string
	BasketID *int64
}

// AutoItem has a key with only a seq tag, so its column is still AUTO_INCREMENT.
type AutoItem struct {
	ID       int64   `seq:"id"`
	No       string  `gorm:"size:32;unique" seq:"no,format=N{seq}"`
	Email    *string `gorm:"size:32;unique"`
	Name     string
	BasketID *int64
}

// PlainItem has a key without AUTO_INCREMENT.
type PlainItem struct {
	ID       int64   `gorm:"primaryKey;autoIncrement:false" seq:"id"`
	No       string  `gorm:"size:32;unique" seq:"no,format=N{seq}"`
	Email    *string `gorm:"size:32;unique"`
	Name     string
	BasketID *int64
}

// TableName implements GORM's Tabler.
func (AutoItem) TableName() string { return "items" }

// TableName implements GORM's Tabler.
func (PlainItem) TableName() string { return "items" }

// KeyStyle is either way to declare an item's key.
type KeyStyle interface{ AutoItem | PlainItem }

// As returns items in one key style.
func As[T KeyStyle](items ...Item) []T {
	styled := make([]T, len(items))
	for i, it := range items {
		styled[i] = T(it)
	}
	return styled
}

// One returns an item in one key style.
func One[T KeyStyle](it Item) *T { return &As[T](it)[0] }

// Paths runs cases on one engine with one key style.
type Paths struct {
	T    *testing.T
	open func(*testing.T) *apptest.App
}

// Run gives test an empty table of items, whose next ID is 1001 and next No N1.
func (p Paths) Run(name string, test func(*testing.T, *apptest.App)) {
	p.T.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, p.open(t))
	})
}

// OnEachPath runs the two instances of a generic set of cases on each engine.
func OnEachPath(t *testing.T, auto, plain func(Paths)) {
	engines := map[string]func(*testing.T) *apptest.App{"server": func(t *testing.T) *apptest.App { return apptest.OnServer(t) }}
	if apptest.WithSQLite {
		engines["sqlite"] = func(t *testing.T) *apptest.App { return apptest.OnSQLite(t) }
		engines["sqlite-memory"] = func(t *testing.T) *apptest.App { return apptest.SQLitePoolOfOne(t, sqlite.Open(":memory:")) }
	}
	for engine, open := range engines {
		t.Run(engine+"/auto", func(t *testing.T) {
			auto(Paths{t, func(t *testing.T) *apptest.App { return WithItems[AutoItem](open(t)) }})
		})
		t.Run(engine+"/plain", func(t *testing.T) {
			plain(Paths{t, func(t *testing.T) *apptest.App { return WithItems[PlainItem](open(t)) }})
		})
	}
}

// WithItems starts the keys at 1001, so that none can pass for AUTO_INCREMENT's.
func WithItems[T KeyStyle](a *apptest.App) *apptest.App {
	return a.Define(seqplugin.Sequence{Name: "id", Value: 1000}).Migrate(new(T))
}

// StoredItems returns the table's items, ordered by their keys.
func StoredItems(a *apptest.App) (stored []Item) {
	a.T.Helper()
	require.NoError(a.T, a.DB.Order("id").Find(&stored).Error)
	return stored
}

// SeedItems stores items behind the plugin's back.
func SeedItems(a *apptest.App, items ...Item) {
	a.T.Helper()
	a.Create(&items)
}

// RequireItems checks that memory and the table both hold exactly want.
func RequireItems[T KeyStyle](a *apptest.App, memory []T, want ...Item) {
	a.T.Helper()
	require.Equal(a.T, As[T](want...), memory, "in memory")
	require.ElementsMatch(a.T, want, StoredItems(a), "in the table")
}
