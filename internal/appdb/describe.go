package appdb

import (
	"database/sql"
	"fmt"
	"strings"
	"sync/atomic"

	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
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

// DescribeOnce is Describe, but does not ask again about a table that the server did not list.
func (t Target) DescribeOnce() (*dialect.Table, error) {
	if known, ok := t.App.tables.Load(t.key()); ok {
		return known.(*tableFacts).table, nil
	}
	return t.Describe()
}

// DescribeAfresh asks the server and keeps no answer, since a migration may follow Setup.
func (t Target) DescribeAfresh() (*dialect.Table, error) {
	t.Forget()
	defer t.Forget()
	return t.Describe()
}

// Forget drops what is known about the table, which may have been altered.
func (t Target) Forget() { t.App.tables.Delete(t.key()) }

func (t Target) facts() (*tableFacts, error) {
	key := t.key()
	if known, ok := t.App.tables.Load(key); ok && known.(*tableFacts).table != nil {
		return known.(*tableFacts), nil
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
	t.App.tables.Store(key, facts)
	return facts, nil
}

// AdviceOn returns the cure for an error from reading the table, or otherwise if its kind has none.
func (t Target) AdviceOn(err error, otherwise string) string {
	switch t.Dialect().Classify(err) {
	case dialect.Denied:
		return "grant the database user SELECT on the whole of " + t.Table() + ", and not only on some columns"
	case dialect.NewerTable:
		return "the table was altered or emptied after this transaction began, so call Setup before that, outside the transaction"
	default:
		return otherwise
	}
}

// RequireCommitWith returns an error unless the table commits and rolls back
// together with the named row, as the gapless field called label needs.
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
