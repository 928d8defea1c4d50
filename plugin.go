package seqplugin

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	gormmysql "gorm.io/driver/mysql"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/store"
)

// allocator lets Plugin have Allocator's methods without exporting a field.
type allocator = Allocator

// Plugin fills the fields that have a seq tag when GORM creates rows. Make one
// with [New] and pass it to db.Use.
//
// It has every method of [Allocator], drawing on the same numbers. They return
// an error until db.Use has been called.
//
// One plugin may serve several MySQL databases. They share the sequence table of
// the first, so numbers are unique across shards.
type Plugin struct {
	*allocator
	optionErr error
	plans     sync.Map // *schema.Schema -> *plan, nil for a model without tags
	homePools sync.Map // each *sql.DB known to reach the sequence table's database

	mu     sync.Mutex
	shards []*gorm.DB // the first has the sequence table
}

var _ gorm.Plugin = (*Plugin)(nil)

// New returns a plugin. A bad option is reported by db.Use.
func New(opts ...Option) *Plugin {
	a, err := newAllocator(opts)
	return &Plugin{allocator: a, optionErr: err}
}

// Name returns the plugin's key in db.Plugins.
func (*Plugin) Name() string { return "seqplugin" }

// Initialize is called by db.Use.
func (p *Plugin) Initialize(db *gorm.DB) error {
	if p.optionErr != nil {
		return p.optionErr
	}
	if err := p.addShard(primaryOf(db)); err != nil {
		return err
	}
	// Without Before, GORM would run a callback after the commit.
	create := db.Callback().Create()
	return errors.Join(
		create.Before("gorm:before_create").Register("seqplugin:fill", p.startCreation),
		create.Before("gorm:create").Register("seqplugin:before_insert", during((*creation).beforeInsert)),
		create.Before("gorm:save_after_associations").Register("seqplugin:after_insert", during((*creation).afterInsert)),
		create.Register("seqplugin:finish", during((*creation).finish)),
	)
}

func (p *Plugin) addShard(db *gorm.DB) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch dialect := db.Name(); {
	case p.life.Err() != nil:
		return fmt.Errorf("%w: db.Use got a closed plugin; make another with New", ErrClosed)
	case slices.ContainsFunc(p.shards, func(shard *gorm.DB) bool { return shareConfig(shard, db) }):
		return nil
	case dialect != "mysql" && dialect != "sqlite":
		return fmt.Errorf("seqplugin: db.Use got a %s database; use MySQL, MariaDB or SQLite", dialect)
	case len(p.shards) == 0:
		config, err := p.connect(db)
		if err != nil {
			return err
		}
		p.monitor.logger = db.Logger
		p.table.Store(store.NewTable(config))
	case dialect == "sqlite" || p.table.Load().SQLite():
		return errors.New("seqplugin: a SQLite database cannot share a plugin with another database; make one for each with New")
	}
	p.shards = append(p.shards, db)
	return nil
}

// connect chooses the pool that claims run on. On the app's own bounded pool,
// transactions that hold every connection would wait for a claim that needs one.
func (p *Plugin) connect(db *gorm.DB) (config store.Config, err error) {
	appPool, poolErr := db.DB()
	config = p.config.storeConfig(appPool)
	dialector, _ := db.Dialector.(*gormmysql.Dialector)
	if byValue, ok := db.Dialector.(gormmysql.Dialector); ok {
		dialector = &byValue
	}
	switch config.SQLite = db.Name() == "sqlite"; {
	case p.config.pool != nil && !config.SQLite:
		config.Pool = p.config.pool
		return config, nil
	case dialector != nil && dialector.Conn == nil:
		config.OwnPool = true
		if config.Pool, err = store.OpenPool(dialector.DriverName, dialector.DSN); err != nil {
			return config, fmt.Errorf("seqplugin: opening the pool for claims: %w; pass one with WithClaimPool", err)
		}
	case poolErr != nil:
		return config, fmt.Errorf("seqplugin: GORM's connection is no *sql.DB: %w; on MySQL, pass a pool for claims with WithClaimPool", poolErr)
	case !config.SQLite && appPool.Stats().MaxOpenConnections > 0:
		return config, errors.New("seqplugin: GORM was given a bounded pool, on which claims could wait for ever; pass a separate one with WithClaimPool")
	}
	if appPool != nil {
		p.homePools.Store(appPool, struct{}{})
	}
	return config, nil
}

// primaryOf returns the database that dbresolver opened db for, or else db. With
// both plugins in gorm.Config, a replica can be the first to be initialised.
func primaryOf(db *gorm.DB) *gorm.DB {
	for _, plugin := range db.Plugins {
		resolver := reflect.Indirect(reflect.ValueOf(plugin))
		if plugin.Name() != "gorm:db_resolver" || resolver.Kind() != reflect.Struct || !resolver.FieldByName("DB").IsValid() {
			continue
		}
		if primary, _ := resolver.FieldByName("DB").Interface().(*gorm.DB); primary != nil && shareConfig(primary, db) {
			return primary
		}
	}
	return db
}

// shareConfig tells a replica, which is opened with a copy of its primary's
// config, from a shard.
func shareConfig(a, b *gorm.DB) bool {
	return reflect.ValueOf(a.Plugins).Pointer() == reflect.ValueOf(b.Plugins).Pointer()
}
