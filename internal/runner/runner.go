package runner

import (
	"context"
	"database/sql"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// Config says where statements run, and for how long.
type Config struct {
	Dialect dialect.Dialect
	Table   string  // the sequence table: "table" or "database.table", unquoted
	Pool    *sql.DB // the claim pool
	OwnPool bool    // the runner sizes and closes Pool
	Timeout time.Duration
}

// Runner runs steps on the claim pool, or on one connection of the app. It is a small
// value that is safe for concurrent use, and its copies share one pool.
type Runner struct {
	*state
	via        dialect.Conn // if set, steps run here instead of on the claim pool
	keepsPlace bool         // see KeepingPlace
}

// state is what a Runner shares with its copies.
type state struct {
	config  Config
	dialect dialect.Dialect
	caches  bool   // see dialect.Traits.Caches
	name    string // of the table, quoted

	life  context.Context // ends at Close, and every statement on the pool with it
	close context.CancelFunc

	blocked     sync.Map      // the names of rows whose last statement met a lock
	lockWaiters chan struct{} // one token for each connection that may wait for such a row

	overdue, behindOverdue atomic.Int64 // numbers of claims; see Overdue
}

// New returns a runner on the claim pool. It sends nothing to the server.
func New(config Config) Runner {
	s := &state{
		config:      config,
		dialect:     config.Dialect,
		caches:      config.Dialect.Traits().Caches,
		name:        dialect.QuoteTable(config.Dialect, config.Table),
		lockWaiters: make(chan struct{}, poolSize/2),
	}
	s.life, s.close = context.WithCancel(context.Background())
	if config.OwnPool {
		sizePool(config.Pool)
	}
	return Runner{state: s}
}

// On returns a runner on the app's connection or transaction, or on the claim pool if conn is nil.
func (r Runner) On(conn dialect.Conn) Runner { return Runner{state: r.state, via: conn} }

// AppConn returns what was given to On, or nil for a runner on the claim pool.
func (r Runner) AppConn() dialect.Conn { return r.via }

// Connect calls do with a connection, within the time-out. On the app's connection it
// never tries again: that transaction may be gone, and a statement would commit by itself.
func (r Runner) Connect(ctx context.Context, name string, do func(context.Context, dialect.Conn) error) error {
	if r.via != nil {
		ctx, cancel := context.WithTimeout(ctx, r.config.Timeout)
		defer cancel()
		return r.Explain(ctx, name, do(ctx, r.via))
	}
	open, closed := context.WithCancel(ctx)
	defer closed()
	stop := context.AfterFunc(r.life, closed)
	defer stop()
	ctx, cancel := context.WithTimeout(open, r.config.Timeout)
	defer cancel()

	var err error
	if r.keepsPlace && !r.wasBlocked(name) {
		err = r.attemptKeepingPlace(open, name, do)
	} else {
		err = r.attemptOnPool(ctx, name, do)
	}
	return r.Explain(ctx, name, r.retryOnPool(ctx, name, do, err))
}

// Close ends the statements on the claim pool, and closes that if the library opened it.
func (r Runner) Close() error {
	r.close()
	if !r.config.OwnPool {
		return nil
	}
	return r.config.Pool.Close()
}
