package store

import (
	"context"
	"database/sql"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqplugin/seqplugin/internal/bounded"
	"github.com/seqplugin/seqplugin/internal/dialect"
)

// This file gives the library's statements a connection and a time limit, and explains
// their errors. It knows nothing of what they do.
//
// A step is a function that sends statements on behalf of one row, and [Runner.Connect] runs it
// in one of two places:
//
//   - The claim pool is the library's own connections, apart from any transaction of the app.
//     There a step is tried again after a lock conflict or a lost connection. Neither the rows
//     that are locked nor those of one sequence get the whole pool, so that the others go on.
//   - On the app's connection, which [Runner.On] names, a step is never tried again, since
//     the app's transaction may be gone.
//
// The error of a step names the row and the remedy.

// runnerConfig says where statements run, and for how long.
type runnerConfig struct {
	Dialect    dialect.Dialect
	Table      string        // the sequence table: "table" or "database.table", unquoted
	Pool       *sql.DB       // the claim pool
	OwnPool    bool          // the runner sizes and closes Pool
	Timeout    time.Duration // for each answer on the claim pool
	AppTimeout time.Duration // for a step on the app's connection, which may queue for a gapless row
}

// Runner runs steps on the claim pool, or on one connection of the app. It is a small
// value that is safe for concurrent use, and its copies share one pool.
type Runner struct {
	*runnerState
	via        dialect.Conn // if set, steps run here instead of on the claim pool
	outlastsTx bool         // see ForClaim
}

// runnerState is what a Runner shares with its copies.
type runnerState struct {
	config  runnerConfig
	dialect dialect.Dialect
	caches  bool   // see dialect.Traits.Caches
	name    string // of the table, quoted

	life  context.Context // ends at Close, and every statement on the pool with it
	close context.CancelFunc

	blocked    sync.Map                           // the names of rows whose last statement met a lock
	lockedLane chan struct{}                      // for those rows
	lanes      bounded.Map[string, chan struct{}] // for the other rows, by their sequence
	dialling   sync.Mutex                         // is held by dialPatiently

	overdue, behindOverdue atomic.Int64 // numbers of claims; see Overdue
}

// newRunner returns a runner on the claim pool. It sends nothing to the server.
func newRunner(config runnerConfig) Runner {
	config.Timeout = min(config.Timeout, math.MaxInt64/patience) // so that its multiples do not overflow
	s := &runnerState{
		config:     config,
		dialect:    config.Dialect,
		caches:     config.Dialect.Traits().Caches,
		name:       dialect.QuoteTable(config.Dialect, config.Table),
		lockedLane: make(chan struct{}, lockedLaneSize),
		lanes:      bounded.Map[string, chan struct{}]{Limit: 10_000},
	}
	s.life, s.close = context.WithCancel(context.Background())
	if config.OwnPool {
		sizePool(config.Pool)
	}
	return Runner{runnerState: s}
}

// On returns a runner on the app's connection or transaction, or on the claim pool if conn is nil.
func (r Runner) On(conn dialect.Conn) Runner { return Runner{runnerState: r.runnerState, via: conn} }

// AppConn returns what was given to On, or nil for a runner on the claim pool.
func (r Runner) AppConn() dialect.Conn { return r.via }

// Connect calls do with a connection, within the time-out. On the app's connection it
// never tries again: that transaction may be gone, and a statement would commit by itself.
func (r Runner) Connect(ctx context.Context, name string, do func(context.Context, dialect.Conn) error) error {
	if r.via != nil {
		ctx, cancel := context.WithTimeout(ctx, r.config.AppTimeout)
		defer cancel()
		return r.Explain(ctx, name, do(ctx, r.via))
	}
	ctx, cancel := r.WithPatience(ctx)
	defer cancel()
	stop := context.AfterFunc(r.life, cancel)
	defer stop()
	retries, endRetries := context.WithTimeout(ctx, r.config.Timeout)
	defer endRetries()

	err := r.attemptOnPool(ctx, name, do)
	return r.Explain(retries, name, r.retryOnPool(retries, name, do, err))
}

// WithPatience bounds a step of many statements, which on a slow link would never fit into one time-out.
func (r Runner) WithPatience(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, patience*r.config.Timeout)
}

// Close ends the statements on the claim pool, and closes that if the library opened it.
func (r Runner) Close() error {
	r.close()
	if !r.config.OwnPool {
		return nil
	}
	return r.config.Pool.Close()
}
