package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

// RunAgain is the advice after an error that may have ended the app's transaction.
const RunAgain = "roll back and run the whole transaction again"

// The advice after a wait for the claim pool that ran out of time.
const (
	ownPoolAdvice = "give claims a pool of their own with WithClaimPool"
	outsideAdvice = "on this database, call this outside transactions"
	poolerAdvice  = "behind a pooler such as PgBouncer, claims queue behind the transactions that wait for them, " +
		"so give WithClaimPool a pool with its own user, alias or direct port"
)

// ErrCreating marks an error of the statement that creates the sequence table.
var ErrCreating = errors.New("creating it")

var errPoolBusy = errors.New("timed out waiting for a connection")

// Explain turns a driver's error into one that names the sequence and the remedy.
func (r Runner) Explain(ctx context.Context, name string, err error) error {
	if err == nil || fault.IsRefusal(err) {
		return err
	}
	if r.life.Err() != nil {
		return fault.Closed(name)
	}
	if name == "" {
		return r.advise(ctx, "table "+r.name, err)
	}
	return fault.AboutRow(name, r.advise(ctx, fmt.Sprintf("sequence %q", name), err))
}

func (r Runner) advise(ctx context.Context, subject string, err error) error {
	refusal := func(kind error, advice string) error { return fmt.Errorf("%w: %s: %w; %s", kind, subject, err, advice) }
	class := r.dialect.Classify(err)
	advice := "check the database and try again"
	switch {
	case class == dialect.MissingTable:
		return refusal(fault.ErrNotFound, "create the table with Setup or AutoMigrate, or name it with WithTable")
	case class == dialect.Unrouted:
		return refusal(fault.ErrNotFound, `keep the table in an unsharded keyspace, and name it with WithTable("keyspace.t_sequence")`)
	case class == dialect.MissingColumn:
		return refusal(fault.ErrInvalidSequence, "name the table's columns with WithColumns, and use NoColumn for a missing code or min")
	case class == dialect.Denied && errors.Is(err, ErrCreating):
		advice = "call CreateTable once as a user who may create tables, and grant this one SELECT, INSERT and UPDATE on " + r.name
	case class == dialect.Denied:
		advice = "grant the database user SELECT, INSERT and UPDATE on the whole of " + r.name + ", and SELECT on the tables that it numbers"
	case class == dialect.NewerTable:
		advice = "the table is newer than this transaction, so call Setup at start-up, outside it; " + RunAgain
	case class == dialect.OtherEngine:
		advice = "pass NewAllocator WithPostgres for a PostgreSQL pool, and only for one"
	case class == dialect.MixedSessions:
		advice = "behind PgBouncer, set its max_prepared_statements, or add default_query_exec_mode=simple_protocol to each DSN"
	case class == dialect.LoginRefused && r.config.OwnPool && r.via == nil:
		advice = "the claim pool logs in anew every few seconds with GORM's DSN, " +
			"so keep its password valid until the process ends, or give WithClaimPool a pool that gets the current one"
	case errors.Is(err, dialect.ErrNoAutocommit):
		advice = "give WithClaimPool a pool with autocommit=1 and completion_type=0"
	case errors.Is(err, errPoolBusy) && !r.caches:
		advice = outsideAdvice
	case errors.Is(err, errPoolBusy) && !r.config.OwnPool:
		advice = ownPoolAdvice
	case errors.Is(ctx.Err(), context.DeadlineExceeded) || errors.Is(err, context.DeadlineExceeded):
		advice = "look for an unreachable server or a transaction that locks the row, or raise WithTimeout"
		if r.caches && r.via == nil {
			advice += "; " + poolerAdvice
		}
		if !errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
		}
	case r.via != nil:
		advice = RunAgain
	}
	return fmt.Errorf("seqplugin: %s: %w; %s", subject, err, advice)
}

// WaitAdvice is for a caller that gives up before its claim does, and so never sees the claim's own error.
func (r Runner) WaitAdvice() string {
	if !r.caches {
		return outsideAdvice
	}
	pool := r.config.Pool.Stats()
	if r.config.OwnPool || !isFull(pool) {
		return poolerAdvice
	}
	return fmt.Sprintf("the claim may be waiting for a connection, as all %d are in use, so %s; %s",
		pool.MaxOpenConnections, ownPoolAdvice, poolerAdvice)
}
