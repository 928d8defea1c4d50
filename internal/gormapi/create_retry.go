package gormapi

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/numbering"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/store"
)

// fail makes err, if there is one, the statement's error.
func (c *creation) fail(err error) {
	if err == nil {
		return
	}
	if c.db.Error != nil { // err explains the earlier error, so it goes first.
		err = fmt.Errorf("%w (%w)", err, c.db.Error)
	}
	// db.AddError would let a dialector's translator replace err with the driver's error that err wraps.
	c.err, c.db.Error = err, err
}

// outcome tells what the insert that has just run did to the records.
func (c *creation) outcome() progress {
	switch {
	case c.db.Error == nil:
		return inserted
	case c.err == nil && !c.call.Target.InTransaction() && c.wentUnanswered():
		return maybeStored
	}
	return notStored
}

// wentUnanswered reports whether the server may have run the insert although the call failed. A duplicate key
// counts if the driver may resend a statement after a lost reply, since the second insert then meets the first.
func (c *creation) wentUnanswered() bool {
	t, err := c.call.Target, c.db.Error
	if !numbering.HasServer(t) {
		return false
	}
	if c.failedAsDuplicate() {
		return t.Dialect().Traits().Replays
	}
	return t.Dialect().Classify(err) == dialect.Lost || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

func (c *creation) failedAsDuplicate() bool { return isDuplicate(c.call.Target, c.db.Error) }

func isDuplicate(t appdb.Target, err error) bool {
	return t.Dialect().Classify(err) == dialect.Duplicate || errors.Is(err, gorm.ErrDuplicatedKey)
}

// explainCollision finds out whether the insert failed on a number that another
// writer has stored. If so, its counter moves past the stored numbers.
func (c *creation) explainCollision() {
	upsertCollided := c.upsert != nil && errors.Is(c.err, fault.ErrRegressed)
	if !c.duplicate && !upsertCollided {
		return
	}
	if upsertCollided {
		c.call.Doubt(nil)
	}
	collision := c.call.FindCollision(c.conn, c.db.Error, c.progress == maybeStored)
	if collision == nil {
		return
	}
	if c.progress == maybeStored {
		c.progress = notStored
	}
	if !upsertCollided { // The upsert has reported the collision already.
		c.fail(collision)
	}
}

// cleanUp leaves the records of a failed Create fit for a retry.
func (c *creation) cleanUp() {
	if len(c.call.Written()) > 0 || c.call.HasSavepoint() {
		c.takeNumbersBack()
	}
	c.restoreRetried()
	if c.err != nil && !errors.Is(c.db.Error, c.err) { // a failed rollback hid the cause
		c.db.Error = errors.Join(c.err, errors.Unwrap(c.db.Error))
	}
}

func (c *creation) takeNumbersBack() {
	t := c.call.Target
	conflict := t.Dialect().Classify(c.db.Error) == dialect.Conflict
	if conflict && c.err == nil {
		c.explainConflict()
	}
	commitFailed := c.progress == committing && c.call.OwnsTransaction
	if commitFailed && numbering.HasServer(t) && !conflict {
		c.progress = maybeStored
	}
	if c.progress == maybeStored {
		// A retry must neither store the record again nor save a blank over its number.
		c.rememberUnconfirmed()
		c.call.Numbers, c.call.Copied = nil, nil
	}
	c.call.Numbers = slices.DeleteFunc(c.call.Numbers, c.childrenMayCountOn)
	c.undoUnlessStored()
}

// explainConflict names the gapless field in a conflict's error. In a cluster,
// a rival for a gapless row can end the transaction at any later statement.
func (c *creation) explainConflict() {
	for _, n := range c.call.Numbers {
		if n.Field.Tag.Gapless {
			c.fail(fmt.Errorf("seqplugin: %s: the transaction lost against another; %s", n.Field.Label, store.RunAgain))
			return
		}
	}
}

// childrenMayCountOn reports whether n is a primary key that must stay, since the record's
// children may have been numbered with that key as their scope.
func (c *creation) childrenMayCountOn(n numbering.Number) bool {
	relations := &c.call.Model.Schema.Relationships
	reachedChildren := c.progress >= inserted && len(relations.HasOne)+len(relations.HasMany) > 0
	return reachedChildren && n.Field.Column.PrimaryKey && numbering.IsCached(c.call.Target, n.Field)
}

// undoUnlessStored takes the numbers back, unless the records stay stored in spite of the failure.
func (c *creation) undoUnlessStored() {
	if len(c.call.Records) == 0 {
		return
	}
	if c.progress < inserted || c.call.HasSavepoint() || c.call.OwnsTransaction {
		c.call.Undo()
	}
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

// presets returns the gapless numbers that the caller has set, unless that is allowed.
//
// A number from an earlier Create whose commit got no reply is cleared instead, since this call is the
// retry. If the record was stored after all, its key stops the insert, or an upsert reads the number back.
func (c *creation) presets(fields []*model.Field) []numbering.Number {
	for i, f := range fields {
		if f.Tag.Manual { // Call.Fill does this for the fields that are not manual.
			c.call.NotePresets(fields[i : i+1])
		}
	}
	presets := c.call.Presets(fields)
	if len(presets) == 0 {
		return nil
	}
	if _, allowed := c.db.Get(allowPresetSetting); allowed {
		return nil
	}
	return slices.DeleteFunc(presets, func(n numbering.Number) bool {
		_, isUnconfirmed := c.callbacks.unconfirmed.Get(c.unconfirmedOf(n))
		if n.Field.Tag.Manual || !isUnconfirmed {
			return n.Field.Source != nil // Such a field only prints another's number, so a user may type over it.
		}
		c.retried = append(c.retried, n)
		c.call.Records[n.Record].Clear(n.Field.Column)
		return true
	})
}

// restoreRetried gives records their unconfirmed numbers back, after a retry that failed too.
func (c *creation) restoreRetried() {
	for _, n := range c.retried {
		if r := c.call.Records[n.Record]; r.IsBlank(n.Field.Column) {
			r.Set(n.Field.Column, n.Value)
		}
	}
}

// maxUnconfirmed is how many unconfirmed numbers are remembered. A retry with a forgotten one is refused as a preset.
const maxUnconfirmed = 100_000

// unconfirmed is a gapless number whose commit got no reply, with its field and its record's key.
type unconfirmed struct {
	label, key string
	value      record.Value
}

func (c *creation) rememberUnconfirmed() {
	for _, n := range c.call.Numbers {
		if n.Field.Tag.Gapless && !n.Field.Column.PrimaryKey {
			c.callbacks.unconfirmed.Put(c.unconfirmedOf(n), struct{}{})
		}
	}
}

func (c *creation) unconfirmedOf(n numbering.Number) unconfirmed {
	return unconfirmed{label: n.Field.Label, key: keyText(c.call.Model, c.call.Records[n.Record]), value: n.Value}
}
