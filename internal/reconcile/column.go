package reconcile

import (
	"fmt"
	"strings"
	"sync"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// appTable is a model's table in one database. It lasts for one call, and asks the
// server each question at most once.
type appTable struct {
	model  *model.Model
	db     *gorm.DB // finds the records
	target appdb.Target

	// describe returns nil if the catalog does not list the table, which does not prove that there is none.
	describe func() (*dialect.Table, error)
	// rowSecurityApplies reports whether row-level security may keep records from the connection.
	rowSecurityApplies func() (bool, error)
}

func newAppTable(m *model.Model, db *gorm.DB, target appdb.Target) *appTable {
	t := &appTable{model: m, db: db, target: target}
	t.describe = sync.OnceValues(func() (*dialect.Table, error) {
		target.Forget()
		defer target.Forget() // A migration may follow Setup, so the answer is not kept.
		return target.Describe()
	})
	t.rowSecurityApplies = sync.OnceValues(func() (bool, error) {
		ctx, cancel := target.WithTimeout()
		defer cancel()
		hides, err := target.Dialect().HidesRecords(ctx, target.Conn(), target.Table())
		return hides, t.explain(err)
	})
	return t
}

// tableThrough returns the table that db leads to for a model.
func tableThrough(app *appdb.App, db *gorm.DB, m *model.Model) (*appTable, error) {
	target, err := app.Route(db.Session(&gorm.Session{}).Unscoped(), m)
	if err != nil {
		return nil, err
	}
	// GORM has put its DefaultContextTimeout on the routed statement. That limit is for one statement, not for a whole scan.
	target.DB.Statement.Context = db.Statement.Context
	return newAppTable(m, db, target), nil
}

// isFiltered reports whether a condition or a join may leave out some of the table's records.
func (t *appTable) isFiltered() bool {
	stmt := t.target.DB.Statement
	_, hasCondition := stmt.Clauses["WHERE"]
	return hasCondition || len(stmt.Joins) > 0
}

// rowSecurityHidesAll reports whether the table may hold records, and the connection sees none.
func (t *appTable) rowSecurityHidesAll() (bool, error) {
	applies, err := t.rowSecurityApplies()
	if err != nil || !applies {
		return false, err
	}
	shows, err := t.showsAnyRecord()
	return !shows, err
}

// showsAnyRecord reports whether the connection sees a record, whatever the caller's conditions are.
func (t *appTable) showsAnyRecord() (bool, error) {
	query := t.target.Dialect().Select(dialect.Read{Selects: []string{"SELECT 1 FROM " + t.target.Table()}, Limit: 1})
	found, err := dialect.One(t.target.Context(), t.target.Conn(), query, nil, new(int))
	return found, t.explain(err)
}

// explain adds the cause and the cure to an error from reading the table. It returns nil for nil.
func (t *appTable) explain(err error) error {
	if err == nil {
		return nil
	}
	advice := t.target.AdviceOn(err, "check the model and the database and try again, or call Setup at start-up")
	return fmt.Errorf("seqplugin: %s: reading the stored numbers: %w; %s", t.model.Schema.Name, err, advice)
}

// isAbsent reports whether err says that the table or a column does not exist.
func (t *appTable) isAbsent(err error) bool {
	class := t.target.Dialect().Classify(err)
	return class == dialect.MissingTable || class == dialect.MissingColumn || class == dialect.Unrouted
}

// column is a tagged field in one table.
type column struct {
	*appTable
	sequence *sequence
	field    *model.Field

	scanned bool // its records are in the sequence's findings

	// inspect sets these.
	catalog  *dialect.Table // nil if the catalog does not list the column
	capacity int64          // the largest integer that the column holds; 0 if unknown
}

func (c *column) quotedName() string { return c.target.DB.Statement.Quote(c.field.Column.DBName) }

// selectNumbered returns a SELECT of some columns from the records in which this one is not NULL. It passes no callback of the app.
func (c *column) selectNumbered(columns []*schema.Field) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = c.target.DB.Statement.Quote(column.DBName)
	}
	return "SELECT " + strings.Join(names, ", ") + " FROM " + c.target.Table() + " WHERE " + c.quotedName() + " IS NOT NULL"
}

// inspect looks the column up in the catalog. It refuses a column that cannot take the sequence's numbers.
func (c *column) inspect() error {
	table, err := c.describe()
	facts, listed := table.Column(c.field.Column.DBName)
	if err != nil || !listed {
		return err
	}
	c.catalog, c.capacity = table, facts.Capacity
	switch {
	case facts.AlwaysGenerated:
		return fault.Tag(c.field.Label, fmt.Errorf("its column is GENERATED ALWAYS, so no insert can set it; "+
			"run ALTER TABLE %s ALTER COLUMN %s SET GENERATED BY DEFAULT, and DROP IDENTITY only once the sequence has its row",
			table.Name, c.quotedName()))
	case c.hasTimeFloor() && !c.field.Tag.Text && c.capacity > 0 && c.capacity < store.TimeFloorMax:
		return fault.Tag(c.field.Label,
			fmt.Errorf("its sequence has a time floor, but its column holds at most %d; make it a bigint", c.capacity))
	}
	return nil
}

// exists inspects the column, and believes it absent only if a query of the table says so. The catalog
// also lists nothing behind a router, or about tables that the user has no rights to.
// Do not call it in a transaction, which the failed query may end.
func (c *column) exists() (bool, error) {
	if err := c.inspect(); err != nil || c.catalog != nil {
		return err == nil, err
	}
	_, err := dialect.One(c.target.Context(), c.target.Conn(), "SELECT "+c.quotedName()+" FROM "+c.target.Table()+" LIMIT 0", nil)
	if c.isAbsent(err) {
		return false, nil
	}
	return err == nil, c.explain(err)
}

// hasTimeFloor reports whether the column's numbers come from the clock, by its own tag or by another use.
func (c *column) hasTimeFloor() bool {
	id := seqrow.ID{Name: c.field.Sequence}
	if c.field.Tag.Derived() {
		id.Base = id.Name
	}
	return c.target.App.Allocator.HasTimeFloor(id)
}

// isInOtherTable reports whether the caller has pointed the model at another table, which
// may be one of several that the sequence feeds.
func (c *column) isInOtherTable() bool {
	_, table := dialect.SplitTable(c.target.Table())
	_, modelsTable := dialect.SplitTable(c.target.DB.Statement.Quote(c.model.Schema.Table))
	return table != modelsTable && !c.field.Tag.PerTable
}
