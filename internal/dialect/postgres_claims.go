package dialect

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
)

const (
	// A short lock wait frees the connection for other sequences between retries.
	briefWaits = "set_config('lock_timeout', '1s', true)"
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

func (p *postgres) Update(ctx context.Context, conn Conn, u Update) (value int64, changed bool, err error) {
	query := u.statement(u.NewValue) + " AND " + briefWaits + " IS NOT NULL RETURNING " + u.Column + "::bigint, " + durably
	var lines int
	run := func() error {
		return Each(ctx, conn, query, u.Args, func(rows *sql.Rows) error {
			lines++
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
	err = cmp.Or(err, ctx.Err())
	return value, err == nil && lines == 1, err
}
