package dialect

import (
	"context"
	"database/sql"
)

// Named returns a new dialect for one sequence table, by the name of GORM's
// dialector, or nil if there is none.
func Named(name string) Dialect {
	switch name {
	case "mysql":
		return MySQL()
	case "postgres":
		return Postgres()
	case "sqlite":
		return sqlite{}
	}
	return nil
}

// Dialect is an engine. It is safe for concurrent use. Tables and columns are
// passed to it already quoted.
type Dialect interface {
	// Traits returns the plain facts about the engine.
	Traits() Traits
	// Classify returns the kind of an error, which is Other for nil.
	Classify(err error) Class
	// Violates reports whether err, a Duplicate, names that key.
	Violates(err error, key Key) bool

	// Quote quotes an identifier.
	Quote(name string) string
	// Literal returns text as a constant, in a form that cannot be read as SQL.
	Literal(text string) string
	// Bind returns the SQL for an int64 or a string, and may append it to args.
	Bind(args *[]any, value any) string
	// Exact returns a text column as UTF-8 that compares byte by byte.
	Exact(column string) string
	// Select returns the statement for a read.
	Select(read Read) string

	// Describe asks the server about a table, and returns nil if it lists none.
	Describe(ctx context.Context, conn Conn, table string) (*Table, error)
	// Issued asks how far the server itself has numbered a table's column, which is not quoted.
	Issued(ctx context.Context, conn Conn, table, column string) (Issued, error)
	// CreateTable creates a table unless it exists, safely beside other processes.
	CreateTable(ctx context.Context, conn Conn, table, columns string) error

	// OpenPool returns the claim pool, and whether the caller must close it.
	OpenPool(app Source) (pool *sql.DB, own bool, err error)
	// Update commits u durably, on the claim pool. It returns the new value of
	// a single row, as far as the server reported it, and how many rows it changed.
	Update(ctx context.Context, conn Conn, u Update) (value, changed int64, err error)

	// Savepoint sets a savepoint, or reports that conn is in no transaction.
	Savepoint(ctx context.Context, conn Conn, name string) (inTransaction bool, err error)
}

// Source is how the app opened its database.
type Source struct {
	DriverName, DSN string                  // empty if the app brought its own connections
	Pool            *sql.DB                 // nil behind a wrapper
	Reopen          func() (*sql.DB, error) // opens a second pool in the same way
}
