package seqplugin

import (
	"errors"
	"fmt"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/gormapi"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Plugin fills the fields that have a seq tag when GORM creates records. Make one
// with [New] and pass it to db.Use. Most apps then call only [Plugin.Setup].
//
// It has every method of its [Allocator], such as Next, Define, Advance and Close, which
// draw on the same numbers. Close leaves GORM's own pool open. All methods return an
// error until db.Use has been called, and are safe for concurrent use.
//
// One plugin may serve several databases of one engine. They share the sequence
// table of the first, so numbers are unique across shards.
type Plugin struct {
	*Allocator

	app       *appdb.App
	callbacks *gormapi.Callbacks
	optionErr error
}

var _ gorm.Plugin = (*Plugin)(nil)

// New returns a plugin. A bad option is reported by db.Use.
func New(opts ...Option) *Plugin {
	a, err := newAllocator(opts)
	app := appdb.New(a.core, a.config.alloc, model.NewCatalog(a.config.tags, a.config.cipher, a.core.Declare))
	return &Plugin{Allocator: a, app: app, callbacks: gormapi.NewCallbacks(app), optionErr: err}
}

// Name returns the plugin's key in db.Plugins.
func (*Plugin) Name() string { return "seqplugin" }

// Initialize is called by db.Use.
func (p *Plugin) Initialize(db *gorm.DB) error {
	switch {
	case p == nil || p.Allocator == nil:
		return errors.New("seqplugin: db.Use got an empty Plugin; make one with New")
	case p.optionErr != nil:
		return p.optionErr
	case p.core.Closed():
		return fmt.Errorf("%w: db.Use got a closed plugin; make another with New", ErrClosed)
	}
	if err := p.app.AddShard(db, p.admit); err != nil {
		return err
	}
	tableOptions := p.core.Attached().Dialect().Traits().TableOptions
	return errors.Join(p.callbacks.Register(db), addTableOptions(db, tableOptions))
}

// admit accepts one more database, and reports whether claims run on it. AddShard
// calls it under a lock.
func (p *Plugin) admit(db *gorm.DB, source dialect.Source) (hasClaims bool, err error) {
	a := p.Allocator
	d := dialect.Named(db.Name())
	if d == nil {
		return false, fmt.Errorf("seqplugin: db.Use got a %s database; use MySQL, MariaDB, PostgreSQL or SQLite", db.Name())
	}
	if first := a.core.Attached(); first != nil {
		if db.Name() != a.engine || !first.Caches() {
			return false, fmt.Errorf("seqplugin: this %s database cannot share a plugin with a %s database; make one for each with New",
				db.Name(), a.engine)
		}
		return false, nil
	}
	config := a.config.store
	config.Dialect = d
	hasClaims = config.Pool == nil || !d.Traits().Caches
	if hasClaims {
		config.Pool, config.OwnPool, err = d.OpenPool(source)
		if err != nil {
			return false, fmt.Errorf("seqplugin: no pool for claims: %w; pass a separate one with WithClaimPool", err)
		}
	}
	a.engine = db.Name()
	a.core.Attach(store.NewTable(config), db.Logger)
	return hasClaims, nil
}
