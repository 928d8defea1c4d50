package store

import (
	"context"
	"strings"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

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
				if mayHaveRow, err = s.hasRowIn(ctx, s.conn, other.Name, name); err != nil {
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
func (s session) hasRowIn(ctx context.Context, conn dialect.Conn, table, name string) (bool, error) {
	var args []any
	query := "SELECT 1 FROM " + table + " WHERE " + s.nameIn(&args, []string{name}) + " LIMIT 1"
	return dialect.One(ctx, conn, query, args, new(int))
}
