package dialect

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
)

// Errors that a caller can give advice on.
var (
	ErrNoAutocommit = errors.New("the pool has autocommit off or chains its transactions, so a claim could roll back")
	errWrappedPool  = errors.New("GORM's connection is no *sql.DB")
)

// standard answers for an engine that has nothing special to do.
type standard struct{}

func (standard) UsingKey(Key) string                                        { return "" }
func (standard) Capacity(*sql.Rows) (int64, bool)                           { return 0, false }
func (standard) RequireAutocommit(context.Context, Conn) error              { return nil }
func (standard) CaughtUp(context.Context, Conn, func() error) error         { return nil }
func (standard) CommitTogether(context.Context, Conn, string, string) error { return nil }
func (standard) ClaimAtOnce(SequenceTable) ClaimStatement                   { return nil }
func (standard) RaiseIn(string, Columns, string, int64) Raise               { return nil }
func (standard) Write(statement string) string                              { return statement }

func (u Update) statement(newValue string) string {
	return "UPDATE " + u.Table + " SET " + u.Column + " = " + newValue + " WHERE " + u.Row + " AND " + u.Guard
}

func (r Read) limitClause() string {
	if r.Limit == 0 {
		return ""
	}
	return " LIMIT " + strconv.Itoa(r.Limit)
}

func createTable(table, columns string) string {
	return "CREATE TABLE IF NOT EXISTS " + table + " (" + columns + ")"
}

// inline writes a value into the statement, which saves preparing it.
func inline(s syntax, value any) string {
	if text, ok := value.(string); ok {
		return s.Literal(text)
	}
	return fmt.Sprintf("%d", value)
}
