package gormfill

import (
	"context"
	"database/sql"
	"fmt"
	"sync/atomic"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/store"
)

// target is the app's table that a statement works on, and the connection that
// it runs on. Queries on that connection never reach a replica.
type target struct {
	filler    *Filler
	db        *gorm.DB
	sequences *store.Table
}

func (t target) ctx() context.Context { return t.db.Statement.Context }

// conn bypasses GORM's prepared statements: MySQL cannot prepare a savepoint.
func (t target) conn() gorm.ConnPool {
	for conn := t.db.Statement.ConnPool; ; {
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

// pool returns nil behind a wrapper.
func (t target) pool() *sql.DB {
	pool, _ := (&gorm.DB{Config: &gorm.Config{ConnPool: t.conn()}}).DB()
	return pool
}

func (t target) inTransaction() bool {
	_, ok := t.db.Statement.ConnPool.(gorm.TxCommitter)
	return ok
}

// reserveWrite comes before a read, so that the app's transaction, if any, may still write.
func (t target) reserveWrite() error {
	if !t.inTransaction() {
		return nil
	}
	return t.sequences.ReserveWrite(t.ctx(), t.conn())
}

// table returns the table as the statement writes it.
func (t target) table() string {
	stmt := t.db.Statement
	if insert, ok := stmt.Clauses["INSERT"].Expression.(clause.Insert); ok && insert.Table.Name != "" {
		return stmt.Quote(insert.Table)
	}
	switch expr := stmt.TableExpr; {
	case expr == nil:
		return stmt.Quote(stmt.Table)
	case len(expr.Vars) == 0:
		return expr.SQL
	default:
		built := t.newStatement()
		expr.Build(built)
		return built.SQL.String()
	}
}

func (t target) newStatement() *gorm.Statement {
	return &gorm.Statement{DB: t.db, Context: t.ctx(), Table: t.db.Statement.Table}
}

// fields returns the model's tagged fields as they count in this table.
func (t target) fields(m *model) ([]*field, error) {
	if !m.perTable {
		return m.fields, nil
	}
	name := t.db.Statement.Table
	if _, named := t.db.Statement.Clauses["INSERT"]; named || t.db.Statement.TableExpr != nil {
		_, name = dialect.SplitTable(t.table())
	}
	return t.filler.fieldsIn(m, name)
}

func (t target) dating() dating { return dating{config: &t.filler.config, table: t.describe} }

// route returns the target of a query for the model through db, once its scopes
// and dbresolver have had their say. Nothing is sent.
func (f *Filler) route(db *gorm.DB, m *model) (target, error) {
	sequences, err := f.numbers.Table(db.Statement.Context, "")
	if err != nil {
		return target{}, err
	}
	value := m.newValue()
	dry := onPrimary(db).Session(&gorm.Session{DryRun: true, SkipHooks: true, Logger: logger.Discard}).Model(value).Find(value)
	if dry.Error != nil {
		return target{}, fmt.Errorf("seqplugin: %s: %w", m.schema.Name, dry.Error)
	}
	return target{filler: f, db: dry, sequences: sequences}, nil
}

// onPrimary does what dbresolver.Write does, without linking that module.
func onPrimary(db *gorm.DB) *gorm.DB {
	return db.Session(&gorm.Session{}).Set("gorm:db_resolver:write", struct{}{})
}

// tableKey tells tables apart. Behind a wrapper, the pool is not known.
type tableKey struct {
	pool      *sql.DB
	dialector string
	table     string
}

// tableFacts is what this process has learned about one of the app's tables.
type tableFacts struct {
	table     *dialect.Table
	gaplessOK atomic.Bool
}

func (t target) key() tableKey {
	key := tableKey{pool: t.pool(), table: t.table()}
	if key.pool == nil {
		key.dialector = fmt.Sprintf("%p", t.db.Callback())
	}
	return key
}

// facts asks the server once about each table that it lists.
func (t target) facts() (*tableFacts, error) {
	key := t.key()
	if known, ok := t.filler.tables.Load(key); ok {
		return known.(*tableFacts), nil
	}
	if err := t.reserveWrite(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(t.ctx(), t.filler.config.Timeout)
	defer cancel()
	table, err := t.sequences.Dialect().Describe(ctx, t.conn(), key.table)
	if err != nil {
		return nil, fmt.Errorf("seqplugin: asking about table %s: %w; check the database and try again", key.table, err)
	}
	facts := &tableFacts{table: table}
	if table != nil {
		t.filler.tables.Store(key, facts)
	}
	return facts, nil
}

// describe returns nil for a table that the server does not list.
func (t target) describe() (*dialect.Table, error) {
	facts, err := t.facts()
	if err != nil {
		return nil, err
	}
	return facts.table, nil
}

// describeOnce remembers nothing, for Setup, which a migration may follow.
func (t target) describeOnce() (*dialect.Table, error) {
	t.forget()
	defer t.forget()
	return t.describe()
}

func (t target) forget() { t.filler.tables.Delete(t.key()) }

type homeKey struct {
	pool          *sql.DB
	wholeDatabase bool
}

// atHome reports whether the connection sees the sequence table that claims see,
// or with wholeDatabase, all that they see.
func (t target) atHome(wholeDatabase bool) (bool, error) {
	key := homeKey{t.pool(), wholeDatabase}
	if _, home := t.filler.homes.Load(key); home {
		return true, nil
	}
	home, err := t.sequences.SameDatabase(t.ctx(), t.conn(), wholeDatabase)
	if home && key.pool != nil {
		t.filler.homes.Store(key, true)
	}
	return home, err
}

// asSeenHere returns the sequence table as the app's transaction sees it, if
// there is one and it can.
func (t target) asSeenHere() (*store.Table, error) {
	if t.inTransaction() {
		if home, err := t.atHome(false); home || err != nil {
			return t.sequences.Via(t.conn()), err
		}
	}
	return t.beside(), nil
}

// beside returns the sequence table for work that is no part of the app's transaction.
func (t target) beside() *store.Table { return t.sequences.Outside(t.conn()) }
