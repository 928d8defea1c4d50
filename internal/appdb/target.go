package appdb

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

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

// ReserveWrite comes before a read, so that the app's transaction, if any, may still write.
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
	if !m.PerTable() {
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

// LearnForGapless asks the claim pool, once, what a transaction must know to claim for those fields that are
// gapless. Call it while no connection is held: behind a full pooler, a transaction would wait for itself.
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
