// Package store reads and writes the sequence table. It knows no GORM. Package seqrow says
// what a row is, and package dialect says what differs between engines.
//
// To claim is to raise a row's value, which wins the numbers in between. There are two ways:
//
//   - [Table.Claim] runs on the claim pool, the library's own connections, and commits at once.
//     It takes no lock ahead. Its one statement is guarded by what the process last saw of
//     the row, and if the guard fails it reads the row again.
//   - [Table.ClaimIn] runs in the app's transaction, which holds the row until it ends, so that
//     a rollback returns the numbers. Every call locks rows in the byte order of their names.
//
// All other methods run where their Table does: see [Table.InTx] and [Table.OnClaimPool].
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqplugin/seqplugin/internal/bounded"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

const maxRowsRemembered = 100_000

// Config describes a sequence table and how to reach it.
type Config struct {
	Dialect     dialect.Dialect
	Table       string  // "table" or "database.table", unquoted
	Columns     Columns // unquoted
	Pool        *sql.DB // the claim pool
	OwnPool     bool    // the table sizes and closes Pool
	JavaInterop bool
	Timeout     time.Duration    // for each answer on the claim pool
	AppTimeout  time.Duration    // for work on the app's connection, which may queue for a gapless row
	Clock       func() time.Time // for the time floor of an engine without a server; nil for the system's
}

// Table is a sequence table as seen from the claim pool, or from one connection of the app. It is safe for concurrent use.
type Table struct {
	*state
	tx         dialect.Conn // the app's connection, or nil for the claim pool
	outlastsTx bool         // transactions of the app may wait for these statements; see Overdue
}

// state is what all views of a Table share.
type state struct {
	config     Config
	dialect    dialect.Dialect
	caches     bool    // see dialect.Traits.Caches
	name       string  // quoted as it was configured
	columns    Columns // quoted
	selectList string

	life context.Context // ends at Close, and every statement on the claim pool with it
	end  context.CancelFunc

	blocked    sync.Map                           // the names of rows whose last statement met a lock
	lockedLane chan struct{}                      // for those rows
	lanes      bounded.Map[string, chan struct{}] // for the other rows, by their sequence
	dialling   sync.Mutex                         // is held by dialPatiently

	overdue, behindOverdue atomic.Int64 // counts of the claims under way; see Overdue

	described   atomic.Pointer[description]
	valueHidden atomic.Bool                        // the server has once failed to report a claim's new value
	seen        bounded.Map[string, struct{}]      // the names of rows that Prepare has found
	lastClaimed bounded.Map[string, seqrow.Stored] // see claimAsRemembered
	uncommitted sync.Map                           // the names of sequences that were defined in a transaction of the app
}

// NewTable returns the table that config describes, on the claim pool. It sends nothing to the server.
func NewTable(config Config) *Table {
	if config.Clock == nil {
		config.Clock = time.Now
	}
	config.Timeout = min(config.Timeout, math.MaxInt64/patience) // Its multiples must not overflow.
	if config.OwnPool {
		config.Pool.SetMaxOpenConns(poolSize)
		config.Pool.SetMaxIdleConns(poolSize)
		config.Pool.SetConnMaxLifetime(connLifetime)
	}
	d := config.Dialect
	s := &state{
		config:      config,
		dialect:     d,
		caches:      d.Traits().Caches,
		name:        dialect.QuoteTable(d, config.Table),
		columns:     config.Columns.Quoted(d),
		lockedLane:  make(chan struct{}, lockedLaneSize),
		lanes:       bounded.Map[string, chan struct{}]{Limit: 10_000},
		seen:        bounded.Map[string, struct{}]{Limit: maxRowsRemembered},
		lastClaimed: bounded.Map[string, seqrow.Stored]{Limit: maxRowsRemembered},
	}
	s.selectList = selectListOf(d, s.columns)
	s.life, s.end = context.WithCancel(context.Background())
	return &Table{state: s}
}

// Dialect returns the table's engine.
func (t *Table) Dialect() dialect.Dialect { return t.dialect }

// Caches reports whether numbers may be held in memory. On an engine with one writer they may
// not, because a claim would wait for the app's transaction. Such an engine has no pool of its own.
func (t *Table) Caches() bool { return t.caches }

// InTx returns the table as the app's connection or transaction sees it.
func (t *Table) InTx(tx dialect.Conn) *Table { return &Table{state: t.state, tx: tx} }

// OnClaimPool returns the table for work that is no part of the app's transaction. On an
// engine with one writer the work stays where it is, since it would wait for that transaction.
func (t *Table) OnClaimPool() *Table {
	if !t.caches {
		return t
	}
	return &Table{state: t.state}
}

// AppConn returns what was given to InTx, or nil for a table on the claim pool.
func (t *Table) AppConn() dialect.Conn { return t.tx }

// Close ends the statements on the claim pool, and closes the pool if the library opened it.
func (t *Table) Close() error {
	t.end()
	if !t.config.OwnPool {
		return nil
	}
	return t.config.Pool.Close()
}

// session is the table on one connection, together with what the server said about it.
type session struct {
	*state
	*description
	conn   dialect.Conn
	inTx   bool   // conn is the app's
	onlyIf string // if set, " AND" and a condition without which a read by name finds nothing
}

// run calls do with a session. name is the row concerned, if any. If an error shows
// that the table may have changed, the table is described again.
func (t *Table) run(ctx context.Context, name string, do func(context.Context, session) error) (err error) {
	known := t.described.Load()
	if known == nil && t.tx != nil && t.caches {
		// The app's connection may be set to another database or schema, so the claim pool decides which table is meant.
		if known, err = t.OnClaimPool().descriptionFor(ctx, name); err != nil {
			return err
		}
	}
	return t.Connect(ctx, name, func(ctx context.Context, conn dialect.Conn) error {
		for {
			s := session{state: t.state, description: known, conn: conn, inTx: t.tx != nil}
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
			t.seen.Clear()
			t.described.Store(nil)
			if known == nil || s.inTx {
				return err
			}
			known = nil // Try once more, with a fresh description.
		}
	})
}

// mayHaveChanged reports whether err could come from a stale description.
func (t *Table) mayHaveChanged(err error) bool {
	switch t.dialect.Classify(err) {
	case dialect.MissingTable, dialect.MissingColumn, dialect.TooLarge:
		return true
	default:
		return errors.Is(err, fault.ErrInvalidSequence)
	}
}

// transact runs do in a transaction: the app's, or else one of the library's own.
func (s session) transact(ctx context.Context, do func() error) error {
	if s.inTx {
		return do()
	}
	if err := s.dialect.RequireAutocommit(ctx, s.conn); err != nil {
		return err
	}
	return dialect.Transact(ctx, s.conn, s.dialect.Traits(), do)
}

// Savepoint is a point in the app's transaction that it can return to.
type Savepoint struct {
	table *Table
	name  string
}

// Savepoint sets a savepoint in tx. It returns nil if tx is no live transaction.
func (t *Table) Savepoint(ctx context.Context, tx dialect.Conn) (*Savepoint, error) {
	name := fmt.Sprintf("seqplugin_%x", rand.Uint64())
	alive, err := t.dialect.Savepoint(ctx, tx, name)
	if err != nil || !alive {
		return nil, err
	}
	return &Savepoint{t.InTx(tx), name}, nil
}

// RollBack undoes what the transaction did since the savepoint.
func (s *Savepoint) RollBack(ctx context.Context) error { return s.exec(ctx, "ROLLBACK TO SAVEPOINT ") }

// Release drops the savepoint. A server slows down with each one that it keeps.
func (s *Savepoint) Release(ctx context.Context) error { return s.exec(ctx, "RELEASE SAVEPOINT ") }

// exec runs even if ctx has been cancelled, since the transaction may go on.
func (s *Savepoint) exec(ctx context.Context, verb string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.table.config.Timeout)
	defer cancel()
	_, err := s.table.tx.ExecContext(ctx, verb+s.name)
	return s.table.explain(ctx, "", err)
}
