package dialect

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
)

// Conn runs statements: a connection of the claim pool, or the app's transaction.
type Conn interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Each runs a query and calls scan for each line of its result. What was
// scanned counts only if Each returns nil: lines may arrive before a commit fails.
func Each(ctx context.Context, conn Conn, query string, args []any, scan func(*sql.Rows) error) error {
	rows, err := conn.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return cmp.Or(rows.Err(), rows.Close())
}

// One runs a query of at most one line, and reports whether there was one.
func One(ctx context.Context, conn Conn, query string, args []any, dest ...any) (found bool, err error) {
	err = Each(ctx, conn, query, args, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(dest...)
	})
	return found && err == nil, err
}

// Transact runs do in a transaction on conn, which must be one connection. A
// sql.Tx would wait for its commit past the end of ctx.
func Transact(ctx context.Context, conn Conn, traits Traits, do func() error) error {
	appsOwn := !traits.Caches // such an engine has no claim pool of its own
	end := ctx
	if appsOwn { // the app's connection must not be left in a transaction
		end = context.WithoutCancel(ctx)
	}
	_, err := conn.ExecContext(ctx, traits.Begin)
	if err == nil {
		err = do()
	}
	if err == nil {
		_, err = conn.ExecContext(end, traits.Commit)
	}
	if err == nil {
		return nil
	}
	_, rollbackErr := conn.ExecContext(end, traits.Rollback)
	if rollbackErr != nil && !appsOwn {
		Discard(conn)
	}
	return err
}

// Discard keeps a connection from going back to its pool.
func Discard(conn Conn) {
	if pooled, ok := conn.(interface{ Raw(func(any) error) error }); ok {
		_ = pooled.Raw(func(any) error { return driver.ErrBadConn })
	}
}

func rowsChanged(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
