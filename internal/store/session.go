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

// session is the table on one connection.
type session struct {
	*state
	*description
	conn   dialect.Conn
	joined bool // conn is the app's
}

// run calls do with a session. name is the row concerned, if any.
func (t *Table) run(ctx context.Context, name string, do func(context.Context, session) error) error {
	known := t.described.Load()
	if t.via != nil && known == nil && t.Caches() {
		// The app's connection may be set to another database or schema.
		err := t.pooled().run(ctx, name, func(_ context.Context, s session) error {
			known = s.description
			return nil
		})
		if err != nil {
			return err
		}
	}
	return t.connect(ctx, name, func(ctx context.Context, conn dialect.Conn) error {
		for {
			s := session{state: t.state, description: known, conn: conn, joined: t.via != nil}
			var err error
			if known == nil {
				s.description, err = t.describe(ctx, conn)
			}
			if err == nil {
				err = do(ctx, s)
			}
			if !t.mayHaveChanged(err) {
				return err
			}
			t.seen.forgetAll()
			if t.described.Store(nil); known == nil || s.joined {
				return err
			}
			known = nil
		}
	})
}

// mayHaveChanged reports whether err could come from a stale description.
func (t *Table) mayHaveChanged(err error) bool {
	class := t.dialect.Classify(err)
	return errors.Is(err, fault.ErrInvalidSequence) || class == dialect.MissingTable || class == dialect.MissingColumn || class == dialect.TooLarge
}

// connect calls do with a connection, within the time-out. On the claim pool it
// tries again after a lock conflict or a lost connection. On the app's connection
// it never does: that transaction may be gone, and a statement would commit by itself.
func (t *Table) connect(ctx context.Context, name string, do func(context.Context, dialect.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, t.config.Timeout)
	defer cancel()
	if t.via != nil {
		return t.explain(ctx, name, do(ctx, t.via))
	}
	defer context.AfterFunc(t.life, cancel)()
	for attempt, reconnects := 1, 0; ; attempt++ {
		err := t.onPool(ctx, name, do)
		switch class := t.dialect.Classify(err); {
		case class == dialect.Lost && reconnects < maxReconnects:
			reconnects++
		case !isLockConflict(class):
			return t.explain(ctx, name, err)
		}
		if pause(ctx, attempt) != nil {
			return t.explain(ctx, name, err)
		}
	}
}

func isLockConflict(class dialect.Class) bool {
	return class == dialect.Blocked || class == dialect.Expired || class == dialect.Conflict
}

func (t *Table) onPool(ctx context.Context, name string, do func(context.Context, dialect.Conn) error) error {
	_, wasBlocked := t.blocked.Load(name)
	if wasBlocked { // such rows share half the pool, so that the others go on
		select {
		case t.lockWaiters <- struct{}{}:
			defer func() { <-t.lockWaiters }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	conn, err := t.config.Pool.Conn(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		if stats := t.config.Pool.Stats(); isFull(stats) {
			return fmt.Errorf("%w, as all %d were in use: %w", errPoolBusy, stats.MaxOpenConnections, err)
		}
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	err = do(ctx, conn)
	switch class := t.dialect.Classify(err); {
	case class == dialect.Blocked || class == dialect.Expired:
		t.blocked.Store(name, struct{}{})
	case err == nil || fault.IsRefusal(err):
		t.blocked.Delete(name)
	case t.Caches() && class != dialect.Conflict && class != dialect.MissingTable:
		dialect.Discard(conn) // it may lead to a demoted primary
	}
	return err
}

// transact runs do in a transaction: the app's, or else one of the library's own.
func (s session) transact(ctx context.Context, do func() error) error {
	if s.joined {
		return do()
	}
	if err := s.dialect.RequireAutocommit(ctx, s.conn); err != nil {
		return err
	}
	return dialect.Transact(ctx, s.conn, s.dialect.Traits(), do)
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
