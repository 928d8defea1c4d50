package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

const (
	poolSize = 8
	// A lane is a share of the pool: one for all rows that have met a lock, and one for the other rows of each
	// sequence. The locked rows of a sequence can fill two lanes, which leaves a connection for other sequences.
	lockedLaneSize, sequenceLaneSize = 2, 5
	// patience is how many time-outs one call of Connect may take in all, provided that the server keeps answering.
	patience = 4
	// connLifetime lets the pool follow an address that has moved to a new primary.
	connLifetime  = 10 * time.Second
	longestTry    = time.Second // of TryOnPool
	maxReconnects = 2           // each lost reply may cost a block
)

// Connect calls do with a connection, on behalf of the named row and within the time-out.
// Its errors name the row and the remedy.
//
// On the claim pool it calls do again after a lock conflict or a lost connection. On the app's
// connection it never does: that transaction may be gone, and a statement would commit by itself.
func (t *Table) Connect(ctx context.Context, name string, do func(context.Context, dialect.Conn) error) error {
	if t.tx != nil {
		ctx, cancel := context.WithTimeout(ctx, t.config.AppTimeout)
		defer cancel()
		return t.explain(ctx, name, do(ctx, t.tx))
	}
	ctx, cancel := t.WithPatience(ctx)
	defer cancel()
	stop := context.AfterFunc(t.life, cancel)
	defer stop()
	retries, endRetries := context.WithTimeout(ctx, t.config.Timeout)
	defer endRetries()

	err := t.attemptOnPool(ctx, name, do)
	return t.explain(retries, name, t.retryOnPool(retries, name, do, err))
}

// WithPatience bounds work of many statements, which on a slow link would never fit into one time-out.
func (t *Table) WithPatience(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, patience*t.config.Timeout)
}

// TryOnPool calls do with a connection of the claim pool, for a read that the caller can go
// without. It gives up after a moment, if no connection is free, or if the engine has no such pool.
func (t *Table) TryOnPool(ctx context.Context, do func(context.Context, dialect.Conn)) {
	if !t.caches || IsFull(t.config.Pool.Stats()) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, longestTry)
	defer cancel()
	do(ctx, t.config.Pool)
}

// IsFull reports whether a bounded pool has no free connection.
func IsFull(pool sql.DBStats) bool {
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
		case !class.IsLockTimeout() && class != dialect.Conflict:
			return err
		}
		if pause(ctx, attempt) != nil {
			return err
		}
		err = t.attemptOnPool(ctx, name, do)
	}
}

// laneOf returns the named row's lane, which holds one token for each connection in use.
func (t *Table) laneOf(name string) chan struct{} {
	if _, blocked := t.blocked.Load(name); blocked {
		return t.lockedLane
	}
	sequence := seqrow.IDOf(name).Sequence()
	lane, ok := t.lanes.Get(sequence)
	if !ok {
		lane = make(chan struct{}, sequenceLaneSize)
		t.lanes.Put(sequence, lane)
	}
	return lane
}

// attemptOnPool calls do once. The time-out starts again with each statement, so that a silent server is
// given up soon and a slow one is not. Giving up costs the connection, which makes the next attempt slower still.
func (t *Table) attemptOnPool(ctx context.Context, name string, do func(context.Context, dialect.Conn) error) error {
	lane, limit := t.laneOf(name), t.config.Timeout
	outlastsTx := t.outlastsTx && lane != t.lockedLane
	if outlastsTx {
		limit *= 2
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(limit, func() { cancel(context.DeadlineExceeded) })
	defer silence.Stop()

	select {
	case lane <- struct{}{}:
		defer func() { <-lane }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if outlastsTx {
		defer t.watchForOverdue()()
	}
	conn, err := t.poolConn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = do(ctx, timedConn{conn, silence, limit})
	if errors.Is(err, context.Canceled) {
		err = cmp.Or(context.Cause(ctx), err)
	}
	class := t.dialect.Classify(err)
	switch {
	case class.IsLockTimeout():
		t.blocked.Store(name, struct{}{})
	case err == nil || fault.IsRefusal(err):
		t.blocked.Delete(name)
	case class == dialect.Conflict || class == dialect.MissingTable: // the connection is sound
	case t.caches:
		dialect.Discard(conn) // The connection may lead to a demoted primary.
	}
	return err
}

// timedConn restarts a timer with each statement.
type timedConn struct {
	*sql.Conn
	timer *time.Timer
	limit time.Duration
}

func (c timedConn) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	c.timer.Reset(c.limit)
	return c.Conn.ExecContext(ctx, query, args...)
}

func (c timedConn) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	c.timer.Reset(c.limit)
	return c.Conn.QueryContext(ctx, query, args...)
}

// poolConn takes a connection, and tells a full pool from a silent server.
func (t *Table) poolConn(ctx context.Context) (*sql.Conn, error) {
	conn, err := t.config.Pool.Conn(ctx)
	if err == nil || !errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return conn, err
	}
	if stats := t.config.Pool.Stats(); IsFull(stats) {
		return nil, fmt.Errorf("%w, as all %d were in use: %w", errPoolBusy, stats.MaxOpenConnections, context.DeadlineExceeded)
	}
	go t.dialPatiently()
	return nil, fmt.Errorf("connecting: %w", context.DeadlineExceeded)
}

// dialPatiently leaves a connection in the pool, for a link so slow that no login fits into the time-out.
// No caller waits for this login, so a silent address holds up nobody once it has moved to another server.
func (t *Table) dialPatiently() {
	if !t.dialling.TryLock() {
		return
	}
	defer t.dialling.Unlock()
	ctx, cancel := t.WithPatience(t.life)
	defer cancel()
	if conn, err := t.config.Pool.Conn(ctx); err == nil {
		_ = conn.Close()
	}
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

// Overdue reports whether a claim that a transaction waits for has outlasted the time-out, or a claim that began
// after such a one is still under way. Transactions should then not wait for claims, so that a pooler's queue moves.
//
// A pooler such as PgBouncer serves its clients in turn. When the app's transactions hold all its connections
// while they wait for a claim, the claim is served only after they have given up. So such a claim waits twice
// as long as they do. If it gave up with them, the next one would start at the back of the queue, for ever.
func (t *Table) Overdue() bool { return t.overdue.Load() > 0 || t.behindOverdue.Load() > 0 }

// watchForOverdue makes Overdue count an attempt, until done is called.
func (t *Table) watchForOverdue() (done func()) {
	behind := min(t.overdue.Load(), 1)
	t.behindOverdue.Add(behind)
	// A locked row must not look like a full pooler, and MySQL may take two turns to report the lock.
	due := time.AfterFunc(max(t.config.Timeout, 3*t.dialect.Traits().LockTurn), func() { t.overdue.Add(1) })
	return func() {
		t.behindOverdue.Add(-behind)
		if !due.Stop() {
			t.overdue.Add(-1)
		}
	}
}

// lockWait is how long a write on the claim pool waits for a lock. The server must answer
// within the time-out even if the write first queues behind another waiter.
func (s *state) lockWait() time.Duration { return min(time.Second, s.config.Timeout/3) }

// AwaitLock calls attempt, which waits that long for a lock, until the lock is
// granted or ctx, which must have a deadline, is nearly over. Giving up a little
// early lets the server answer, so the connection lives on.
func AwaitLock(ctx context.Context, d dialect.Dialect, attempt func(wait time.Duration) error) error {
	for {
		deadline, _ := ctx.Deadline()
		left := time.Until(deadline)
		early := min(left/10, 100*time.Millisecond)
		left = max(left-early, 1)
		wait := min(left, cmp.Or(d.Traits().LockTurn, left))
		err := attempt(wait)
		class := d.Classify(err)
		switch {
		case !class.IsLockTimeout():
			return err
		case wait == left:
			return fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
		case class == dialect.Blocked: // The app's own limit ran out, which may have ended its transaction.
			return err
		}
	}
}

// RunAgain is the advice after an error that may have ended the app's transaction.
const RunAgain = "roll back and run the whole transaction again"

var (
	errCreating = errors.New("creating it")
	errPoolBusy = errors.New("timed out waiting for a connection")
	errRowMoved = errors.New("its locked row changed, so the transaction has ended")
	errNoRow    = errors.New("has no row")
)

func (s session) errNoRow(name string) error {
	s.seen.Delete(name)
	return fault.Sequence(fault.ErrNotFound, name, "%w in %s; check the name, or create it with Setup or Define", errNoRow, s.name)
}

// IsMissing reports whether err would be cured by creating a row, or the table and a row.
func (t *Table) IsMissing(err error) bool {
	noTable := errors.Is(err, fault.ErrNotFound) && t.dialect.Classify(err) == dialect.MissingTable
	return noTable || errors.Is(err, errNoRow)
}

// explain turns a driver's error into one that names the sequence and the remedy.
func (t *Table) explain(ctx context.Context, name string, err error) error {
	if err == nil || fault.IsRefusal(err) {
		return err
	}
	if t.life.Err() != nil {
		return fault.Closed(name)
	}
	if name == "" {
		return t.advise(ctx, "table "+t.name, err)
	}
	return fault.AboutRow(name, t.advise(ctx, fmt.Sprintf("sequence %q", name), err))
}

func (t *Table) advise(ctx context.Context, subject string, err error) error {
	refusal := func(kind error, advice string) error { return fmt.Errorf("%w: %s: %w; %s", kind, subject, err, advice) }
	class := t.dialect.Classify(err)
	advice := "check the database and try again"
	switch {
	case class == dialect.MissingTable:
		return refusal(fault.ErrNotFound, "create the table with Setup or AutoMigrate, or name it with WithTable")
	case class == dialect.Unrouted:
		return refusal(fault.ErrNotFound, `keep the table in an unsharded keyspace, and name it with WithTable("keyspace.t_sequence")`)
	case class == dialect.MissingColumn:
		return refusal(fault.ErrInvalidSequence, "name the table's columns with WithColumns, and use NoColumn for a missing code or min")
	case class == dialect.Denied && errors.Is(err, errCreating):
		advice = "call CreateTable once as a user who may create tables, and grant this one SELECT, INSERT and UPDATE on " + t.name
	case class == dialect.Denied:
		advice = "grant the database user SELECT, INSERT and UPDATE on the whole of " + t.name + ", and SELECT on the tables that it numbers"
	case class == dialect.NewerTable:
		advice = "the table is newer than this transaction, so call Setup at start-up, outside it; " + RunAgain
	case class == dialect.OtherEngine:
		advice = "pass NewAllocator WithPostgres for a PostgreSQL pool, and only for one"
	case class == dialect.MixedSessions:
		advice = "behind PgBouncer, set its max_prepared_statements, or add default_query_exec_mode=simple_protocol to each DSN"
	case class == dialect.LoginRefused && t.config.OwnPool && t.tx == nil:
		advice = "the claim pool logs in anew every few seconds with GORM's DSN, " +
			"so keep its password valid until the process ends, or give WithClaimPool a pool that gets the current one"
	case errors.Is(err, dialect.ErrNoAutocommit):
		advice = "give WithClaimPool a pool with autocommit=1 and completion_type=0"
	case errors.Is(err, errPoolBusy) && !t.caches:
		advice = "on this database, call this outside transactions"
	case errors.Is(err, errPoolBusy) && !t.config.OwnPool:
		advice = "give claims a pool of their own with WithClaimPool"
	case errors.Is(ctx.Err(), context.DeadlineExceeded) || errors.Is(err, context.DeadlineExceeded):
		advice = "look for an unreachable server or a transaction that locks the row, or raise WithTimeout"
		if t.caches && t.tx == nil {
			advice += "; " + counter.WaitAdvice
		}
		if !errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
		}
	case t.tx != nil:
		advice = RunAgain
	}
	return fmt.Errorf("seqplugin: %s: %w; %s", subject, err, advice)
}
