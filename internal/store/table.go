package store

import (
	"database/sql"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqplugin/seqplugin/internal/bounded"
	"github.com/seqplugin/seqplugin/internal/dialect"
)

const maxRowsRemembered = 100_000

// Config describes a sequence table and how to reach it.
type Config struct {
	Dialect     dialect.Dialect
	Table       string  // "table" or "database.table", unquoted
	Columns     Columns // unquoted
	Pool        *sql.DB // for claims
	OwnPool     bool    // the table sizes and closes Pool
	JavaInterop bool
	Timeout     time.Duration    // see runnerConfig
	AppTimeout  time.Duration    // likewise
	Clock       func() time.Time // for the time floor of an engine without a server; nil for the system's
}

// Table is a sequence table, together with the runner that reaches it. It is safe for concurrent use.
type Table struct {
	*state
	Runner
}

// state is what a Table shares with its views from InTx.
type state struct {
	config     Config
	dialect    dialect.Dialect
	caches     bool    // see dialect.Traits.Caches
	name       string  // quoted as it was configured
	columns    Columns // quoted
	selectList string

	described atomic.Pointer[description]
	// valueHidden is set for good once the server has failed to report a claim's new value.
	valueHidden atomic.Bool
	seen        bounded.Map[string, struct{}] // the names of rows that Prepare has found
	uncommitted sync.Map                      // the names of sequences that were defined in a transaction of the app
}

// NewTable returns the table that config describes. It sends nothing to the server.
func NewTable(config Config) *Table {
	if config.Clock == nil {
		config.Clock = time.Now
	}
	d := config.Dialect
	s := &state{
		config:  config,
		dialect: d,
		caches:  d.Traits().Caches,
		name:    dialect.QuoteTable(d, config.Table),
		columns: config.Columns.Quoted(d),
		seen:    bounded.Map[string, struct{}]{Limit: maxRowsRemembered},
	}
	s.selectList = selectListOf(s.dialect, s.columns)
	onPool := newRunner(runnerConfig{
		Dialect: d, Table: config.Table, Pool: config.Pool, OwnPool: config.OwnPool, Timeout: config.Timeout, AppTimeout: config.AppTimeout,
	})
	return &Table{state: s, Runner: onPool}
}

// Dialect returns the table's engine.
func (t *Table) Dialect() dialect.Dialect { return t.dialect }

// Caches reports whether numbers may be held in memory.
func (t *Table) Caches() bool { return t.caches }

// InTx returns the table as the app's connection or transaction sees it.
func (t *Table) InTx(conn dialect.Conn) *Table { return &Table{state: t.state, Runner: t.On(conn)} }

// Outside returns the table for use while the app holds conn. That is the claim
// pool's view, unless a statement there would wait for conn.
func (t *Table) Outside(conn dialect.Conn) *Table {
	if t.caches {
		return t.onClaimPool()
	}
	return t.InTx(conn)
}

// onClaimPool returns the table as the claim pool sees it.
func (t *Table) onClaimPool() *Table { return t.InTx(nil) }

// forClaim returns the table as the claim pool sees it. See Terms.InTx.
func (t *Table) forClaim(inTx bool) *Table { return &Table{state: t.state, Runner: t.ForClaim(inTx)} }

// lockWait is how long a write on the claim pool waits for a lock. The server must answer
// within the time-out even if the write first queues behind another waiter.
func (s *state) lockWait() time.Duration { return min(time.Second, s.config.Timeout/3) }
