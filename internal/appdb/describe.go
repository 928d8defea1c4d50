package appdb

import (
	"database/sql"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"

	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/store"
)

// tableKey tells tables apart. Behind a wrapper the pool is not known, and the dialector stands in.
type tableKey struct {
	pool      *sql.DB
	dialector any
	table     string
}

// tableFacts is what this process has learned about one of the app's tables.
type tableFacts struct {
	table           *dialect.Table
	commitsWithRows atomic.Bool
	parents         atomic.Pointer[[]dialect.ForeignKey] // those to lock before a gapless row; nil until asked
}

// plainTable is Table without quotes. As a rule it allocates nothing, unlike Table.
func (t Target) plainTable() string {
	stmt := t.DB.Statement
	if insert, _ := stmt.Clauses["INSERT"].Expression.(clause.Insert); insert.Table.Name != "" || stmt.TableExpr != nil {
		return strings.Trim(t.Table(), "`\"")
	}
	return stmt.Table
}

func (t Target) key() tableKey {
	key := tableKey{pool: t.Pool(), table: t.plainTable()}
	if key.pool == nil {
		key.dialector = t.DB.Callback()
	}
	return key
}

// SameTable reports whether both targets are one table of one database.
func (t Target) SameTable(other Target) bool { return t.key() == other.key() }

// Describe returns what the server says about the table, or nil if it does not
// list it. The server is asked once about each table that it lists.
func (t Target) Describe() (*dialect.Table, error) {
	facts, err := t.facts()
	if err != nil {
		return nil, err
	}
	return facts.table, nil
}

// DescribeOnce is Describe for steps that every Create takes. It does not ask again about a table that the server did not list.
func (t Target) DescribeOnce() (*dialect.Table, error) {
	if known := t.knownFacts(); known != nil {
		return known.table, nil
	}
	return t.Describe()
}

// Described returns the table's description if this process has it already, and otherwise nil. It sends nothing.
func (t Target) Described() *dialect.Table {
	if known := t.knownFacts(); known != nil {
		return known.table
	}
	return nil
}

// Forget drops what is known about the table, which may have been altered.
func (t Target) Forget() { t.App.tables.Delete(t.key()) }

// knownFacts returns nil if the server has not been asked about the table.
func (t Target) knownFacts() *tableFacts {
	stored, _ := t.App.tables.Load(t.key())
	facts, _ := stored.(*tableFacts)
	return facts
}

func (t Target) facts() (*tableFacts, error) {
	if known := t.knownFacts(); known != nil && known.table != nil {
		return known, nil
	}
	if err := t.ReserveWrite(); err != nil {
		return nil, err
	}
	ctx, cancel := t.Sequences.WithPatience(t.Context())
	defer cancel()
	table, err := t.Dialect().Describe(ctx, t.Conn(), t.Table())
	if err != nil {
		return nil, fmt.Errorf("seqplugin: asking about table %s: %w; %s", t.Table(), err, t.AdviceOn(err, "check the database and try again"))
	}
	facts := &tableFacts{table: table}
	t.App.tables.Store(t.key(), facts)
	return facts, nil
}

// UniqueKeys returns the table's unique keys. For a view, or a table that the server does not
// list, it returns those that the model declares, which may not be all.
func UniqueKeys(s *schema.Schema, table *dialect.Table) (keys []dialect.Key, complete bool) {
	if table != nil && !table.View {
		return table.Keys, true
	}
	if len(s.PrimaryFieldDBNames) > 0 {
		keys = append(keys, dialect.Key{Columns: s.PrimaryFieldDBNames, Primary: true})
	}
	for _, f := range s.Fields {
		if f.Unique && f.DBName != "" {
			keys = append(keys, dialect.Key{Columns: []string{f.DBName}})
		}
	}
	return keys, false
}

// AdviceOn returns the cure for an error from reading the table. If it knows none, it returns the given advice.
func (t Target) AdviceOn(err error, otherwise string) string {
	switch t.Dialect().Classify(err) {
	case dialect.Denied:
		return "grant the database user SELECT on the whole of " + t.Table() + ", and not only on some columns"
	case dialect.NewerTable:
		return "the table was altered or emptied after this transaction began, so call Setup before that, outside the transaction"
	case dialect.Conflict: // In a cluster, a rival can end the transaction at any statement.
		return store.RunAgain
	default:
		return otherwise
	}
}

// RequireCommitWith returns an error unless the table commits and rolls back
// together with the named row. label names the gapless field that needs this.
func (t Target) RequireCommitWith(row, label string) error {
	facts, err := t.facts()
	if err != nil || facts.commitsWithRows.Load() {
		return err
	}
	if facts.table != nil && !facts.table.RollsBack {
		t.Forget()
		return fault.Tag(label, fmt.Errorf("it is gapless, but table %s cannot roll back; run ALTER TABLE %[1]s ENGINE=InnoDB", t.Table()))
	}
	err = t.Sequences.CommitsWith(t.Context(), t.Conn(), row, t.Table())
	facts.commitsWithRows.Store(err == nil)
	return err
}

type columnKey struct {
	tableKey
	column string
}

// IgnoresCase reports whether a and A are one value in the table's column. Only the answer
// no is remembered, so that a corrected collation is noticed.
func (t Target) IgnoresCase(column string) (bool, error) {
	key := columnKey{t.key(), column}
	if _, known := t.App.keepingCase.Load(key); known {
		return false, nil
	}
	if err := t.ReserveWrite(); err != nil {
		return false, err
	}
	ctx, cancel := t.WithTimeout()
	defer cancel()
	// A UNION compares by the type and the collation of its first SELECT, so this works for any of them, and reads no record.
	union := "SELECT " + t.DB.Statement.Quote(column) + " FROM " + t.Table() + " WHERE 1 = 0 UNION SELECT 'a' UNION SELECT 'A'"
	var distinct int
	if _, err := dialect.One(ctx, t.Conn(), "SELECT COUNT(*) FROM ("+union+") letters LIMIT 1", nil, &distinct); err != nil {
		advice := t.AdviceOn(err, "check the database and try again")
		return false, fmt.Errorf("seqplugin: asking about column %s of %s: %w; %s", column, key.table, err, advice)
	}
	if distinct > 1 {
		t.App.keepingCase.Store(key, true)
	}
	return distinct == 1, nil
}

// LockParents locks the parents that all the records refer to, as their insert would, and reports
// whether there were any. It locks no other parent. In a deadlock MySQL ends the transaction with fewer
// locks, so a call that held many would always win, and StopLockingParents would never be called.
func (t Target) LockParents(model *schema.Schema, records []record.Record) (locked bool, err error) {
	parents, err := t.parents()
	for _, parent := range parents {
		if key := sharedTuple(model, records, parent.Columns); key != nil && err == nil {
			var found map[int][]record.Record
			found, err = Lookup{Target: t, Table: parent.Parent, Lock: dialect.Latest, Model: model}.Find(parent.Key, [][]any{key})
			locked = locked || len(found) > 0
		}
	}
	if err == nil {
		return locked, nil
	}
	class := t.Dialect().Classify(err)
	if class == dialect.Conflict || class == dialect.Blocked || class == dialect.Lost || t.Context().Err() != nil {
		return false, fmt.Errorf("seqplugin: %s: waiting for a record that it refers to: %w; %s", model.Name, err, store.RunAgain)
	}
	t.StopLockingParents() // The user may lack the right to read the parent, which the insert does not need.
	return false, nil
}

// sharedTuple returns the values that the records have in the named columns, or nil if they differ
// or cannot be told. A record with a NULL there refers to no parent, and so does not count.
func sharedTuple(model *schema.Schema, records []record.Record, columns []string) (shared []any) {
	fields := make([]*schema.Field, len(columns))
	for i, column := range columns {
		if fields[i] = FieldNamed(model, column); fields[i] == nil {
			return nil
		}
	}
	for _, r := range records {
		switch tuple := TupleOf(r, fields, nil); {
		case shared == nil:
			shared = tuple
		case tuple != nil && !reflect.DeepEqual(tuple, shared):
			return nil
		}
	}
	return shared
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
	if known := t.knownFacts(); known != nil {
		known.parents.Store(&[]dialect.ForeignKey{})
	}
}
