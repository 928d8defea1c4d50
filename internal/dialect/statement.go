package dialect

import (
	"fmt"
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
}

func (u Update) statement(newValue string) string {
	return "UPDATE " + u.Table + " SET " + u.Column + " = " + newValue + " WHERE " + u.Row + " AND " + u.Guard
}

// Columns names the sequence table's columns. Code and Min are empty if it has none.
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
	return fmt.Sprintf("%d", value)
}

func createTable(table, columns string) string {
	return "CREATE TABLE IF NOT EXISTS " + table + " (" + columns + ")"
}
