package runner

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

const (
	poolSize = 8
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
		case !isLockTimeout(class) && class != dialect.Conflict:
			return err
		}
		if Pause(ctx, attempt) != nil {
			return err
		}
		err = r.attemptOnPool(ctx, name, do)
	}
}

func (r Runner) wasBlocked(name string) bool {
	_, blocked := r.blocked.Load(name)
	return blocked
}

func (r Runner) attemptOnPool(ctx context.Context, name string, do func(context.Context, dialect.Conn) error) error {
	if r.wasBlocked(name) { // such rows share half the pool, so that the others go on
		select {
		case r.lockWaiters <- struct{}{}:
			defer func() { <-r.lockWaiters }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	conn, err := r.poolConn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = do(ctx, conn)
	class := r.dialect.Classify(err)
	switch {
	case isLockTimeout(class):
		r.blocked.Store(name, struct{}{})
	case err == nil || fault.IsRefusal(err):
		r.blocked.Delete(name)
	case class == dialect.Conflict || class == dialect.MissingTable: // the connection is sound
	case r.caches:
		dialect.Discard(conn) // it may lead to a demoted primary
	}
	return err
}

// poolConn takes a connection, and tells a full pool from a silent server.
func (r Runner) poolConn(ctx context.Context) (*sql.Conn, error) {
	conn, err := r.config.Pool.Conn(ctx)
	if !errors.Is(err, context.DeadlineExceeded) {
		return conn, err
	}
	stats := r.config.Pool.Stats()
	if isFull(stats) {
		return nil, fmt.Errorf("%w, as all %d were in use: %w", errPoolBusy, stats.MaxOpenConnections, err)
	}
	return nil, err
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
