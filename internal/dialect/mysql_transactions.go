package dialect

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"
)

var mysqlLocks = map[Lock]string{Latest: " LOCK IN SHARE MODE", Exclusive: " FOR UPDATE"}

// Select always has a LIMIT, which overrides sql_select_limit.
func (m *mysql) Select(read Read) string {
	read.Limit = cmp.Or(read.Limit, math.MaxInt32)
	lock := mysqlLocks[read.Lock]
	query := read.Selects[0] + read.limitClause() + lock
	if len(read.Selects) > 1 {
		query = "(" + strings.Join(read.Selects, lock+") UNION ALL (") + lock + ")" + read.limitClause()
	}
	var settings []string
	if read.Wait > 0 {
		// A time limit ends only the statement, where a lock wait's may end the transaction.
		wait := max(read.Wait, time.Millisecond)
		query = strings.Replace(query, "SELECT", fmt.Sprintf("SELECT /*+ MAX_EXECUTION_TIME(%d) */", wait.Milliseconds()), 1)
		settings = append(settings, fmt.Sprintf("max_statement_time=%.3f", wait.Seconds()))
	}
	return m.withSettings(query, read.Lock != NoLock, settings...)
}

func (m *mysql) writeLocked(statement string) string { return m.withSettings(statement, true) }

// withSettings applies settings to one statement on MariaDB. Others see a comment.
func (m *mysql) withSettings(statement string, pastSnapshot bool, settings ...string) string {
	if pastSnapshot && m.snapshotIsolation.Load() {
		settings = append(settings, "innodb_snapshot_isolation=OFF")
	}
	if len(settings) == 0 {
		return statement
	}
	return "/*M! SET STATEMENT " + strings.Join(settings, ", ") + " FOR */ " + statement
}

// Savepoint also returns to it, because outside a transaction only that fails.
func (*mysql) Savepoint(ctx context.Context, conn Conn, name string) (bool, error) {
	_, err := conn.ExecContext(ctx, "SAVEPOINT "+name)
	if err == nil {
		_, err = conn.ExecContext(ctx, "ROLLBACK TO SAVEPOINT "+name)
	}
	if mysqlCode(err) == mysqlNoSavepoint {
		return false, nil
	}
	return true, err
}
