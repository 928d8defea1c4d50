package store

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// Savepoint is a point in the app's transaction that it can return to.
type Savepoint struct {
	runner Runner
	name   string
}

// Savepoint sets a savepoint in tx. It returns nil if tx is no live transaction.
func (r Runner) Savepoint(ctx context.Context, tx dialect.Conn) (*Savepoint, error) {
	s := &Savepoint{runner: r.On(tx), name: fmt.Sprintf("seqplugin_%x", rand.Uint64())}
	alive, err := r.dialect.Savepoint(ctx, tx, s.name)
	if err != nil || !alive {
		return nil, err
	}
	return s, nil
}

// RollBack undoes what the transaction did since the savepoint.
func (s *Savepoint) RollBack(ctx context.Context) error { return s.exec(ctx, "ROLLBACK TO SAVEPOINT ") }

// Release drops the savepoint. A server slows down with each one that it keeps.
func (s *Savepoint) Release(ctx context.Context) error { return s.exec(ctx, "RELEASE SAVEPOINT ") }

// exec runs even if ctx has been cancelled, since the transaction may go on.
func (s *Savepoint) exec(ctx context.Context, verb string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.runner.config.Timeout)
	defer cancel()
	return s.runner.Connect(ctx, "", func(ctx context.Context, tx dialect.Conn) error {
		_, err := tx.ExecContext(ctx, verb+s.name)
		return err
	})
}
