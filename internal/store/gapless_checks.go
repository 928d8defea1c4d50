package store

import (
	"context"
	"errors"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

// RequireRollback returns an error if a claim on the named row could outlive a rollback.
func (t *Table) RequireRollback(ctx context.Context, name string) error {
	known := t.described.Load()
	if known != nil && known.rollsBack { // each gapless call asks
		return nil
	}
	return t.run(ctx, name, func(_ context.Context, s session) error {
		if s.rollsBack {
			return nil
		}
		return fault.Sequence(fault.ErrInvalidSequence, name,
			"is gapless, but table %s cannot roll back; run ALTER TABLE %[1]s ENGINE=InnoDB", s.name)
	})
}

// CommitsWith returns an error if tx could commit a claim without its writes to
// the app's table, or to any table if that is empty.
func (t *Table) CommitsWith(ctx context.Context, tx dialect.Conn, name, records string) error {
	return t.InTx(tx).run(ctx, name, func(ctx context.Context, s session) error {
		err := dialect.CommitTogether(ctx, s.dialect, tx, s.table, records)
		if errors.Is(err, dialect.ErrCommitsApart) {
			return fault.Sequence(fault.ErrInvalidSequence, name, "cannot be gapless: %w", err)
		}
		return err
	})
}
