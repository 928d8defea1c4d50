package dialect

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
)

const (
	// A short lock wait frees the connection for other sequences between retries. The server
	// also ends a transaction whose client falls silent, and so frees the rows of a dead host.
	briefWaits = "set_config('lock_timeout', '1s', true), set_config('idle_in_transaction_session_timeout', '15s', true)"
	// A crash would undo a claim that did not wait for the disk, and a failover one that did not wait for the standby.
	durably = "CASE WHEN current_setting('synchronous_commit') IN ('off', 'local') THEN set_config('synchronous_commit', 'on', true) END"
)

// OpenPool never shares the app's pool, which may be bounded without saying so.
func (*postgres) OpenPool(app Source) (*sql.DB, bool, error) {
	if app.Reopen == nil {
		return nil, false, errors.New("GORM was given a connection, whose pool may be bounded, so claims could wait for ever")
	}
	pool, err := app.Reopen()
	return pool, true, err
}

func (p *postgres) Update(ctx context.Context, conn Conn, u Update) (value, changed int64, err error) {
	boundsWait := " AND set_config('lock_timeout', '" + milliseconds(u.Wait) + "', true) IS NOT NULL"
	if u.LockOrder != "" { // An UPDATE alone locks rows as they lie on disk, so two of them could deadlock.
		ordered := "SELECT " + u.LockOrder + " FROM " + u.Table + " WHERE " + u.Row + boundsWait + " ORDER BY " + p.Exact(u.LockOrder)
		u.Row = u.LockOrder + " = ANY (ARRAY(" + ordered + " FOR NO KEY UPDATE))"
	}
	query := u.statement(u.NewValue) + boundsWait + " RETURNING " + u.Column + "::bigint, " + durably
	run := func() error {
		return Each(ctx, conn, query, u.Args, func(rows *sql.Rows) error {
			changed++
			return rows.Scan(&value, new(sql.NullString))
		})
	}
	if p.strict.Load() {
		err = Transact(ctx, conn, p.Traits(), run)
	} else {
		err = run()
	}
	if sqlState(err) == pgSerializationFailure {
		p.strict.Store(true)
	}
	// A commit whose wait for a standby was cancelled reports success.
	return value, changed, cmp.Or(err, ctx.Err())
}
