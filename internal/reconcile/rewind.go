package reconcile

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Rewind lowers the gapless counter of a place to the highest number that a record holds.
// t is in a transaction, and the place is that of r.
func Rewind(t appdb.Target, m *model.Model, f *model.Field, r record.Record, place *model.Place) error {
	s := sequenceOfField(t, m, f, true)
	if err := s.addSeenModels(place); err != nil {
		return err
	}
	if err := s.eachColumn((*column).requireAllVisible); err != nil {
		return err
	}
	return t.Sequences.InTx(t.Conn()).Rewind(t.Context(), place.ID, func(row seqrow.Row) (highest int64, err error) {
		err = s.eachColumn(func(c *column) error {
			held, err := c.highestHeld(place, row, c.scopesLike(f, r, s.columns[0].catalog))
			highest = max(highest, held)
			return err
		})
		if err == nil && highest < row.Value {
			t.NoteRewind(f, place)
		}
		return highest, err
	})
}

// addSeenModels adds each column that may hold numbers of the place's counter, from all models that the plugin has seen.
func (s *sequence) addSeenModels(place *model.Place) error {
	first := s.columns[0]
	for _, m := range s.app.Models.Seen() {
		if !slices.ContainsFunc(m.Fields, func(f *model.Field) bool { return f.Tag.Sequence == first.field.Tag.Sequence }) {
			continue
		}
		table, err := tableThrough(s.app, first.db.Session(&gorm.Session{NewDB: true, Initialized: true}), m)
		if err != nil {
			return err
		}
		fields, err := table.target.Fields(m)
		if err != nil {
			return err
		}
		for _, f := range fields {
			if f.Source == nil && f.Sequence == s.name && mayCountAt(f.Tag, place, true) {
				s.add(table, f)
			}
		}
	}
	return nil
}

// requireAllVisible refuses a column whose records may be only a part of those that hold the sequence's numbers.
func (c *column) requireAllVisible() error {
	restricted, err := c.rowSecurityApplies()
	if err := cmp.Or(err, c.inspect()); err != nil {
		return err
	}
	var problem string
	switch {
	case restricted:
		problem = "row-level security may hide records of %s; call it as a role that bypasses that"
	case c.isInOtherTable() || c.catalog != nil && (c.catalog.View || c.catalog.Partition):
		problem = "%s is a view, a partition or another table than its model's, so it may lack records; call it on the model's whole table"
	default:
		return nil
	}
	return fault.Sequence(fault.ErrInvalidSequence, c.sequence.name, "cannot go back with Rewind, since "+problem, c.target.Table())
}

// highestHeld returns the highest number in the column that is not above the row's value. A
// higher one did not come from this counter, and Create skips it when the counter gets there.
//
// The read takes the lock by which MySQL sees past its snapshot. PostgreSQL has no such
// lock, but there a transaction whose snapshot lacks a number fails to lock the row.
func (c *column) highestHeld(place *model.Place, row seqrow.Row, scopes []any) (highest int64, err error) {
	f, t, locator := c.field, c.target, c.target.Locator()
	locator.Describe = c.describe
	columns := slices.Concat([]*schema.Field{f.Column}, f.InputColumns(), c.model.Schema.PrimaryFields)
	query, args := c.selectInScopes(columns, scopes)
	err = dialect.Each(t.Context(), t.Conn(), query, args, func(rows *sql.Rows) error {
		r, err := record.Scan(t.Context(), rows, c.model.Schema, columns)
		if err != nil || r.Value(f.Column) == (record.Value{}) {
			return err
		}
		if input, ok := f.UnstoredInput(); ok {
			return fault.Tag(f.Label, fmt.Errorf("its counter depends on %s, which is not stored, so Rewind cannot tell its records", input))
		}
		read, err := locator.Read(f, r, []string{row.Code})
		inOtherCounter := read.NoScope == nil && (!slices.Equal(read.Scopes, place.Scopes) || read.Period != "" && read.Period != place.Period)
		switch {
		case err != nil || inOtherCounter:
			return err
		case read.Number == 0:
			return fault.Tag(f.Label, fmt.Errorf("%s holds %.300q, which Rewind cannot read as a number of some counter; "+
				"correct the record, or name its format with was=", c.nameOf(r), r.Value(f.Column).String()))
		case read.ID == place.ID && read.Number <= row.Value:
			highest = max(highest, read.Number)
		}
		return nil
	})
	if errors.Is(err, fault.ErrInvalidTag) {
		return 0, err
	}
	return highest, c.explain(err)
}

// scopesLike returns the values in the column's scopes that put a record into the same scopes as
// r, whose tagged field is f in table. It returns nil unless both fields store all their scopes in the same types.
func (c *column) scopesLike(f *model.Field, r record.Record, table *dialect.Table) []any {
	ours, theirs := c.field.ScopeColumns(), f.ScopeColumns()
	sameType := func(a, b *schema.Field) bool { return record.ScalarType(a.FieldType) == record.ScalarType(b.FieldType) }
	if len(theirs) < len(f.Tag.Scopes) || !slices.EqualFunc(ours, theirs, sameType) {
		return nil
	}
	return appdb.TupleOf(r, theirs, table)
}

// selectInScopes returns a read of the latest records that have these values in their scopes.
func (c *column) selectInScopes(columns []*schema.Field, scopes []any) (query string, args []any) {
	stmt := c.target.NewStatement()
	stmt.WriteString(c.selectNumbered(columns))
	for i, value := range scopes {
		stmt.WriteString(" AND " + stmt.Quote(c.field.ScopeColumns()[i].DBName) + " = ")
		stmt.AddVar(stmt, value)
	}
	return c.target.Dialect().Select(dialect.Read{Selects: []string{stmt.SQL.String()}, Lock: dialect.Latest}), stmt.Vars
}
