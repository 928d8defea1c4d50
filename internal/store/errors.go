package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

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
