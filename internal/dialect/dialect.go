// Package dialect holds all that differs between database engines, one file for
// each. No other package asks which engine it is on.
package dialect

import (
	"context"
	"database/sql"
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
	Traits() Traits
	Classify(err error) Class
	// Violates reports whether err, a Duplicate, names that key.
	Violates(err error, key Key) bool

	syntax
	catalog
	claims
	transactions
}

type syntax interface {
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
}

type catalog interface {
	// Describe asks the server about a table, and returns nil if it lists none.
	Describe(ctx context.Context, conn Conn, table string) (*Table, error)
	// Capacity returns the most that a result's first column holds, where that must be checked at each read.
	Capacity(result *sql.Rows) (most int64, known bool)
	// CreateTable creates a table unless it exists, safely beside other processes.
	CreateTable(ctx context.Context, conn Conn, table, columns string) error
	// Location returns what tells the connection's database, or only its server, from others.
	Location(ctx context.Context, conn Conn, serverSuffices bool) (string, error)
}

// claims run on the claim pool, where each statement commits by itself.
type claims interface {
	// OpenPool returns the pool for claims, and whether the caller must close it.
	OpenPool(app Source) (pool *sql.DB, own bool, err error)
	// RequireAutocommit returns ErrNoAutocommit if a write could roll back later.
	RequireAutocommit(ctx context.Context, conn Conn) error
	// Update commits u durably. It returns whether it changed exactly one row, and
	// the new value as far as the server reported it.
	Update(ctx context.Context, conn Conn, u Update) (value int64, changed bool, err error)
	// CaughtUp calls read once the server has applied its cluster's commits, if it can lag.
	CaughtUp(ctx context.Context, conn Conn, read func() error) error
}

// transactions run on the app's own transaction.
type transactions interface {
	// Savepoint sets a savepoint, or reports that conn is in no transaction.
	Savepoint(ctx context.Context, conn Conn, name string) (inTransaction bool, err error)
	// CommitTogether returns an error if a transaction could commit its writes to
	// one table and not to the other. An empty records stands for any table.
	CommitTogether(ctx context.Context, tx Conn, sequences, records string) error
	// ClaimAtOnce returns the table's statement for Claims. See Traits.ClaimsAtOnce.
	ClaimAtOnce(t SequenceTable) ClaimStatement
	// RaiseIn returns the Raise for rows that meet guard, whose values may go up to top.
	RaiseIn(table string, c Columns, guard string, top int64) Raise
	// Write returns a statement that changes rows which were read with an Exclusive lock.
	Write(statement string) string
}

// Traits are the plain facts about an engine.
type Traits struct {
	// Caches says that claims can run beside the app's transactions, so that
	// numbers may be held in memory. Otherwise all are taken on the app's connection.
	Caches bool
	// CreatesRowsAhead says that a row must be created on the claim pool before
	// a transaction locks it.
	CreatesRowsAhead bool
	// ClaimsAtOnce says that the engine has statements for ClaimAtOnce and RaiseIn.
	ClaimsAtOnce bool
	// Replays says that a driver may send an autocommitted statement again after a
	// lost reply, so that an insert fails on the record that it stored.
	Replays bool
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
	// UndoLocksGaps says that an insert that is rolled back keeps rivals out of the gaps that it leaves.
	UndoLocksGaps bool

	Proposed string // the proposed record's column ?
	Tuples   string // opens a list of tuples after IN
	// FailIf is a condition that raises a Tripped error if ? holds, and is otherwise true or NULL.
	FailIf string
}

// UsingKey returns what follows a table's name to keep a statement, and so its locks, on a key.
func UsingKey(d Dialect, key Key) string { return d.UsingKey(key) }

// Class is a kind of error from a server or a driver.
type Class int

// The classes.
const (
	Other          Class = iota
	MissingTable         // it does not exist
	Unrouted             // a router cannot tell where the table is
	UnknownColumns       // a router has yet to learn what * stands for
	MissingColumn        // it does not exist
	Duplicate            // a unique key was violated
	TooLarge             // a value does not fit its column
	Expired              // Read.Wait is over, and the transaction is unharmed
	Blocked              // a wait for a lock timed out
	Conflict             // the transaction lost against another one
	Lost                 // the connection ended, so the outcome is unknown
	Tripped              // see Traits.FailIf
	OtherEngine          // the server is of another engine than the dialect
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

// Update sets one row's value if the row is still as it was planned on.
type Update struct {
	Table, Column, NewValue string
	Row, Guard              string // conditions: the first finds the row
	Args                    []any
}

// Columns are the sequence table's quoted columns. Code and Min are empty if it has none.
type Columns struct{ Name, Code, Value, Min, Max, Step string }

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

// Raise adds count to the named row's value as a part of tx, and waits that long for its lock.
type Raise func(ctx context.Context, tx Conn, name string, count int64, wait time.Duration) (value int64, changed bool, err error)

// Claims asks for Counts[i] numbers from the row Names[i]. A missing one takes
// its settings from Bases[i].
type Claims struct {
	Names, Bases []string
	Counts       []int64
	Wait         time.Duration // as in Read
}

// Source is how the app opened its database.
type Source struct {
	DriverName, DSN string                  // empty if the app brought its own connections
	Pool            *sql.DB                 // nil behind a wrapper
	Reopen          func() (*sql.DB, error) // opens a second pool in the same way
}
