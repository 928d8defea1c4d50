package store

import (
	"context"
	"strings"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

// This file finds out whether a connection of the app, or another app, sees a different
// sequence table. Two tables that number the same records would give the same numbers.

// SameDatabase reports whether conn sees the table that the claim pool sees.
// With wholeDatabase, a name that includes its database is not enough for that.
func (t *Table) SameDatabase(ctx context.Context, conn dialect.Conn, wholeDatabase bool) (bool, error) {
	if !t.caches { // Such an engine has no claim pool that could differ.
		return true, nil
	}
	serverSuffices := !wholeDatabase && strings.Contains(t.config.Table, ".")
	locate := func(view *Table) (location string, err error) {
		err = view.Connect(ctx, "", func(ctx context.Context, conn dialect.Conn) error {
			location, err = t.dialect.Location(ctx, conn, serverSuffices)
			return err
		})
		return location, err
	}
	apps, err := locate(t.InTx(conn))
	if err != nil {
		return false, err
	}
	pools, err := locate(t.OnClaimPool())
	return err == nil && apps == pools, err
}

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
	// With a schema in its name, the app has chosen the table.
	if !t.dialect.Traits().SearchesSchemas || strings.Contains(t.config.Table, ".") {
		return nil
	}
	return t.run(ctx, name, func(ctx context.Context, s session) error {
		ownSchema, _ := dialect.SplitTable(s.table)
		recordsSchema, _ := dialect.SplitTable(records)
		apart := ownSchema != recordsSchema
		if !apart && !perTable {
			return nil
		}
		namesakes, err := s.dialect.Namesakes(ctx, s.conn, s.table, s.config.Columns.Name, records)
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
	query := "SELECT 1 FROM " + table + " WHERE " + s.nameIn(&args, name) + " LIMIT 1"
	return dialect.One(ctx, s.conn, query, args, new(int))
}
