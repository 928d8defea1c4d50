// Package dialect holds all that differs between database engines. No other
// package asks which engine it is on, or reads the text of a server's error.
//
// An engine is a [Dialect], whose [Traits] are its plain facts. Each engine embeds
// defaults, which has the methods that most engines have no use for.
//
// A claim is a statement that raises a row of the sequence table, and so reserves the numbers
// that it passes. Cached numbers are claimed on the claim pool: the library's own connections,
// where each statement commits by itself. Gapless numbers are claimed in the app's
// transaction, which must be left with the settings that it had.
//
// ENGINE.go has an engine's traits, syntax, errors and claims, and ENGINE_catalog.go its questions
// about tables and the server. The MySQL dialect also serves MariaDB and Vitess.
package dialect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strings"
	"time"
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
	// UsingKey returns what follows a table's name to keep a statement, and so its locks, on a key.
	UsingKey(key Key) string
	// WriteLocked adapts a statement that changes rows which were read with an Exclusive lock.
	WriteLocked(statement string) string
	// Capacity returns the most that a result's first column holds, on an engine that may clamp a larger value silently.
	Capacity(result *sql.Rows) (most int64, known bool)

	// Describe asks the server about a table, and returns nil if it lists none.
	Describe(ctx context.Context, conn Conn, table string) (*Table, error)
	// Issued asks how far the server itself has numbered a table's column, which is not quoted.
	Issued(ctx context.Context, conn Conn, table, column string) (Issued, error)
	// HidesRecords reports whether a table may hold records that no read on conn can see.
	HidesRecords(ctx context.Context, conn Conn, table string) (bool, error)
	// LockedParents returns the foreign keys for which an insert locks the record in another table that it refers to.
	// It returns none for a table with a trigger, which may write those records: two shared locks would then deadlock.
	LockedParents(ctx context.Context, conn Conn, table string) ([]ForeignKey, error)
	// Namesakes returns the other sequence tables that an app may find if it shares the table
	// named records, but has another search path. nameColumn is not quoted.
	Namesakes(ctx context.Context, conn Conn, sequences, nameColumn, records string) ([]Namesake, error)
	// Location returns what tells the connection's database, or only its server, from others.
	Location(ctx context.Context, conn Conn, serverSuffices bool) (string, error)
	// CreateTable creates a table unless it exists, safely beside other processes.
	CreateTable(ctx context.Context, conn Conn, table, columns string) error

	// OpenPool returns the claim pool, and whether the caller must close it.
	OpenPool(app Source) (pool *sql.DB, own bool, err error)
	// Update runs u, and on the claim pool commits it durably. It returns the new value
	// of a single row, as far as the server reported it, and how many rows it changed.
	Update(ctx context.Context, conn Conn, u Update) (value, changed int64, err error)
	// RequireAutocommit returns ErrNoAutocommit if a write on the claim pool could roll back later.
	RequireAutocommit(ctx context.Context, conn Conn) error
	// RereadIfLagging calls read once the server has applied its cluster's commits. It does
	// not call read on a server that cannot lag.
	RereadIfLagging(ctx context.Context, conn Conn, read func() error) error

	// Savepoint sets a savepoint, or reports that conn is in no transaction.
	Savepoint(ctx context.Context, conn Conn, name string) (inTransaction bool, err error)
	// CommitTogether returns ErrCommitsApart if a transaction could commit its writes to
	// one table and not to the other. If records is empty, it stands for any table.
	CommitTogether(ctx context.Context, tx Conn, sequences, records string) error
}

// defaults has the methods of a Dialect for an engine that needs nothing special in them.
type defaults struct{}

func (defaults) UsingKey(Key) string                                               { return "" }
func (defaults) WriteLocked(statement string) string                               { return statement }
func (defaults) Capacity(*sql.Rows) (int64, bool)                                  { return 0, false }
func (defaults) HidesRecords(context.Context, Conn, string) (bool, error)          { return false, nil }
func (defaults) LockedParents(context.Context, Conn, string) ([]ForeignKey, error) { return nil, nil }
func (defaults) Location(context.Context, Conn, bool) (string, error)              { return "", nil }
func (defaults) RequireAutocommit(context.Context, Conn) error                     { return nil }
func (defaults) RereadIfLagging(context.Context, Conn, func() error) error         { return nil }
func (defaults) CommitTogether(context.Context, Conn, string, string) error        { return nil }

func (defaults) Select(read Read) string {
	return strings.Join(read.Selects, " UNION ALL ") + read.limitClause()
}

func (defaults) Namesakes(context.Context, Conn, string, string, string) ([]Namesake, error) {
	return nil, nil
}

// Source is how the app opened its database.
type Source struct {
	DriverName, DSN string                  // empty if the app brought its own connections
	Pool            *sql.DB                 // nil behind a wrapper
	Reopen          func() (*sql.DB, error) // opens a second pool in the same way
}

// Errors that a caller can give advice on.
var (
	// ErrNoAutocommit is the refusal of RequireAutocommit.
	ErrNoAutocommit = errors.New("the pool has autocommit off or chains its transactions, so a claim could roll back")
	// ErrCommitsApart is the refusal of CommitTogether.
	ErrCommitsApart = errors.New("could commit apart")
)

var errWrappedPool = errors.New("GORM's connection is no *sql.DB")

// Class is a kind of error from a server or a driver.
type Class int

// The kinds of error that callers tell apart.
const (
	Other          Class = iota
	MissingTable         // it does not exist
	Unrouted             // a router cannot tell where the table is
	UnknownColumns       // a router has yet to learn what * stands for
	MissingColumn        // it does not exist
	Denied               // the user lacks a right
	NewerTable           // it was created or rebuilt after the transaction's snapshot
	Duplicate            // a unique key was violated
	TooLarge             // a value does not fit its column
	Expired              // Read.Wait is over, and the transaction is unharmed
	Blocked              // a wait for a lock timed out
	Conflict             // the transaction lost against another one
	Lost                 // the connection ended, so the outcome is unknown
	Tripped              // see UpsertTraits.FailIf
	OtherEngine          // the server is of another engine than the dialect
	LoginRefused         // the user or the password is not valid
	MixedSessions        // a prepared statement is missing or there already, as when a pooler swaps sessions
)

// IsLockTimeout reports whether the server gave up waiting for a lock.
func (c Class) IsLockTimeout() bool { return c == Blocked || c == Expired }

// brokeOff reports whether a connection ended, however the driver reports that.
func brokeOff(err error) bool {
	var network *net.OpError
	closed := errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) // ErrConnDone follows Discard
	cutShort := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
	return closed || cutShort || errors.As(err, &network)
}

// TickEpoch is 2026-01-01 00:00 UTC as a Unix time. Stored keys depend on it.
const TickEpoch = 1767225600

// Traits are the plain facts about an engine.
type Traits struct {
	// Caches says that claims can run beside the app's transactions, so that
	// numbers may be held in memory. Otherwise all are taken on the app's connection.
	Caches bool
	// CreatesRowsAhead says that a row must be created on the claim pool before a transaction locks it. If
	// a transaction created the row and rolled back, those that were waiting for the row would deadlock.
	CreatesRowsAhead bool
	// LocksAlongKey says that a read with IN, on a key from UsingKey, locks rows in that key's order.
	LocksAlongKey bool
	// Replays says that a driver may send an autocommitted statement again after a
	// lost reply, so that an insert fails on the record that it stored.
	Replays bool
	// HasIdentityColumns says that a column may refuse values from the client.
	HasIdentityColumns bool
	// SearchesSchemas says that a table is looked for in several schemas, so that two
	// apps can agree on one table and disagree on another.
	SearchesSchemas bool
	// FailureAborts says that a transaction runs no further statement after one has failed.
	FailureAborts bool
	// RespellsAnyText says that no text is sure to come back as it was sent, as from an ENUM or a BINARY.
	RespellsAnyText bool
	// LockTurn, if set, is the longest Read.Wait to ask for at once, since the
	// server does not notice when its client has left.
	LockTurn time.Duration

	Begin, Commit, Rollback string // of the library's own transactions
	// WriteLock is a statement on table %s that a transaction must run before it
	// reads, to be allowed to write later.
	WriteLock    string
	ReadsLatest  string // if set, selects whether each read of this transaction sees all that is committed
	TableOptions string // follows the columns in CREATE TABLE
	AsText       string // follows an integer column whose type may change under a prepared statement
	Tuples       string // opens a list of tuples after IN, whose values come from Bind
	// Tick is the server's clock at the start of a statement, in microseconds since TickEpoch.
	// It is empty on an engine that has no server.
	Tick string

	Upsert UpsertTraits
}

// UpsertTraits say how an engine's upserts behave, and how they are written.
type UpsertTraits struct {
	// HeedsTarget says that an upsert can hit only its conflict target, heeds its
	// WHERE, and can do nothing. Otherwise it assigns on a hit of any unique key.
	HeedsTarget bool
	// ReturnsInOrder says that RETURNING lists the records as an upsert proposed them.
	ReturnsInOrder bool
	// StaleReads says that a read with NoLock may miss a record that a write has just hit.
	StaleReads bool
	// PrefersConstants says that values cost less in a look-up's text than bound to it.
	PrefersConstants bool
	// SeeksByList says that many values of a key are asked for with IN. Otherwise they are joined
	// as VALUES, which needs an engine whose joins convert values as its inserts do.
	SeeksByList bool

	Proposed string // the SQL for a column of the record that is being inserted, with ? for the column
	Tuples   string // as in Traits, but for the app's values, which take their types from the columns
	// FailIf is a condition that raises a Tripped error if ? holds, and is otherwise true or NULL.
	FailIf string
}
