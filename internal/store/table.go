// Package store holds all of the library's SQL. Table speaks to the sequence
// table and Model to the tables of the app.
package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
)

// The defaults of the standard table.
const (
	DefaultCode = "00000"
	DefaultMax  = 99999999
	DefaultStep = 1000
)

// Names are the sequence table's identifiers. Code and Min are empty if it
// has no such column.
type Names struct {
	Table, Name, Code, Value, Min, Max, Step string
}

// Conn runs statements: a connection of the separate session, or the caller's transaction.
type Conn interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Config describes a sequence table and how to reach it.
type Config struct {
	Names       Names
	Pool        *sql.DB
	OwnPool     bool // Pool comes from OpenPool
	SQLite      bool
	JavaInterop bool
	Timeout     time.Duration
}

// Table is a sequence table. It is safe for concurrent use.
type Table struct {
	config Config
	quoted Names
	// noInsertID is set for good once the server has failed to report a claim's new value.
	noInsertID atomic.Bool
}

// NewTable returns the table that config describes. It sends nothing to the server.
func NewTable(config Config) *Table {
	n := config.Names
	table := quote(n.Table)
	if database, name, ok := strings.Cut(n.Table, "."); ok {
		table = quote(database) + "." + quote(name)
	}
	return &Table{config: config, quoted: Names{
		Table: table, Name: quote(n.Name), Code: quote(n.Code), Value: quote(n.Value),
		Min: quote(n.Min), Max: quote(n.Max), Step: quote(n.Step),
	}}
}

// SQLite reports whether the table is in a SQLite database.
func (t *Table) SQLite() bool { return t.config.SQLite }

// Close closes the pool if the library opened it.
func (t *Table) Close() error {
	if !t.config.OwnPool {
		return nil
	}
	return t.config.Pool.Close()
}

// Create creates the table if it is missing. It looks first, because even
// CREATE TABLE IF NOT EXISTS needs DDL rights.
func (t *Table) Create(ctx context.Context) error {
	return t.onSession(ctx, "", func(ctx context.Context, conn Conn) error {
		if _, _, err := t.query(ctx, conn, "LIMIT 0"); !isMissingTable(err) {
			return err
		}
		q := t.quoted
		columns := []string{q.Name + " varchar(100) NOT NULL PRIMARY KEY"}
		if q.Code != "" {
			columns = append(columns, q.Code+" varchar(5) NOT NULL DEFAULT '"+DefaultCode+"'")
		}
		columns = append(columns, q.Value+" bigint NOT NULL DEFAULT 0")
		if q.Min != "" {
			columns = append(columns, q.Min+" bigint NOT NULL DEFAULT 0")
		}
		columns = append(columns,
			fmt.Sprintf("%s bigint NOT NULL DEFAULT %d", q.Max, DefaultMax),
			fmt.Sprintf("%s int NOT NULL DEFAULT %d", q.Step, DefaultStep))
		_, err := conn.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+q.Table+" ("+strings.Join(columns, ", ")+")")
		return err
	})
}

// quote quotes an identifier for MySQL and SQLite alike. No name stays empty.
func quote(name string) string {
	if name == "" {
		return ""
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
