package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

const (
	poolSize = 8
	// A lane is a share of the pool: one for all rows that have met a lock, and one for the other rows of each
	// sequence. The locked rows of a sequence can fill two lanes, which leaves a connection for other sequences.
	lockedLaneSize, sequenceLaneSize = 2, 5
	// patience is how many time-outs a step may take in all, provided that the server keeps answering.
	patience = 4
	// connLifetime lets the pool follow an address that has moved to a new primary.
	connLifetime  = 10 * time.Second
	longestTry    = time.Second
	maxReconnects = 2 // each lost reply may cost a block
)

func sizePool(pool *sql.DB) {
	pool.SetMaxOpenConns(poolSize)
	pool.SetMaxIdleConns(poolSize)
	pool.SetConnMaxLifetime(connLifetime)
}

func isFull(pool sql.DBStats) bool {
	return pool.MaxOpenConnections > 0 && pool.InUse >= pool.MaxOpenConnections
}

// retryOnPool calls do again for as long as err, that of the last attempt, is a lock conflict or a lost connection.
func (r Runner) retryOnPool(ctx context.Context, name string, do func(context.Context, dialect.Conn) error, err error) error {
	reconnects := 0
	for attempt := 1; ; attempt++ {
		class := r.dialect.Classify(err)
		switch {
		case class == dialect.Lost && reconnects < maxReconnects:
			reconnects++
		case !class.IsLockTimeout() && class != dialect.Conflict:
			return err
		}
		if Pause(ctx, attempt) != nil {
			return err
		}
		err = r.attemptOnPool(ctx, name, do)
	}
}

// laneOf returns the named row's lane, which holds one token for each connection in use.
func (r Runner) laneOf(name string) chan struct{} {
	if _, blocked := r.blocked.Load(name); blocked {
		return r.lockedLane
	}
	sequence := seqrow.IDOf(name).Sequence()
	lane, ok := r.lanes.Get(sequence)
	if !ok {
		lane = make(chan struct{}, sequenceLaneSize)
		r.lanes.Put(sequence, lane)
	}
	return lane
}

// attemptOnPool calls do once. The time-out starts again with each statement, so that a silent server is
// given up soon and a slow one is not. Giving up costs the connection, which makes the next attempt slower still.
func (r Runner) attemptOnPool(ctx context.Context, name string, do func(context.Context, dialect.Conn) error) error {
	lane, limit := r.laneOf(name), r.config.Timeout
	outlastsTx := r.outlastsTx && lane != r.lockedLane
	if outlastsTx {
		limit *= 2
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(limit, func() { cancel(context.DeadlineExceeded) })
	defer silence.Stop()

	select {
	case lane <- struct{}{}:
		defer func() { <-lane }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if outlastsTx {
		defer r.watchForOverdue()()
	}
	conn, err := r.poolConn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = do(ctx, timedConn{conn, silence, limit})
	if errors.Is(err, context.Canceled) {
		err = cmp.Or(context.Cause(ctx), err)
	}
	class := r.dialect.Classify(err)
	switch {
	case class.IsLockTimeout():
		r.blocked.Store(name, struct{}{})
	case err == nil || fault.IsRefusal(err):
		r.blocked.Delete(name)
	case class == dialect.Conflict || class == dialect.MissingTable: // the connection is sound
	case r.caches:
		dialect.Discard(conn) // it may lead to a demoted primary
	}
	return err
}

// timedConn restarts a timer with each statement.
type timedConn struct {
	*sql.Conn
	timer *time.Timer
	limit time.Duration
}

func (c timedConn) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	c.timer.Reset(c.limit)
	return c.Conn.ExecContext(ctx, query, args...)
}

func (c timedConn) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	c.timer.Reset(c.limit)
	return c.Conn.QueryContext(ctx, query, args...)
}

// poolConn takes a connection, and tells a full pool from a silent server.
func (r Runner) poolConn(ctx context.Context) (*sql.Conn, error) {
	conn, err := r.config.Pool.Conn(ctx)
	if err == nil || !errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return conn, err
	}
	if stats := r.config.Pool.Stats(); isFull(stats) {
		return nil, fmt.Errorf("%w, as all %d were in use: %w", errPoolBusy, stats.MaxOpenConnections, context.DeadlineExceeded)
	}
	go r.dialPatiently()
	return nil, fmt.Errorf("connecting: %w", context.DeadlineExceeded)
}

// dialPatiently leaves a connection in the pool, for a link so slow that no login fits into the time-out.
// No step waits for it, so an address that is silent holds up nobody once it has moved.
func (r Runner) dialPatiently() {
	if !r.dialling.TryLock() {
		return
	}
	defer r.dialling.Unlock()
	ctx, cancel := r.WithPatience(r.life)
	defer cancel()
	if conn, err := r.config.Pool.Conn(ctx); err == nil {
		_ = conn.Close()
	}
}

// Pause waits a random moment, so that rivals do not collide again.
func Pause(ctx context.Context, attempt int) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(rand.N(time.Duration(min(attempt, 10)) * 2 * time.Millisecond)):
		return nil
	}
}

// OnPool calls do with a connection of the claim pool, for a read on behalf of the named row.
func (r Runner) OnPool(ctx context.Context, name string, do func(context.Context, dialect.Conn) error) error {
	return r.On(nil).Connect(ctx, name, do)
}

// TryOnPool calls do with a connection of the claim pool, for a read that the caller
// can go without. It gives up if none is free, or after a moment.
func (r Runner) TryOnPool(ctx context.Context, do func(context.Context, dialect.Conn)) {
	if isFull(r.config.Pool.Stats()) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, longestTry)
	defer cancel()
	do(ctx, r.config.Pool)
}
