package numbering

import (
	"fmt"
	"slices"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
)

// Doubt follows a duplicate key. It makes the call's counters ask the table at their next
// use, unless cause names a key that holds no generated number. It sends nothing.
func (c *Call) Doubt(cause error) {
	keys, _ := appdb.UniqueKeys(c.Model.Schema, c.Target.Described())
	if c.violatedUntaggedKey(keys, cause) {
		return
	}
	key := c.violatedKey(keys, cause)
	for _, n := range c.Numbers {
		if key != nil && len(c.Records) == 1 && key.Has(n.Field.Column.DBName) && n.Field.Tag.Gapless {
			// Note the number itself. If its record cannot be read, the counter would otherwise give it for ever.
			c.Target.Revoke(n.Field, n.Place, n.N)
			c.refused = n.Field
		} else {
			c.Target.Revoke(n.Field, n.Place)
		}
	}
}

func errCollision(f *model.Field) error {
	return fmt.Errorf("%w: %s got a number from sequence %q that a stored record already has; "+
		"the sequence moves past the stored numbers, so try again", fault.ErrRegressed, f.Label, f.Sequence)
}

// FindCollision follows a write that failed with a duplicate key. If stored records hold numbers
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
		if keys, _ := appdb.UniqueKeys(c.Model.Schema, table); c.violatedUntaggedKey(keys, cause) {
			return true
		}
		stored := c.storedAmong(t, c.Numbers)
		if len(stored) == 0 {
			return false
		}
		if !mayBeOwn || !c.looksLikeOwnInsert(t, stored) {
			c.moveCachedCounters(t, stored)
			collision = errCollision(stored[0].Field)
		}
		return true
	})
	return collision
}

// storedAmong returns the numbers that stored records hold, or none if the table cannot be read.
func (c *Call) storedAmong(t appdb.Target, numbers []Number) (stored []Number) {
	checks, _ := c.check(t, redrawn(numbers), onlyDrawn)
	for _, k := range checks {
		for _, n := range k.numbers {
			if k.holds(n.N) && slices.ContainsFunc(k.searches, func(s *search) bool { return s.unique && s.field == n.Field }) {
				stored = append(stored, n)
			}
		}
	}
	return stored
}

// looksLikeOwnInsert reports whether the stored records may be the call's own, from an insert that was sent
// twice. Then all of the call's keys are stored, and unlike after an import, the counter's next key is not.
func (c *Call) looksLikeOwnInsert(t appdb.Target, stored []Number) bool {
	notKey := func(n Number) bool { return !n.Field.Column.PrimaryKey }
	keys := slices.DeleteFunc(slices.Clone(c.Numbers), notKey)
	if len(slices.DeleteFunc(slices.Clone(stored), notKey)) < len(keys) {
		return false
	}
	at := slices.IndexFunc(stored, func(n Number) bool { return n.Field.IsKey() })
	if at < 0 {
		return true
	}
	next := stored[at]
	next.N = nextOf(t, next.Place.ID)
	return len(c.storedAmong(t, []Number{next})) == 0 || nextOf(t, next.Place.ID) != next.N // Another call may have stored it meanwhile.
}

// moveCachedCounters moves the counters past the stored numbers now, since this process may end before
// the retry. If that fails, the next use of a counter moves it.
func (c *Call) moveCachedCounters(t appdb.Target, stored []Number) {
	cached := slices.DeleteFunc(redrawn(stored), func(n Number) bool { return !IsCached(t, n.Field) })
	checks, _ := c.check(t, cached, upwards)
	for _, k := range checks {
		if highest := c.skipsUpTo(k); highest > 0 {
			_ = c.advance(t, k.draw, highest)
		}
	}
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

// violatedUntaggedKey reports whether the error names a key that holds no generated number, not even in an expression.
func (c *Call) violatedUntaggedKey(keys []dialect.Key, cause error) bool {
	key := c.violatedKey(keys, cause)
	return key != nil && !slices.Contains(key.Columns, "") &&
		!slices.ContainsFunc(c.Numbers, func(n Number) bool { return key.Has(n.Field.Column.DBName) })
}
