package dialect

import (
	"context"
	"database/sql"
)

// keyForcer is an engine whose locks follow the index that it happens to choose.
type keyForcer interface {
	usingKey(key Key) string
}

// UsingKey returns what follows a table's name to keep a statement, and so its locks, on a key.
func UsingKey(d Dialect, key Key) string {
	if engine, ok := d.(keyForcer); ok {
		return engine.usingKey(key)
	}
	return ""
}

// clamper is an engine that may store a value that is too large as the largest that fits.
type clamper interface {
	capacity(result *sql.Rows) (most int64, known bool)
}

// Capacity returns the most that a result's first column holds, where that must be checked at each read.
func Capacity(d Dialect, result *sql.Rows) (most int64, known bool) {
	if engine, ok := d.(clamper); ok {
		return engine.capacity(result)
	}
	return 0, false
}

// Locator is an engine on which two connections of one plugin may reach different databases.
type Locator interface {
	// Location returns what tells the connection's database, or only its server, from others.
	Location(ctx context.Context, conn Conn, serverSuffices bool) (string, error)
}

// autocommitChecker is an engine on which a pool can be set not to commit.
type autocommitChecker interface {
	requireAutocommit(ctx context.Context, conn Conn) error
}

// RequireAutocommit returns ErrNoAutocommit if a write on the claim pool could roll back later.
func RequireAutocommit(ctx context.Context, d Dialect, conn Conn) error {
	if engine, ok := d.(autocommitChecker); ok {
		return engine.requireAutocommit(ctx, conn)
	}
	return nil
}

// clustered is an engine with several primaries, of which one may lag.
type clustered interface {
	readCaughtUp(ctx context.Context, conn Conn, read func() error) error
}

// RereadIfLagging calls read once the server has applied its cluster's commits. It does
// not call it on a server that cannot lag.
func RereadIfLagging(ctx context.Context, d Dialect, conn Conn, read func() error) error {
	if engine, ok := d.(clustered); ok {
		return engine.readCaughtUp(ctx, conn, read)
	}
	return nil
}

// sharded is an engine on which one transaction can span servers.
type sharded interface {
	commitTogether(ctx context.Context, tx Conn, sequences, records string) error
}

// CommitTogether returns ErrCommitsApart if a transaction could commit its writes to
// one table and not to the other. An empty records stands for any table.
func CommitTogether(ctx context.Context, d Dialect, tx Conn, sequences, records string) error {
	if engine, ok := d.(sharded); ok {
		return engine.commitTogether(ctx, tx, sequences, records)
	}
	return nil
}

// snapshotWriter is an engine that must be told to write a row that is newer than the snapshot.
type snapshotWriter interface {
	writeLocked(statement string) string
}

// WriteLocked returns a statement that changes rows which were read with an Exclusive lock.
func WriteLocked(d Dialect, statement string) string {
	if engine, ok := d.(snapshotWriter); ok {
		return engine.writeLocked(statement)
	}
	return statement
}
