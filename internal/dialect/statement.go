package dialect

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"strconv"
	"time"
)

// Lock says how a Read treats other transactions.
type Lock int

// The locks.
const (
	NoLock    Lock = iota
	Latest         // see what a write would see, even if it is newer than the snapshot
	Exclusive      // also keep other writers out
)

// Read is one or more SELECTs of the same columns, which lock in their order.
type Read struct {
	Selects []string
	Limit   int // 0 for none
	Lock    Lock
	Wait    time.Duration // if set, the server ends its wait for a lock after this
}

func (r Read) limitClause() string {
	if r.Limit == 0 {
		return ""
	}
	return " LIMIT " + strconv.Itoa(r.Limit)
}

// Update sets a column of those rows that pass its guard.
type Update struct {
	Table, Column, NewValue string
	Row, Guard              string // conditions: the first finds the rows
	Args                    []any
	LockOrder               string        // if there may be several rows, the column of Table's key, in whose order they are locked
	Wait                    time.Duration // for a lock; MySQL rounds it up to a second on the library's own pool
	InTx                    bool          // it changes one row, as a part of the app's transaction
}

func (u Update) statement(newValue string) string {
	return "UPDATE " + u.Table + " SET " + u.Column + " = " + newValue + " WHERE " + u.Row + " AND " + u.Guard
}

// Columns names the sequence table's columns. Code and Min are empty if the table has no such column.
type Columns struct{ Name, Code, Value, Min, Max, Step string }

// Quoted returns the columns as statements name them.
func (c Columns) Quoted(d Dialect) Columns {
	for _, name := range []*string{&c.Name, &c.Code, &c.Value, &c.Min, &c.Max, &c.Step} {
		if *name != "" {
			*name = d.Quote(*name)
		}
	}
	return c
}

// Constant writes an int64 or a string into a statement, which saves binding it.
func Constant(d Dialect, value any) string {
	if text, ok := value.(string); ok {
		return d.Literal(text)
	}
	return strconv.FormatInt(value.(int64), 10)
}

func createTable(table, columns string) string {
	return "CREATE TABLE IF NOT EXISTS " + table + " (" + columns + ")"
}

// AtOnceClaimer is an engine that can lock and raise rows with one statement of the
// app's transaction, and still bound its wait.
type AtOnceClaimer interface {
	// ClaimAtOnce returns the table's statement for Claims.
	ClaimAtOnce(t SequenceTable) ClaimStatement
}

// SequenceTable is what a ClaimStatement is built from.
type SequenceTable struct {
	Name      string
	Columns   Columns
	Capacity  int64 // of the value column
	MinSteps  int64 // a new row's step is cut so that its range has this many
	Returning string
}

// ClaimStatement returns one statement that creates, locks in order and raises
// each row that can give its numbers.
type ClaimStatement func(Claims) (query string, args []any)

// Claims asks for Counts[i] numbers from the row Names[i]. A missing one takes
// its settings from Bases[i].
type Claims struct {
	Names, Bases []string
	Counts       []int64
	Wait         time.Duration // as in Read
}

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
	appsOwn := !traits.Caches // Such an engine has no claim pool, so conn belongs to the app.
	end := ctx
	if appsOwn { // The app's connection must not be left in a transaction.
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

// Exec runs a statement, and returns how many rows it changed.
func Exec(ctx context.Context, conn Conn, statement string, args ...any) (int64, error) {
	result, err := conn.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
