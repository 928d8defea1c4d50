package numbering

import (
	"database/sql"
	"fmt"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/store"
)

// NextGapless takes one number from the named row, in the target's transaction and for no record.
func NextGapless(t appdb.Target, name string) (int64, error) {
	c := Call{Target: t, OwnsTransaction: func() bool { return false }}
	d := &alloc.Draw{ID: store.IDOf(name), Count: 1}
	if err := c.takeUntagged(d); err != nil {
		c.Undo()
		return 0, err
	}
	if err := c.Keep(); err != nil {
		return 0, err
	}
	n, _ := d.Next()
	return n, nil
}

func (c *Call) takeUntagged(d *alloc.Draw) error {
	const label = "NextGapless"
	if err := c.beginGapless(label, d.Name); err != nil {
		return err
	}
	allocator := c.Target.App.Allocator
	use := alloc.Use{Label: label, Sequence: d.Sequence(), Derived: d.Base != "", Gapless: true, NoWrap: true}
	if err := allocator.Declare(use); err != nil {
		return err
	}
	return allocator.TakeIn(c.Target.Context(), c.Target.Conn(), []*alloc.Draw{d})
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
			"store the model there, point WithClaimPool at this database, or give it a plugin of its own", label)
	}
	if err := t.Sequences.Via(t.Conn()).RequireRollback(t.Context(), row); err != nil {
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
