package appdb

import (
	"fmt"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/store"
)

// LockParents takes now the locks that an insert of the records would take on the parents
// that they all share. It reports whether there were any. A call that held many parents would
// win each deadlock, as MySQL ends the transaction with fewer locks, and so would never learn of it.
func (t Target) LockParents(model *schema.Schema, records []record.Record) (locked bool, err error) {
	locked, err = t.lockParents(model, records)
	if err == nil {
		return locked, nil
	}
	switch t.Dialect().Classify(err) {
	case dialect.Conflict, dialect.Blocked, dialect.Lost:
	default:
		if t.Context().Err() == nil { // the user may lack the right to read the parent, which the insert does not need
			t.StopLockingParents()
			return false, nil
		}
	}
	return false, fmt.Errorf("seqplugin: %s: waiting for a record that it refers to: %w; %s", model.Name, err, store.RunAgain)
}

func (t Target) lockParents(model *schema.Schema, records []record.Record) (locked bool, err error) {
	parents, err := t.parents()
	if err != nil {
		return false, err
	}
	for _, parent := range parents {
		keys := ValuesOf(model, records, parent.Columns)
		if len(keys) != 1 {
			continue
		}
		count, err := t.CountStored(parent.Parent, parent.Key, keys, dialect.Latest)
		if err != nil {
			return false, err
		}
		locked = locked || count > 0
	}
	return locked, nil
}

func (t Target) parents() ([]dialect.ForeignKey, error) {
	facts, err := t.facts()
	if err != nil || facts.table == nil {
		return nil, err
	}
	if known := facts.parents.Load(); known != nil {
		return *known, nil
	}
	parents, err := t.Dialect().LockedParents(t.Context(), t.Conn(), facts.table.Name)
	if err != nil {
		return nil, err
	}
	facts.parents.CompareAndSwap(nil, &parents)
	return parents, nil
}

// StopLockingParents makes LockParents do nothing for this table.
func (t Target) StopLockingParents() {
	if facts, ok := t.App.tables.Load(t.key()); ok {
		facts.(*tableFacts).parents.Store(&[]dialect.ForeignKey{})
	}
}
