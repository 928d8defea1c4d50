package gormfill

import (
	"database/sql"
	"fmt"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/store"
)

// takeInTx takes numbers on the statement's own connection.
func (n *numbering) takeInTx(draws []*Draw) error {
	if i := slices.IndexFunc(draws, func(d *Draw) bool { return d.field.tag.Gapless }); i >= 0 && n.savepoint == nil {
		if err := n.beginGapless(draws[i].field.label, draws[i].Name); err != nil {
			return err
		}
	}
	return n.target.filler.numbers.TakeIn(n.target.ctx(), n.target.conn(), plainDraws(draws))
}

// beginGapless makes sure that a claim on the named row stands or falls with the records.
func (n *numbering) beginGapless(label, name string) error {
	t := n.target
	if !t.inTransaction() {
		return fmt.Errorf("seqplugin: %s: %w: a gapless number needs a transaction; use db.Transaction, or turn SkipDefaultTransaction off", label, gorm.ErrInvalidTransaction)
	}
	// A transaction that has just begun needs neither a test nor a way back.
	ownsTx := n.ownsTx()
	if _, unwrapped := t.conn().(*sql.Tx); !unwrapped || !ownsTx {
		savepoint, err := t.sequences.Savepoint(t.ctx(), t.conn())
		if err != nil {
			return fmt.Errorf("seqplugin: %s: %w; %s", label, err, store.RunAgain)
		}
		if savepoint == nil {
			return fmt.Errorf("seqplugin: %s: %w: a gapless number needs a transaction, but this one has ended, as after a deadlock, or a wrapper around the pool never began it; %s, on a real one",
				label, gorm.ErrInvalidTransaction, store.RunAgain)
		}
		if !ownsTx {
			n.savepoint = savepoint
		}
	}
	if err := t.reserveWrite(); err != nil {
		return err
	}
	if home, err := t.atHome(false); err != nil {
		return err
	} else if !home {
		return fmt.Errorf("seqplugin: %s: a gapless number cannot be taken on another shard or source than the sequence table's; "+
			"store the model there, point WithClaimPool at this database, or give it a plugin of its own", label)
	}
	if err := t.sequences.Via(t.conn()).RequireRollback(t.ctx(), name); err != nil {
		return err
	}
	if n.model == nil {
		return t.sequences.CommitsWith(t.ctx(), t.conn(), name, "")
	}
	facts, err := t.facts()
	if err != nil || facts.gaplessOK.Load() {
		return err
	}
	if facts.table != nil && !facts.table.RollsBack {
		t.forget()
		return fault.Tag(label, fmt.Errorf("it is gapless, but table %s cannot roll back; run ALTER TABLE %[1]s ENGINE=InnoDB", t.table()))
	}
	err = t.sequences.CommitsWith(t.ctx(), t.conn(), name, t.table())
	facts.gaplessOK.Store(err == nil)
	return err
}

// NextGapless takes one number from the named row in tx.
func (f *Filler) NextGapless(tx *gorm.DB, name string) (int64, error) {
	if err := usable(tx, "NextGapless"); err != nil {
		return 0, err
	}
	sequences, err := f.numbers.Table(tx.Statement.Context, name)
	if err != nil || tx.DryRun {
		return 0, err
	}
	const label = "NextGapless"
	draw := &alloc.Draw{ID: store.IDOf(name), Count: 1}
	n := numbering{target: target{filler: f, db: tx, sequences: sequences}, ownsTx: func() bool { return false }}
	if err = n.beginGapless(label, name); err == nil {
		err = f.numbers.Declare(alloc.Use{Label: label, Sequence: draw.Sequence(), Derived: draw.Base != "", Gapless: true, NoWrap: true})
	}
	if err == nil {
		err = f.numbers.TakeIn(n.target.ctx(), n.target.conn(), []*alloc.Draw{draw})
	}
	if err != nil {
		n.undo()
		return 0, err
	}
	if err := n.keep(); err != nil {
		return 0, err
	}
	return draw.Blocks[0].First, nil
}

// usable returns why a call cannot work through db.
func usable(db *gorm.DB, call string) error {
	if db == nil || db.Statement == nil {
		return fmt.Errorf("seqplugin: %s got nil: %w; pass an open *gorm.DB", call, gorm.ErrInvalidData)
	}
	return db.Error
}

const allowPresetSetting = "seqplugin:allow_preset"

// AllowPreset is the clause that lets a statement insert gapless numbers that are set.
type AllowPreset struct{}

// ModifyStatement uses a setting because GORM passes those on to associations.
func (AllowPreset) ModifyStatement(stmt *gorm.Statement) {
	stmt.Settings.Store(allowPresetSetting, true)
}

// Build writes nothing.
func (AllowPreset) Build(clause.Builder) {}

// presetGapless returns the gapless fields that the caller has set, unless that
// is allowed. Call it before the gapless fields are filled.
func (n *numbering) presetGapless(fields []*field) (presets []cell) {
	for _, f := range fields {
		if !f.tag.Gapless {
			continue
		}
		if _, allowed := n.target.db.Get(allowPresetSetting); allowed {
			return nil
		}
		for i, r := range n.records {
			if held := valueOf(r.get(f.column)); held != (value{}) {
				presets = append(presets, cell{record: i, field: f, value: held})
			}
		}
	}
	return presets
}

func errPreset(c cell) error {
	return fmt.Errorf("seqplugin: %s: record %d has a gapless number that is not stored, perhaps from a transaction that rolled back; clear the field, or import with db.Clauses(seqplugin.AllowPreset())", c.field.label, c.record)
}
