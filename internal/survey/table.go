package survey

import (
	"context"
	"database/sql"
	"fmt"
	"sync"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/model"
)

// appTable is a model's table in one database. It lasts for one call, and asks the
// server about itself only when that is needed, and only once.
type appTable struct {
	model  *model.Model
	db     *gorm.DB // finds its records
	target appdb.Target

	// listing returns nil if the catalog lists no such table, which does not prove that there is none.
	listing func() (*dialect.Table, error)
	// hidesRecords reports whether row-level security may keep records from the connection.
	hidesRecords func() (bool, error)
}

func newAppTable(m *model.Model, db *gorm.DB, target appdb.Target) *appTable {
	t := &appTable{model: m, db: db, target: target}
	t.listing = sync.OnceValues(target.DescribeAfresh)
	t.hidesRecords = sync.OnceValues(func() (bool, error) {
		ctx, cancel := target.WithTimeout()
		defer cancel()
		hides, err := dialect.HidesRecords(ctx, target.Dialect(), target.Conn(), target.Table())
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

// isBlind reports whether the table may hold records, and the connection sees none.
func (t *appTable) isBlind(ctx context.Context) (bool, error) {
	hides, err := t.hidesRecords()
	if err != nil || !hides {
		return false, err
	}
	shows, err := t.showsAnyRecord(ctx)
	return !shows, err
}

// showsAnyRecord reports whether the connection sees a record, whatever the chain's conditions are.
func (t *appTable) showsAnyRecord(ctx context.Context) (bool, error) {
	query := t.target.Dialect().Select(dialect.Read{Selects: []string{"SELECT 1 FROM " + t.target.Table()}, Limit: 1})
	found, err := dialect.One(ctx, t.target.Conn(), query, nil, new(int))
	return found, t.explain(err)
}

// hasOwnSession reports whether the caller chose the connection, and so may have named a tenant on it.
func (t *appTable) hasOwnSession() bool {
	_, pinned := t.target.Conn().(*sql.Conn)
	return pinned || t.target.InTransaction()
}

// explain adds the cause and the cure to an error from reading the table. It returns nil for nil.
func (t *appTable) explain(err error) error {
	if err == nil {
		return nil
	}
	advice := t.target.AdviceOn(err, "check the database and try again, or call Setup at start-up")
	return fmt.Errorf("seqplugin: %s: reading the stored numbers: %w; %s", t.model.Schema.Name, err, advice)
}
