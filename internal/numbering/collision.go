package numbering

import (
	"fmt"
	"slices"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Doubt follows a duplicate key. It makes the call's counters ask the table at their next
// use, unless cause names a key that holds no generated number. It sends nothing.
func (c *Call) Doubt(cause error) {
	keys := c.uniqueKeys(c.Target.Described())
	if c.blamesOtherKey(keys, cause) {
		return
	}
	key := c.violatedKey(keys, cause)
	for _, n := range c.Numbers {
		switch {
		case key != nil && len(c.Records) == 1 && hasColumnOf(*key, n.Field) && n.Field.Tag.Gapless:
			c.Target.Revoke(n.Field, n.Place, n.N) // It would come again for ever if its record cannot be read.
			c.refused = n.Field
		default:
			c.Target.Revoke(n.Field, n.Place)
		}
	}
}

func errCollision(f *model.Field) error {
	return fmt.Errorf("%w: %s got a number from sequence %q that a stored record already has; "+
		"the sequence moves past the stored numbers, so try again", fault.ErrRegressed, f.Label, f.Sequence)
}

// FindCollision follows a write that failed with the duplicate cause. If stored records hold numbers
// that the call generated, it returns an ErrRegressed. It returns nil for an ordinary duplicate, and if it
// cannot tell. conn is the caller's connection. With mayBeOwn, the insert may have been sent twice.
func (c *Call) FindCollision(conn gorm.ConnPool, cause error, mayBeOwn bool) (collision error) {
	if len(c.Numbers) == 0 {
		return nil
	}
	if c.refused != nil {
		return errCollision(c.refused)
	}
	if table := c.Target.Described(); table != nil && c.violatedKey(table.Keys, cause) == nil {
		c.Target.Forget() // The key may have been added since.
	}
	c.Target.ReadAfterFailure(conn, func(t appdb.Target) bool {
		table, err := t.Describe()
		if err != nil {
			return false
		}
		keys := c.uniqueKeys(table)
		if c.blamesOtherKey(keys, cause) {
			return true
		}
		fields, allStored := c.collidingFields(t, keys)
		if len(fields) == 0 {
			return false
		}
		if !mayBeOwn || !allStored || c.storedAhead(t, fields) {
			c.moveCachedCounters(t, fields)
			collision = errCollision(fields[0])
		}
		return true
	})
	return collision
}

// violatedKey returns the key that the error names, or nil.
func (c *Call) violatedKey(keys []dialect.Key, cause error) *dialect.Key {
	d := c.Target.Dialect()
	for _, key := range keys {
		if d.Classify(cause) == dialect.Duplicate && d.Violates(cause, key) {
			return &key
		}
	}
	return nil
}

// blamesOtherKey reports whether the error names a key that holds no generated number, not even in an expression.
func (c *Call) blamesOtherKey(keys []dialect.Key, cause error) bool {
	key := c.violatedKey(keys, cause)
	return key != nil && !slices.Contains(key.Columns, "") &&
		!slices.ContainsFunc(c.Numbers, func(n Number) bool { return hasColumnOf(*key, n.Field) })
}

// collidingFields returns the fields of which a unique key holds a generated number, and whether it holds them all.
func (c *Call) collidingFields(t appdb.Target, keys []dialect.Key) (colliding []*model.Field, allStored bool) {
	var fields []*model.Field
	numbered := map[*model.Field][]record.Record{}
	for _, n := range c.Numbers {
		if numbered[n.Field] == nil {
			fields = append(fields, n.Field)
		}
		numbered[n.Field] = append(numbered[n.Field], c.Records[n.Record])
	}
	allStored = true
	for _, f := range fields {
		for _, key := range keys {
			if !hasColumnOf(key, f) {
				continue
			}
			tuples := appdb.ValuesOf(c.Model.Schema, numbered[f], key.Columns)
			count, err := t.CountStored(t.Table(), key, tuples, dialect.NoLock)
			if err == nil && key.Primary && count < len(tuples) { // a trigger or a column may have changed another key
				allStored = false
			}
			if count > 0 {
				colliding = append(colliding, f)
				break
			}
		}
	}
	return colliding, allStored
}

// storedAhead reports whether a key's column holds the number that is to be given next.
// That tells an import from an insert which met its own record.
func (c *Call) storedAhead(t appdb.Target, fields []*model.Field) bool {
	return slices.ContainsFunc(fields, func(f *model.Field) bool {
		if !f.IsKey() {
			return false
		}
		id := seqrow.ID{Name: f.Sequence}
		next := nextOf(t, id)
		return c.holdsKeyBetween(t, f, next, next) && nextOf(t, id) == next // It may have been given and stored meanwhile.
	})
}

// nextOf returns the next number in memory, or else in the row, and 0 if it cannot tell.
func nextOf(t appdb.Target, id seqrow.ID) int64 {
	if next, _, held := t.App.Allocator.Held(id.Name, false); held {
		return next
	}
	row, err := t.OnClaimPool().Row(t.Context(), id)
	if err != nil {
		return 0
	}
	return row.Value + 1
}

// moveCachedCounters does not wait for the retry, since this process may end first. If it fails, the next use makes up for that.
func (c *Call) moveCachedCounters(t appdb.Target, fields []*model.Field) {
	var numbers []Number
	redrawn := map[*draw]*draw{}
	for _, n := range c.Numbers {
		if c.claimsInTransaction(n.Field) || !slices.Contains(fields, n.Field) {
			continue
		}
		if redrawn[n.draw] == nil {
			redrawn[n.draw] = &draw{Draw: alloc.Draw{ID: n.draw.ID}, field: n.Field}
		}
		n.draw = redrawn[n.draw]
		n.draw.Blocks = append(n.draw.Blocks, counter.Block{First: n.N, Last: n.N, Origin: n.Origin})
		numbers = append(numbers, n)
	}
	checks, _ := c.check(t, numbers)
	for _, k := range checks {
		if highest := c.skipsUpTo(k); highest > 0 {
			_ = c.advance(t, k.draw, highest)
		}
	}
}
