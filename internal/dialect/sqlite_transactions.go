package dialect

import (
	"context"
	"strings"
)

// Select takes no lock, since the one writer holds the whole database. See Traits.WriteLock.
func (sqlite) Select(read Read) string {
	return strings.Join(read.Selects, " UNION ALL ") + read.limitClause()
}

// Savepoint asks first, because outside a transaction SAVEPOINT would start one.
func (sqlite) Savepoint(ctx context.Context, conn Conn, name string) (bool, error) {
	if _, err := conn.ExecContext(ctx, "BEGIN; ROLLBACK"); err == nil {
		return false, nil
	}
	_, err := conn.ExecContext(ctx, "SAVEPOINT "+name)
	return true, err
}
