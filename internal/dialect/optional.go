package dialect

import (
	"context"
	"database/sql"
)

// These forward to the methods of the same names, until their callers use those.

type Locator interface {
	Dialect
	hasServer()
}
type PathSearcher interface {
	Dialect
	AtOnceClaimer
}

func (*mysql) hasServer()    {}
func (*postgres) hasServer() {}

func UsingKey(d Dialect, key Key) string                 { return d.UsingKey(key) }
func Capacity(d Dialect, result *sql.Rows) (int64, bool) { return d.Capacity(result) }
func RequireAutocommit(ctx context.Context, d Dialect, conn Conn) error {
	return d.RequireAutocommit(ctx, conn)
}
func RereadIfLagging(ctx context.Context, d Dialect, conn Conn, read func() error) error {
	return d.RereadIfLagging(ctx, conn, read)
}
func CommitTogether(ctx context.Context, d Dialect, tx Conn, a, b string) error {
	return d.CommitTogether(ctx, tx, a, b)
}
func WriteLocked(d Dialect, statement string) string { return d.WriteLocked(statement) }
