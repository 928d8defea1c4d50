package appdb

import (
	"context"
	"time"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// secondConnectionWait is short because a pooler may have no connection but the caller's own.
const secondConnectionWait = time.Second

// ReadAfterFailure calls read with each connection that may show why a statement
// failed, until read reports that it is done. conn is the one that the caller gave.
// It waits only briefly for a connection that the caller could be holding.
func (t Target) ReadAfterFailure(conn gorm.ConnPool, read func(Target) (done bool)) {
	ctx, cancel := t.WithTimeout()
	defer cancel()
	own := t.on(ctx, conn)
	if !own.InTransaction() {
		read(own)
		return
	}
	// Only the transaction sees its own records, and only another connection is sure to see the latest.
	if !t.Dialect().Traits().FailureAborts && read(own) || !t.Sequences.Caches() {
		return
	}
	pool := own.Pool()
	if pool == nil {
		return
	}
	if stats := pool.Stats(); stats.MaxOpenConnections == 0 || stats.InUse < stats.MaxOpenConnections {
		brief, cancel := context.WithTimeout(ctx, secondConnectionWait)
		defer cancel()
		read(t.on(brief, pool))
		return
	}
	if _, shared := t.App.reaching.Load(reach{pool, true}); shared {
		t.Sequences.TryOnPool(ctx, func(ctx context.Context, claimPool dialect.Conn) {
			read(t.on(ctx, claimPool.(gorm.ConnPool)))
		})
	}
}

// on returns the same table on another connection.
func (t Target) on(ctx context.Context, conn gorm.ConnPool) Target {
	t.DB = t.DB.Session(&gorm.Session{Context: ctx}) // which copies the statement
	t.DB.Statement.ConnPool = conn
	return t
}
