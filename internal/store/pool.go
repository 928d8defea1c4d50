package store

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
func (t *Table) retryOnPool(ctx context.Context, name string, do func(context.Context, dialect.Conn) error, err error) error {
	reconnects := 0
	for attempt := 1; ; attempt++ {
		class := t.dialect.Classify(err)
		switch {
		case class == dialect.Lost && reconnects < maxReconnects:
			reconnects++
		case !isLockTimeout(class) && class != dialect.Conflict:
			return err
		}
		if pause(ctx, attempt) != nil {
			return err
		}
		err = t.attemptOnPool(ctx, name, do)
	}
}

func isLockTimeout(class dialect.Class) bool {
	return class == dialect.Blocked || class == dialect.Expired
}

func (t *Table) wasBlocked(name string) bool {
	_, blocked := t.blocked.Load(name)
	return blocked
}

func (t *Table) attemptOnPool(ctx context.Context, name string, do func(context.Context, dialect.Conn) error) error {
	if t.wasBlocked(name) { // such rows share half the pool, so that the others go on
		select {
		case t.lockWaiters <- struct{}{}:
			defer func() { <-t.lockWaiters }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	conn, err := t.poolConn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = do(ctx, conn)
	class := t.dialect.Classify(err)
	switch {
	case isLockTimeout(class):
		t.blocked.Store(name, struct{}{})
	case err == nil || fault.IsRefusal(err):
		t.blocked.Delete(name)
	case class == dialect.Conflict || class == dialect.MissingTable: // the connection is sound
	case t.caches:
		dialect.Discard(conn) // it may lead to a demoted primary
	}
	return err
}

// poolConn takes a connection, and tells a full pool from a silent server.
func (t *Table) poolConn(ctx context.Context) (*sql.Conn, error) {
	conn, err := t.config.Pool.Conn(ctx)
	if !errors.Is(err, context.DeadlineExceeded) {
		return conn, err
	}
	stats := t.config.Pool.Stats()
	if isFull(stats) {
		return nil, fmt.Errorf("%w, as all %d were in use: %w", errPoolBusy, stats.MaxOpenConnections, err)
	}
	return nil, err
}

// pause waits a random moment, so that rivals do not collide again.
func pause(ctx context.Context, attempt int) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(rand.N(time.Duration(min(attempt, 10)) * 2 * time.Millisecond)):
		return nil
	}
}

// OnPool calls do with a connection of the claim pool, for a read on behalf of the named row.
func (t *Table) OnPool(ctx context.Context, name string, do func(context.Context, dialect.Conn) error) error {
	return t.pooled().connect(ctx, name, do)
}

// TryOnPool calls do with a connection of the claim pool, for a read that the caller
// can go without. It gives up if none is free, or after a moment.
func (t *Table) TryOnPool(ctx context.Context, do func(context.Context, dialect.Conn)) {
	if isFull(t.config.Pool.Stats()) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, longestTry)
	defer cancel()
	do(ctx, t.config.Pool)
}
