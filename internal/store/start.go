package store

import (
	"context"
	"strings"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// OtherTableWith returns another sequence table that has the named row, in the database of the
// table records, or else "". Call it on the connection to those records, and say whether that
// connection sees this table. With mayBeCopy, the other table may be this one on another node.
func (t *Table) OtherTableWith(ctx context.Context, name, records string, seesThis bool) (other string, mayBeCopy bool, err error) {
	err = t.run(ctx, name, func(ctx context.Context, s session) error {
		ownSchema, ownName := dialect.SplitTable(s.table)
		ownSchema, _, _ = strings.Cut(ownSchema, "@") // Vitess may add a tablet type.
		recordsSchema, _ := dialect.SplitTable(records)
		apart := ownSchema != "" && recordsSchema != "" && !strings.EqualFold(ownSchema, recordsSchema)
		candidate := s.name
		if apart && !strings.Contains(s.config.Table, ".") {
			candidate = s.dialect.Quote(recordsSchema) + "." + s.dialect.Quote(ownName)
		} else if seesThis {
			return nil
		}
		table, err := s.dialect.Describe(ctx, s.conn, candidate)
		if column, listed := table.Column(s.config.Columns.Name); !listed || column.Denied || table.View {
			return err
		}
		found, err := s.hasRowIn(ctx, table.Name, name)
		if found {
			other, mayBeCopy = table.Name, table.Name == s.table
		}
		return err
	})
	return other, mayBeCopy, err
}

// RequireNoNamesake refuses a sequence that an app with another search path may keep in
// another schema's sequence table, for the same table of records. perTable says that the
// sequence is named after that table, so no unrelated app has the name by chance.
func (t *Table) RequireNoNamesake(ctx context.Context, name, records string, perTable bool) error {
	engine, searches := t.dialect.(dialect.PathSearcher)
	if !searches || strings.Contains(t.config.Table, ".") { // With a schema in its name, the app has chosen the table.
		return nil
	}
	return t.run(ctx, name, func(ctx context.Context, s session) error {
		ownSchema, _ := dialect.SplitTable(s.table)
		recordsSchema, _ := dialect.SplitTable(records)
		apart := ownSchema != recordsSchema
		if !apart && !perTable {
			return nil
		}
		namesakes, err := engine.Namesakes(ctx, s.conn, s.table, s.config.Columns.Name, records)
		if err != nil {
			return err
		}
		for _, other := range namesakes {
			mayHaveRow := apart
			if other.Readable {
				if mayHaveRow, err = s.hasRowIn(ctx, other.Name, name); err != nil {
					return err
				}
			}
			if mayHaveRow {
				return fault.Sequence(fault.ErrInvalidSequence, name, "would number %s from %s, while an app with another search_path "+
					"may number it from %s; give every app that writes it the same sequence table, as with WithTable(%q)",
					records, s.table, other.Name, strings.ReplaceAll(other.Name, `"`, ""))
			}
		}
		return nil
	})
}

// hasRowIn reports whether another sequence table has the named row.
func (s session) hasRowIn(ctx context.Context, table, name string) (bool, error) {
	var args []any
	query := "SELECT 1 FROM " + table + " WHERE " + s.nameIn(&args, []string{name}) + " LIMIT 1"
	return dialect.One(ctx, s.conn, query, args, new(int))
}

// HasDerivedRowAbove reports whether the counter of some scope or period stands above value.
func (t *Table) HasDerivedRowAbove(ctx context.Context, sequence string, value int64) (bool, error) {
	rows, err := t.rowsAbove(ctx, likeEscaper.Replace(sequence)+":_=%", value, 1)
	return len(rows) > 0, err
}

// RowsEndingIn returns the rows whose names have the suffix, and which stand above value.
func (t *Table) RowsEndingIn(ctx context.Context, suffix string, value int64) ([]seqrow.Stored, error) {
	return t.rowsAbove(ctx, "%"+likeEscaper.Replace(suffix), value, 0)
}

func (t *Table) rowsAbove(ctx context.Context, pattern string, value int64, limit int) (rows []seqrow.Stored, err error) {
	err = t.run(ctx, "", func(ctx context.Context, s session) error {
		var args []any
		query := s.selectWhere(s.columns.Name + " LIKE " + s.dialect.Bind(&args, pattern) + " ESCAPE '!' AND " +
			s.columns.Value + " > " + s.dialect.Bind(&args, value))
		rows, err = s.scanRows(ctx, s.dialect.Select(dialect.Read{Selects: []string{query}, Limit: limit}), args)
		return err
	})
	return rows, err
}

// RaiseMin makes start the first number of a row, and so of the rows that are derived from it later.
func (t *Table) RaiseMin(ctx context.Context, row seqrow.Row, start int64) error {
	if t.columns.Min == "" || start > row.Max {
		return fault.Sequence(fault.ErrInvalidTag, row.Name, "cannot have start=%d, which needs a min column in %s, "+
			"and a max above it; remove start, or raise the max of %d with Extend", start, t.name, row.Max)
	}
	return t.run(ctx, row.Name, func(ctx context.Context, s session) error {
		return s.raise(ctx, s.columns.Min, []seqrow.ID{{Name: row.Name}}, func(stored seqrow.Stored) (change, error) {
			return change{row.Name, stored.Min, start}, nil
		})
	})
}
