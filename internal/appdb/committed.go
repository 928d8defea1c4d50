package appdb

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

var errOtherTable = errors.New("the transaction finds another table under that name")

// Reader runs queries about the records of a target's table.
type Reader struct {
	Table string       // as its queries must name it
	Lock  dialect.Lock // that its queries must ask for
	Each  func(query string, args []any, scan func(*sql.Rows) error) error
}

// ReadCommitted calls read with a Reader that sees all committed records of the table.
//
// That is the statement's own connection, unless it is a transaction with a snapshot. A read there
// may miss records, and under SERIALIZABLE makes other writers fail, so the claim pool reads instead.
// With seeOwn, read is then called for the transaction as well, which alone sees what it has stored.
func (t Target) ReadCommitted(table *dialect.Table, seeOwn bool, read func(Reader) error) error {
	ctx, cancel := t.WithTimeout()
	defer cancel()
	latest, err := t.ReadsLatest(ctx)
	if err != nil {
		return err
	}
	lock := dialect.NoLock
	if !latest && t.HasRewound("") {
		latest, lock = true, dialect.Latest
	}
	if !latest && table != nil && !table.View && !table.Guarded { // The claim pool has no tenant set.
		done, err := t.readOnClaimPool(table, read)
		if err != nil || done && !seeOwn {
			return err
		}
	}
	return read(Reader{Table: t.Table(), Lock: lock, Each: func(query string, args []any, scan func(*sql.Rows) error) error {
		ctx, cancel := t.WithTimeout()
		defer cancel()
		return dialect.Each(ctx, t.Conn(), query, args, scan)
	}})
}

// readOnClaimPool reports whether the claim pool could serve read. Its error is from the
// statement's own connection, whose transaction that failure may have ended.
func (t Target) readOnClaimPool(table *dialect.Table, read func(Reader) error) (done bool, ownErr error) {
	if shared, err := t.SharesDatabase(); !shared {
		return false, err
	}
	// An app that gives each tenant a schema may mean another table than the one that was described.
	requireSameTable := sync.OnceValue(func() error {
		ctx, cancel := t.Sequences.WithPatience(t.Context())
		defer cancel()
		var meant *dialect.Table
		if meant, ownErr = t.Dialect().Describe(ctx, t.Conn(), t.Table()); ownErr != nil || meant == nil || meant.Name != table.Name {
			return errOtherTable
		}
		return nil
	})
	err := read(Reader{Table: table.Name, Each: func(query string, args []any, scan func(*sql.Rows) error) error {
		brief, cancel := context.WithTimeout(t.Context(), secondConnectionWait)
		defer cancel()
		return t.Sequences.Connect(brief, "", func(ctx context.Context, conn dialect.Conn) error {
			return dialect.Each(ctx, conn, query, args, func(rows *sql.Rows) error {
				if err := requireSameTable(); err != nil {
					return err
				}
				return scan(rows)
			})
		})
	}})
	return err == nil, ownErr
}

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
	done := !t.Dialect().Traits().FailureAborts && read(own)
	pool := own.Pool()
	if done || pool == nil || !t.Sequences.Caches() {
		return
	}
	if stats := pool.Stats(); stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections {
		own.TryOnClaimPool(func(pooled Target) { read(pooled) })
		return
	}
	brief, cancel := context.WithTimeout(ctx, secondConnectionWait)
	defer cancel()
	read(t.on(brief, pool))
}

// TryOnClaimPool calls read with the same table on the claim pool, which sees past a transaction's
// snapshot. It does nothing if that pool has no free connection, or is known to reach another database.
func (t Target) TryOnClaimPool(read func(Target)) {
	t.Sequences.TryOnPool(t.Context(), func(ctx context.Context, claimPool dialect.Conn) {
		if t.Pool() != nil { // Behind a wrapper the answer could not be remembered.
			if shared, _ := t.SharesDatabase(); !shared {
				return
			}
		}
		read(t.on(ctx, claimPool.(gorm.ConnPool)))
	})
}

// on returns the same table on another connection.
func (t Target) on(ctx context.Context, conn gorm.ConnPool) Target {
	t.DB = t.DB.Session(&gorm.Session{Context: ctx}) // Session copies the statement.
	t.DB.Statement.ConnPool = conn
	return t
}
