package gormfill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/store"
)

// cleanUp leaves the records of a failed Create fit for a retry.
func (c *creation) cleanUp() {
	n := &c.numbering
	if len(n.cells) > 0 || n.savepoint != nil {
		conflict := n.target.sequences.Dialect().Classify(c.db.Error) == dialect.Conflict
		if c.reachedCommit && n.ownsTx() {
			c.maybeStored = n.target.sequences.Caches() && !conflict
		}
		// On a cluster, a rival for a gapless row can end the transaction at any later statement.
		if i := slices.IndexFunc(n.cells, func(g cell) bool { return g.field.tag.Gapless }); i >= 0 && conflict && c.err == nil {
			c.fail(fmt.Errorf("seqplugin: %s: the transaction lost against another; %s", n.cells[i].field.label, store.RunAgain))
		}
		n.cells = slices.DeleteFunc(n.cells, c.keeps)
		c.undoUnlessStored()
	}
	for _, g := range c.retried {
		if r := n.records[g.record]; isBlank(r.get(g.field.column)) {
			r.set(g.field.column, g.value)
		}
	}
	if c.err != nil && !errors.Is(c.db.Error, c.err) { // a failed rollback hid the cause
		c.db.Error = errors.Join(c.err, errors.Unwrap(c.db.Error))
	}
}

// keeps reports whether a number stays in its record although the Create failed.
func (c *creation) keeps(g cell) bool {
	n := &c.numbering
	if c.maybeStored { // a retry must neither store the record again nor save a blank over its number
		if g.field.tag.Gapless && !g.field.column.PrimaryKey {
			n.target.filler.doubts.add(c.doubtOf(g))
		}
		return true
	}
	// Children may hold numbers that were counted in the scope of this key.
	relations := &n.model.schema.Relationships
	reachedChildren := c.inserted && len(relations.HasOne)+len(relations.HasMany) > 0
	return reachedChildren && g.field.column.PrimaryKey && !g.field.tag.Gapless && n.target.sequences.Caches()
}

// undoUnlessStored leaves its numbers to a record that outlives a failure.
func (c *creation) undoUnlessStored() {
	if n := &c.numbering; !c.inserted || n.savepoint != nil || n.ownsTx() {
		n.undo()
	}
}

func (c *creation) wentUnanswered() bool {
	sequences, err := c.numbering.target.sequences, c.db.Error
	if err == nil || !sequences.Caches() {
		return false
	}
	class := sequences.Dialect().Classify(err)
	if class == dialect.Duplicate || errors.Is(err, gorm.ErrDuplicatedKey) {
		return sequences.Dialect().Traits().Replays
	}
	return class == dialect.Lost || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// doubt is a gapless number whose commit got no reply. It is either stored with
// its record, or free for another one.
type doubt struct {
	label, key string
	value      value
}

func (c *creation) doubtOf(g cell) doubt {
	d := doubt{label: g.field.label, value: g.value}
	for _, column := range c.numbering.model.schema.PrimaryFields {
		if v := c.numbering.records[g.record].get(column); v.IsValid() {
			text, _ := sqlText(v.Interface())
			d.key += text + "\x00"
		}
	}
	return d
}

// withoutDoubted clears the presets that are in doubt, and returns the others. If
// such a record was stored, its key stops the insert or an upsert reads its number back.
func (c *creation) withoutDoubted(presets []cell) []cell {
	n := &c.numbering
	return slices.DeleteFunc(presets, func(g cell) bool {
		doubted := !g.field.tag.Manual && n.target.filler.doubts.has(c.doubtOf(g))
		if doubted {
			c.retried = append(c.retried, g)
			n.records[g.record].clear(g.field.column)
		}
		return doubted
	})
}

const maxDoubts = 100_000

// doubts starts afresh when it is full. A retry that it has forgotten is refused as a preset.
type doubts struct {
	mu  sync.Mutex
	set map[doubt]bool
}

func (d *doubts) add(entry doubt) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.set == nil || len(d.set) >= maxDoubts {
		d.set = map[doubt]bool{}
	}
	d.set[entry] = true
}

func (d *doubts) has(entry doubt) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.set[entry]
}
