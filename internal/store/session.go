package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/seqplugin/seqplugin/internal/fault"
)

const (
	poolSize      = 8
	poolIdleTime  = 30 * time.Second
	maxReconnects = 2 // each lost reply may cost a block
)

// OpenPool opens the separate session's own pool from the app's DSN.
func OpenPool(driverName, dsn string) (*sql.DB, error) {
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	// One round trip a statement. The driver's escaping is safe in UTF-8.
	config.InterpolateParams = true
	config.ClientFoundRows = false // a value that a lax server clamped must count as unchanged
	if err := config.Apply(mysql.Charset("utf8mb4", "")); err != nil {
		return nil, err
	}
	// A short lock wait frees the connection for other sequences between retries.
	params := map[string]string{"autocommit": "1", "innodb_lock_wait_timeout": "1"}
	maps.DeleteFunc(config.Params, func(name, _ string) bool {
		name = strings.ToLower(name)
		return params[name[strings.LastIndexAny(name, "@. ")+1:]] != "" // also @@session.autocommit
	})
	maps.Copy(params, config.Params)
	config.Params = params

	pool, err := sql.Open(driverName, config.FormatDSN())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(poolSize)
	pool.SetMaxIdleConns(poolSize)
	pool.SetConnMaxIdleTime(poolIdleTime)
	return pool, nil
}

// sessionConn is a connection of the separate session.
type sessionConn struct{ *sql.Conn }

// onSession runs do on a connection of the separate session, and runs it again
// after a lock conflict or a lost connection while the time-out allows. name is
// the sequence concerned, if any.
func (t *Table) onSession(ctx context.Context, name string, do func(context.Context, Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, t.config.Timeout)
	defer cancel()
	for attempt, reconnects := 1, 0; ; attempt++ {
		err := t.onConn(ctx, do)
		if isLostConnection(err) && reconnects < maxReconnects {
			reconnects++
		} else if !isLockConflict(err) {
			return t.explain(ctx, name, err)
		}
		if pause(ctx, attempt) != nil {
			return t.explain(ctx, name, err)
		}
	}
}

func (t *Table) onConn(ctx context.Context, do func(context.Context, Conn) error) error {
	conn, err := t.config.Pool.Conn(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		if stats := t.config.Pool.Stats(); stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections {
			return fmt.Errorf("%w, as all %d were in use: %w", errPoolBusy, stats.MaxOpenConnections, err)
		}
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	err = do(ctx, sessionConn{conn})
	if err != nil && !t.config.SQLite && !fault.IsRefusal(err) && !isLockConflict(err) && !isMissingTable(err) {
		sessionConn{conn}.discard() // it may lead to a demoted primary
	}
	return err
}

func (c sessionConn) discard() { _ = c.Raw(func(any) error { return driver.ErrBadConn }) }

// transact runs do in a transaction. A sql.Tx would wait for its commit past
// the end of ctx, and could chain another transaction to it.
func (t *Table) transact(ctx context.Context, conn sessionConn, do func() error) error {
	end, unchained := ctx, " AND NO CHAIN"
	if t.config.SQLite {
		end, unchained = context.WithoutCancel(ctx), ""
	}
	_, err := conn.ExecContext(ctx, "BEGIN")
	if err == nil {
		err = do()
	}
	if err == nil {
		_, err = conn.ExecContext(end, "COMMIT"+unchained)
	}
	if err != nil {
		if _, err := conn.ExecContext(end, "ROLLBACK"+unchained); err != nil && !t.config.SQLite {
			conn.discard()
		}
	}
	return err
}

// autocommits is false on a connection that is left in a transaction, as it is
// after each commit under CHAIN.
const autocommits = "@@autocommit = 1 AND @@completion_type <> 'CHAIN'"

// mayLackAutocommit reports whether conn should commit each statement, but is
// not known to. A claim that rolled back later would be issued again.
func (t *Table) mayLackAutocommit(conn Conn) bool {
	_, separate := conn.(sessionConn)
	return separate && !t.config.OwnPool && !t.config.SQLite
}

func (t *Table) requireAutocommit(ctx context.Context, conn Conn) error {
	if !t.mayLackAutocommit(conn) {
		return nil
	}
	var on bool
	if err := scanOne(ctx, conn, &on, "SELECT "+autocommits); err != nil || on {
		return err
	}
	return errNoAutocommit
}

func scanOne[T any](ctx context.Context, conn Conn, dest *T, query string) error {
	rows, err := conn.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	if !rows.Next() {
		return errors.Join(sql.ErrNoRows, rows.Err())
	}
	return rows.Scan(dest)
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
