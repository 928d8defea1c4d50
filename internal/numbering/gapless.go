package numbering

import (
	"database/sql"
	"fmt"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// NextGapless takes one number from the named row, in the target's transaction and for no record.
func NextGapless(t appdb.Target, name string) (int64, error) {
	const label = "NextGapless"
	d := &alloc.Draw{ID: seqrow.IDOf(name), Count: 1}
	err := Atomically(t, nil, label, name, func() error {
		use := alloc.Use{Label: label, Sequence: d.Sequence(), Derived: d.Base != "", Gapless: true, NoWrap: true}
		if err := t.App.Allocator.Declare(use); err != nil {
			return err
		}
		return t.App.Allocator.TakeIn(t.Context(), t.Conn(), []*alloc.Draw{d})
	})
	if err != nil {
		return 0, err
	}
	n, _ := d.Next()
	return n, nil
}

// Atomically calls change, which writes the row in the target's transaction, and undoes
// that if it fails. The row must commit with the records of m, or with any if m is nil.
func Atomically(t appdb.Target, m *model.Model, label, row string, change func() error) error {
	c := Call{Target: t, Model: m, OwnsTransaction: func() bool { return false }}
	err := c.beginGapless(label, row)
	if err == nil {
		err = change()
	}
	if err != nil {
		c.Undo()
		return err
	}
	return c.Keep()
}

// beginGapless makes sure that a claim on the row stands or falls with the records.
func (c *Call) beginGapless(label, row string) error {
	t := c.Target
	if err := c.requireTransaction(label); err != nil {
		return err
	}
	if err := t.ReserveWrite(); err != nil {
		return err
	}
	sees, err := t.SeesSequences()
	if err != nil {
		return err
	}
	if !sees {
		return fmt.Errorf("seqplugin: %s: a gapless number cannot be taken on another shard or source than the sequence table's; "+
			"store the model there, point WithClaimPool at this database, or give it a plugin of its own; "+
			"behind a balancer, as for Galera, send all connections to one node", label)
	}
	if err := t.Sequences.InTx(t.Conn()).RequireRollback(t.Context(), row); err != nil {
		return err
	}
	if c.Model == nil {
		return t.Sequences.CommitsWith(t.Context(), t.Conn(), row, "")
	}
	return t.RequireCommitWith(row, label)
}

// requireTransaction sets a savepoint, which shows that the transaction is real and alive.
func (c *Call) requireTransaction(label string) error {
	t := c.Target
	if !t.InTransaction() {
		return fmt.Errorf("seqplugin: %s: %w: a gapless number needs a transaction; use db.Transaction, or turn SkipDefaultTransaction off",
			label, gorm.ErrInvalidTransaction)
	}
	owns := c.OwnsTransaction()
	if _, unwrapped := t.Conn().(*sql.Tx); unwrapped && owns {
		return nil // it has just begun, and needs neither a test nor a way back
	}
	savepoint, err := t.Sequences.Savepoint(t.Context(), t.Conn())
	if err != nil {
		return fmt.Errorf("seqplugin: %s: %w; %s", label, err, store.RunAgain)
	}
	if savepoint == nil {
		return fmt.Errorf("seqplugin: %s: %w: a gapless number needs a transaction, but this one has ended, as after a deadlock, "+
			"or a wrapper around the pool never began it; %s, on a real one", label, gorm.ErrInvalidTransaction, store.RunAgain)
	}
	if !owns {
		c.savepoint = savepoint
	}
	return nil
}
