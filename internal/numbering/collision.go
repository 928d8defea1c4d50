package numbering

import (
	"fmt"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Collision says that stored records hold numbers that the call generated, as after an import.
type Collision struct {
	fields []*model.Field
	behind *model.Field // the first whose counter has not caught up
}

// CaughtUp reports whether the counters have moved past the stored numbers, so that a retry can succeed.
func (c *Collision) CaughtUp() bool { return c.behind == nil }

// Err returns the ErrRegressed that says what to do.
func (c *Collision) Err() error {
	f, cure := c.fields[0], "the sequence has moved past the stored numbers, so try again"
	if c.behind != nil {
		f, cure = c.behind, "stop the other writers, and move the sequence past the stored numbers with Sync"
	}
	return fmt.Errorf("%w: %s got a number from sequence %q that a stored record already has; %s",
		fault.ErrRegressed, f.Label, f.Sequence, cure)
}

// FindCollision follows an insert that failed with the duplicate cause, and lets the
// counters catch up that can. It returns nil for an ordinary duplicate, and if it cannot
// tell. conn is the caller's connection. With mayBeOwn, the insert may have been sent twice.
func (c *Call) FindCollision(conn gorm.ConnPool, cause error, mayBeOwn bool) (found *Collision) {
	if len(c.Numbers) == 0 {
		return nil
	}
	c.Target.ReadAfterFailure(conn, func(t appdb.Target) bool {
		keys, err := c.uniqueKeys(t)
		if err != nil {
			return false
		}
		if c.blamesOtherKey(t, keys, cause) {
			return true
		}
		fields, allStored := c.collidingFields(t, keys)
		if len(fields) == 0 {
			return false
		}
		if !mayBeOwn || !allStored || c.storedAhead(t, fields) {
			found = c.catchUp(t, fields)
		}
		return true
	})
	return found
}

// uniqueKeys falls back on the primary key for a view, which lists none.
func (c *Call) uniqueKeys(t appdb.Target) ([]dialect.Key, error) {
	table, err := t.Describe()
	if err != nil {
		return nil, err
	}
	if table == nil || table.View {
		return []dialect.Key{{Columns: c.Model.Schema.PrimaryFieldDBNames, Primary: true}}, nil
	}
	return table.Keys, nil
}

func hasColumnOf(key dialect.Key, f *model.Field) bool {
	return slices.ContainsFunc(key.Columns, func(column string) bool { return strings.EqualFold(column, f.Column.DBName) })
}

// blamesOtherKey reports whether the error names a key that holds no generated number, which saves a read.
func (c *Call) blamesOtherKey(t appdb.Target, keys []dialect.Key, cause error) bool {
	for _, key := range keys {
		if t.Dialect().Classify(cause) == dialect.Duplicate && t.Dialect().Violates(cause, key) {
			return !slices.ContainsFunc(c.Numbers, func(n Number) bool { return hasColumnOf(key, n.Field) })
		}
	}
	return false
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

// storedAhead reports whether a field's column holds the number that is to be given next.
// That tells an import from an insert which met its own record.
func (c *Call) storedAhead(t appdb.Target, fields []*model.Field) bool {
	return slices.ContainsFunc(fields, func(f *model.Field) bool {
		if !c.catchesUp(f) {
			return false
		}
		next := nextOf(t, f)
		stored, _ := highestBetween(t, f, next, next)
		return stored > 0 && nextOf(t, f) == next // or else it was given and stored meanwhile
	})
}

// nextOf returns the next number in memory, or else in the row, and 0 if it cannot tell.
func nextOf(t appdb.Target, f *model.Field) int64 {
	if next, _, held := t.App.Allocator.Held(f.Sequence, false); held {
		return next
	}
	row, err := t.SequencesOutside().Find(t.Context(), seqrow.ID{Name: f.Sequence})
	if err != nil {
		return 0
	}
	return row.Value + 1
}

func (c *Call) catchUp(t appdb.Target, fields []*model.Field) *Collision {
	collision := &Collision{fields: fields}
	for _, f := range fields {
		moved := c.catchesUp(f) && moveAboveStored(t, f) == nil
		if !moved && collision.behind == nil {
			collision.behind = f
		}
	}
	return collision
}
