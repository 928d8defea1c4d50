package gormapi

import (
	"slices"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/record"
)

// lockParents locks the parents of the records ahead of their gapless counters.
//
// On MySQL an insert locks the parents that its records refer to. A call that saves a
// parent with its children locks that parent and then the counter, and would deadlock
// with an insert that locked the counter first.
//
// But a transaction that updates the parent after its insert needs the counter to come
// first, and only the app knows whether it will. So the parents go first only in a
// Create that is the whole transaction, and runs no code of the app's after its insert.
func (c *creation) lockParents(fields []*model.Field) (err error) {
	if !slices.ContainsFunc(fields, c.claimsGapless) || !c.call.OwnsTransaction() || c.savedParents() || c.runsHooksAfterwards() {
		return nil
	}
	c.lockedParents, err = c.call.Target.LockParents(c.call.Model.Schema, c.call.Records)
	return err
}

// claimsGapless reports whether a gapless row will be locked for the field.
func (c *creation) claimsGapless(f *model.Field) bool {
	return f.Tag.Gapless && slices.ContainsFunc(c.call.Records, func(r record.Record) bool { return r.IsBlank(f.Column) })
}

// learnLockOrder stops locking parents first after a claim has lost a deadlock. The call held
// only parents, so the counter's holder wanted one of them: this app locks the counter first.
func (c *creation) learnLockOrder(claimErr error) {
	if t := c.call.Target; c.lockedParents && t.Dialect().Classify(claimErr) == dialect.Conflict {
		t.StopLockingParents()
	}
}

// runsHooksAfterwards reports whether the insert is followed by a hook of the model, or of a child that is saved with it.
func (c *creation) runsHooksAfterwards() bool {
	if c.db.Statement.SkipHooks {
		return false
	}
	s := c.call.Model.Schema
	if s.AfterCreate || s.AfterSave {
		return true
	}
	children := slices.Concat(s.Relationships.HasOne, s.Relationships.HasMany, s.Relationships.Many2Many)
	return slices.ContainsFunc(children, func(child *schema.Relationship) bool { return hasCreateHook(child.FieldSchema) && c.saves(child) })
}

func hasCreateHook(s *schema.Schema) bool {
	return s.BeforeSave || s.BeforeCreate || s.AfterCreate || s.AfterSave
}

// savedParents reports whether GORM has just written a record that one of these belongs to, and so holds it already.
func (c *creation) savedParents() bool {
	return slices.ContainsFunc(c.call.Model.Schema.Relationships.BelongsTo, c.saves)
}

// saves reports whether GORM writes the records of a relation along with these.
func (c *creation) saves(relation *schema.Relationship) bool {
	if !slices.ContainsFunc(c.call.Records, func(r record.Record) bool { return r.IsSet(relation.Field) }) {
		return false
	}
	chosen, restricted := c.db.Statement.SelectAndOmitColumns(true, false)
	selected, named := chosen[relation.Name]
	return selected || !named && !restricted
}
