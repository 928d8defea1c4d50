package seqplugin

import (
	"fmt"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/store"
)

// takeInTx takes numbers on the statement's own connection. Every statement
// locks its rows in name order, so two batches cannot deadlock.
func (f *filler) takeInTx(draws []*draw) (err error) {
	ctx, conn := f.db.Statement.Context, store.ConnOf(f.db)
	var gapless *field
	for _, d := range draws {
		if !d.field.gapless {
			continue
		}
		if gapless == nil {
			gapless = d.field
			if err := f.checkTx(gapless); err != nil {
				return err
			}
		}
		if err := f.table.Prepare(ctx, d.id); err != nil {
			return err
		}
	}
	if gapless != nil && !f.ownsTx() {
		if f.savepoint, err = store.NewSavepoint(ctx, conn); err != nil {
			return fmt.Errorf("seqplugin: %s: %w; roll back and run the whole transaction again", gapless.label, err)
		}
	}
	for _, d := range draws {
		if d.numbers, err = f.plugin.sequences.get(d.id).claimIn(ctx, f.table, conn, d.count); err != nil {
			return err
		}
	}
	return nil
}

func inTransaction(db *gorm.DB) bool {
	_, ok := db.Statement.ConnPool.(gorm.TxCommitter)
	return ok
}

// checkTx makes sure that there is a transaction, and that it sees the same
// sequence table as every other. On a second shard a row would count twice.
func (f *filler) checkTx(field *field) error {
	if !inTransaction(f.db) {
		return fmt.Errorf("seqplugin: %s: %w: a gapless number needs a transaction; use db.Transaction, or turn SkipDefaultTransaction off", field.label, gorm.ErrInvalidTransaction)
	}
	pool, _ := f.db.DB() // nil behind a wrapper, which is then checked each time
	if _, home := f.plugin.homePools.Load(pool); home || f.table.SQLite() {
		return nil
	}
	same, err := f.table.SameDatabase(f.db.Statement.Context, store.ConnOf(f.db), field.sequence)
	if err != nil {
		return err
	}
	if !same {
		return fmt.Errorf("seqplugin: %s: a gapless number cannot be taken on another shard than the sequence table's; store the model there, or give this shard its own plugin", field.label)
	}
	if pool != nil {
		f.plugin.homePools.Store(pool, struct{}{})
	}
	return nil
}

// AllowPreset returns a clause that lets one statement, with its associations,
// insert gapless numbers that the caller has set. It is for imports:
//
//	db.Clauses(seqplugin.AllowPreset()).Create(&oldInvoices)
//
// Call Advance afterwards. Without the clause such an insert is an error, since
// the number may be left over from a transaction that rolled back.
func AllowPreset() clause.Expression { return allowPreset{} }

const allowPresetSetting = "seqplugin:allow_preset"

type allowPreset struct{}

// ModifyStatement uses a setting because GORM passes those on to associations.
func (allowPreset) ModifyStatement(stmt *gorm.Statement) {
	stmt.Settings.Store(allowPresetSetting, true)
}

func (allowPreset) Build(clause.Builder) {}

// presetGapless returns the gapless fields that the caller has set, unless that
// is allowed. Call it before the gapless fields are filled.
func (f *filler) presetGapless(fields []*field) (presets []cell) {
	for _, field := range fields {
		if !field.gapless {
			continue
		}
		if _, allowed := f.db.Get(allowPresetSetting); allowed {
			return nil
		}
		for i, r := range f.rows {
			if held := valueOf(r.get(field.column)); held != (value{}) {
				presets = append(presets, cell{row: i, field: field, value: held})
			}
		}
	}
	return presets
}

func errPreset(c cell) error {
	return fmt.Errorf("seqplugin: %s: row %d has a gapless number that is not stored, perhaps from a transaction that rolled back; clear the field, or import with db.Clauses(seqplugin.AllowPreset())", c.field.label, c.row)
}
