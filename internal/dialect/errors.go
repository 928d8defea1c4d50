package dialect

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
)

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

// The classes.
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

// brokeOff reports whether a connection ended, in the words of any driver.
func brokeOff(err error) bool {
	var network *net.OpError
	closed := errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) // the latter follows Discard
	cutShort := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
	return closed || cutShort || errors.As(err, &network)
}
