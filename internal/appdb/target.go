package appdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Target is the app's table that a statement works on, and the connection that
// it runs on. Queries on that connection never reach a replica.
type Target struct {
	App       *App
	DB        *gorm.DB
	Sequences *store.Table // as the claim pool reaches it
}

// Context returns the statement's context.
func (t Target) Context() context.Context { return t.DB.Statement.Context }

// WithTimeout returns the statement's context, bounded by the plugin's time-out.
func (t Target) WithTimeout() (context.Context, context.CancelFunc) {
	return context.WithTimeout(t.Context(), t.App.Config.Counter.Timeout)
}

// Dialect returns the engine.
func (t Target) Dialect() dialect.Dialect { return t.Sequences.Dialect() }

// Conn returns the statement's connection. It bypasses GORM's prepared
// statements: MySQL cannot prepare a savepoint.
func (t Target) Conn() gorm.ConnPool {
	conn := t.DB.Statement.ConnPool
	for {
		switch prepared := conn.(type) {
		case *gorm.PreparedStmtTX:
			conn = prepared.Tx
		case *gorm.PreparedStmtDB:
			conn = prepared.ConnPool
		default:
			return conn
		}
	}
}

// Pool returns the pool that the connection belongs to, or nil behind a wrapper.
func (t Target) Pool() *sql.DB {
	pool, _ := (&gorm.DB{Config: &gorm.Config{ConnPool: t.Conn()}}).DB()
	return pool
}

// InTransaction reports whether the connection is a transaction.
func (t Target) InTransaction() bool {
	_, ok := t.DB.Statement.ConnPool.(gorm.TxCommitter)
	return ok
}

// ReserveWrite takes SQLite's write lock for the app's transaction, if any. After a read, that lock could be refused.
func (t Target) ReserveWrite() error {
	if !t.InTransaction() {
		return nil
	}
	return t.Sequences.ReserveWrite(t.Context(), t.Conn())
}

// ReadsLatest reports whether the connection is known to see all that is committed.
func (t Target) ReadsLatest(ctx context.Context) (latest bool, err error) {
	if !t.InTransaction() || !t.Sequences.Caches() {
		return true, nil
	}
	query := t.Dialect().Traits().ReadsLatest
	if query == "" {
		return false, nil
	}
	if _, err := dialect.One(ctx, t.Conn(), query, nil, &latest); err != nil {
		return false, fmt.Errorf("seqplugin: asking about the transaction: %w; %s", err, store.RunAgain)
	}
	return latest, nil
}

// Table returns the table as the statement writes it, quoted.
func (t Target) Table() string {
	stmt := t.DB.Statement
	if insert, ok := stmt.Clauses["INSERT"].Expression.(clause.Insert); ok && insert.Table.Name != "" {
		return stmt.Quote(insert.Table)
	}
	switch {
	case stmt.TableExpr == nil:
		return stmt.Quote(stmt.Table)
	case len(stmt.TableExpr.Vars) == 0:
		return stmt.TableExpr.SQL
	}
	built := t.NewStatement()
	stmt.TableExpr.Build(built)
	return built.SQL.String()
}

// NewStatement returns an empty statement on the table, to build SQL with.
func (t Target) NewStatement() *gorm.Statement {
	return &gorm.Statement{DB: t.DB, Context: t.Context(), Table: t.DB.Statement.Table}
}

// Fields returns the model's tagged fields as they count in this table.
func (t Target) Fields(m *model.Model) ([]*model.Field, error) {
	if !m.PerTable {
		return m.Fields, nil
	}
	stmt := t.DB.Statement
	name := stmt.Table
	if _, named := stmt.Clauses["INSERT"]; named || stmt.TableExpr != nil {
		_, name = dialect.SplitTable(t.Table())
	}
	return m.FieldsIn(name)
}

// Locator returns a locator for one call's records in this table.
func (t Target) Locator() model.Locator {
	return model.Locator{
		Clock:     t.App.Config.Clock,
		GORMClock: t.DB.NowFunc,
		Zone:      t.App.Config.Location,
		Dialect:   t.Dialect(),
		Describe:  t.Describe,
	}
}

// reach says that one of the app's pools sees the claim pool's sequence table, or its whole database.
type reach struct {
	pool          *sql.DB
	wholeDatabase bool
}

// SeesSequences reports whether the connection sees the same sequence table as the claim pool.
func (t Target) SeesSequences() (bool, error) { return t.reaches(false) }

// SharesDatabase reports whether the connection and the claim pool see the same tables.
func (t Target) SharesDatabase() (bool, error) { return t.reaches(true) }

func (t Target) reaches(wholeDatabase bool) (bool, error) {
	key := reach{t.Pool(), wholeDatabase}
	if _, known := t.App.reaching.Load(key); known {
		return true, nil
	}
	same, err := t.Sequences.SameDatabase(t.Context(), t.Conn(), wholeDatabase)
	if same && key.pool != nil {
		t.App.reaching.Store(key, true)
	}
	return same, err
}

// LearnForGapless describes the sequence table and finds its database, once, if one of the fields is gapless. That needs
// the claim pool, so call it while no connection is held: behind a full pooler, a transaction would wait for itself.
func (t Target) LearnForGapless(fields ...*model.Field) error {
	i := slices.IndexFunc(fields, func(f *model.Field) bool { return f.Tag.Gapless })
	if i < 0 || !t.Sequences.Caches() {
		return nil
	}
	if err := t.Sequences.Learn(t.Context(), fields[i].Sequence); err != nil || t.Pool() == nil {
		return err
	}
	_, err := t.SeesSequences()
	return err
}

// InTx returns the sequence table as the app's transaction sees it. Outside a
// transaction, or on another shard, it returns the same as OnClaimPool.
func (t Target) InTx() (*store.Table, error) {
	if !t.InTransaction() {
		return t.OnClaimPool(), nil
	}
	sees, err := t.SeesSequences()
	if err != nil {
		return nil, err
	}
	if !sees {
		return t.OnClaimPool(), nil
	}
	return t.Sequences.InTx(t.Conn()), nil
}

// OnClaimPool returns the sequence table for work that is no part of the app's transaction.
func (t Target) OnClaimPool() *store.Table { return t.Sequences.InTx(t.Conn()).OnClaimPool() }

// Reader runs queries about the records of a target's table.
type Reader struct {
	Table string       // as its queries must name it
	Lock  dialect.Lock // that its queries must ask for
	Each  func(query string, args []any, scan func(*sql.Rows) error) error
}

// ReadCommitted calls read with a Reader that sees all committed records of the table, as far as one can.
//
// That is the statement's own connection, unless it is a transaction with a snapshot. A read there may miss
// records, and under SERIALIZABLE makes other writers fail, so the claim pool reads instead. The transaction
// reads if that pool cannot, and with seeOwn it reads as well, since it alone sees what it has stored.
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

var errOtherTable = errors.New("the transaction finds another table under that name")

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
	if store.IsFull(pool.Stats()) {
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
