package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
)

// Prepare makes sure, on the separate session, that the rows exist. Call it
// before ClaimIn locks the first of them.
func (t *Table) Prepare(ctx context.Context, id ID) error {
	if t.config.SQLite {
		return nil // there is no separate session
	}
	return t.onSession(ctx, id.Name, func(ctx context.Context, conn Conn) error {
		_, err := t.readOrDerive(ctx, conn, id)
		return err
	})
}

// ClaimIn claims req.Need numbers, or fewer before a wrap, on the caller's
// transaction. It is never retried: after a deadlock that transaction is gone,
// and another statement would commit by itself.
func (t *Table) ClaimIn(ctx context.Context, tx Conn, id ID, req Request) (Block, error) {
	ctx, cancel := context.WithTimeout(ctx, t.config.Timeout)
	defer cancel()
	block, err := t.claimLocked(ctx, tx, id, req)
	return block, t.explain(ctx, id.Name, err)
}

func (t *Table) claimLocked(ctx context.Context, conn Conn, id ID, req Request) (Block, error) {
	c := Cursor{ID: id} // no high-water mark, since a rollback moves the row back
	for {
		var err error
		if c.row, err = t.lock(ctx, conn, id); err != nil {
			return Block{}, err
		}
		m, err := planMove(c.row, rule{Request: req, exact: true})
		if err != nil {
			return Block{}, err
		}
		last, err := t.apply(ctx, conn, &c, m, true)
		switch {
		case err != nil:
			return Block{}, err
		case last > 0:
			return c.won(last, m.n), nil
		case m.n > 0 && !t.config.SQLite: // SQLite also claims outside transactions
			return Block{}, errors.New("its locked row changed, so the transaction has ended")
		}
	}
}

// lock reads the row's latest value and keeps other writers out.
func (t *Table) lock(ctx context.Context, conn Conn, id ID) (storedRow, error) {
	if !t.config.SQLite {
		return t.read(ctx, conn, id.Name, " FOR UPDATE")
	}
	if err := t.LockSQLite(ctx, conn); err != nil {
		return storedRow{}, err
	}
	return t.readOrDerive(ctx, conn, id)
}

// LockSQLite takes the database's write lock, if it is SQLite. That lets a
// transaction wait for the lock only if it has not read yet.
func (t *Table) LockSQLite(ctx context.Context, conn Conn) error {
	if !t.config.SQLite {
		return nil
	}
	_, err := conn.ExecContext(ctx, "DELETE FROM "+t.quoted.Table+" WHERE 0")
	return err
}

// SameDatabase reports whether tx sees the table that the separate session sees.
func (t *Table) SameDatabase(ctx context.Context, tx Conn, name string) (same bool, err error) {
	query := "SELECT CONCAT_WS('/', @@hostname, @@port, @@server_id, @@datadir, DATABASE())"
	if strings.Contains(t.config.Names.Table, ".") {
		query = strings.Replace(query, ", DATABASE()", "", 1)
	}
	var ours, theirs string
	if err := scanOne(ctx, tx, &theirs, query); err != nil {
		return false, t.explain(ctx, name, err)
	}
	err = t.onSession(ctx, name, func(ctx context.Context, conn Conn) error {
		return scanOne(ctx, conn, &ours, query)
	})
	return ours == theirs, err
}

// Savepoint is a point in a transaction that it can return to.
type Savepoint struct {
	tx   Conn
	name string
}

// NewSavepoint sets a savepoint in tx.
func NewSavepoint(ctx context.Context, tx Conn) (*Savepoint, error) {
	s := &Savepoint{tx: tx, name: fmt.Sprintf("seqplugin_%x", rand.Uint64())}
	if _, err := tx.ExecContext(ctx, "SAVEPOINT "+s.name); err != nil {
		return nil, err
	}
	return s, nil
}

// RollBack undoes what the transaction did since the savepoint, even if ctx
// has been cancelled.
func (t *Table) RollBack(ctx context.Context, s *Savepoint) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.config.Timeout)
	defer cancel()
	// This fails only if the whole transaction is lost, which undoes the same.
	_, _ = s.tx.ExecContext(ctx, "ROLLBACK TO SAVEPOINT "+s.name)
}
