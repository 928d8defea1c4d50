package gormfill

import (
	"slices"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/model"
)

// On MySQL an insert locks the parents that its records refer to. Whoever saves a
// parent with its children locks that parent and then the gapless row. An insert that
// took the row first would deadlock with such a call.
//
// But a transaction that updates the parent after its insert needs the row to come
// first, and only the app knows whether it will. So the parents go first only in a
// Create that is the whole transaction.

// lockParents comes before the gapless rows are locked.
func (c *creation) lockParents(fields []*model.Field) (err error) {
	gapless := slices.ContainsFunc(fields, func(f *model.Field) bool { return f.Tag.Gapless })
	if !gapless || !c.call.OwnsTransaction() || c.runsHooksAfterwards() || c.savedParents() {
		return nil
	}
	c.lockedParents, err = c.call.Target.LockParents(c.call.Model.Schema, c.call.Records)
	return err
}

// learnLockOrder follows the claim. If that lost a deadlock while the call held only its
// parents, then the row's holder wanted one of them: this app needs the row to come first.
func (c *creation) learnLockOrder(claimErr error) {
	if t := c.call.Target; c.lockedParents && t.Dialect().Classify(claimErr) == dialect.Conflict {
		t.StopLockingParents()
	}
}

func (c *creation) runsHooksAfterwards() bool {
	s := c.call.Model.Schema
	return (s.AfterCreate || s.AfterSave) && !c.db.Statement.SkipHooks
}

// savedParents reports whether GORM has just written a record that one of these belongs to, and so holds it already.
func (c *creation) savedParents() bool {
	relations := c.call.Model.Schema.Relationships.BelongsTo
	if len(relations) == 0 {
		return false
	}
	chosen, restricted := c.db.Statement.SelectAndOmitColumns(true, false)
	for _, relation := range relations {
		selected, named := chosen[relation.Name]
		if !selected && (named || restricted) {
			continue
		}
		for _, r := range c.call.Records {
			if r.IsSet(relation.Field) {
				return true
			}
		}
	}
	return false
}
