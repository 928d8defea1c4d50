package store

import (
	"context"
	"slices"
	"strings"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Rivals says where another counter of the records that a row numbers could be.
type Rivals struct {
	// Rows would number the same records through another table or view.
	Rows []string
	// Tables hold the records. Another app may number them from a sequence table of its own.
	Tables []string
	// PerTable says that the row is named after its table, so that no other app has that name by chance.
	PerTable bool
}

// FindsRivals reports whether the engine tells of any.
func (t *Table) FindsRivals() bool {
	_, ok := t.dialect.(dialect.PathSearcher)
	return ok
}

// RequireAlone returns an ErrInvalidSequence if a rival of the named row exists.
func (t *Table) RequireAlone(ctx context.Context, name string, rivals Rivals) error {
	if !t.FindsRivals() {
		return nil
	}
	return t.run(ctx, name, func(ctx context.Context, s session) error { return s.requireAlone(ctx, name, rivals) })
}

// DefineAlone is Define for a row that must have no rival, not even one that starts at the same moment.
func (t *Table) DefineAlone(ctx context.Context, row seqrow.Row, rivals Rivals) error {
	if t.AppConn() != nil { // the app's transaction would keep its turn for too long
		t.uncommitted.Store(row.Name, struct{}{})
		return t.Define(ctx, row)
	}
	engine, ok := t.dialect.(dialect.PathSearcher)
	if !ok {
		return t.Define(ctx, row)
	}
	err := t.run(ctx, row.Name, func(ctx context.Context, s session) error {
		return s.transact(ctx, func() error {
			if err := engine.TakeTurn(ctx, s.conn); err != nil {
				return err
			}
			found, err := s.pick(ctx, []string{row.Name})
			if err != nil || len(found) > 0 {
				return err
			}
			if err := s.requireAlone(ctx, row.Name, rivals); err != nil {
				return err
			}
			inTransaction := s
			inTransaction.joined = true
			return inTransaction.insert(ctx, []seqrow.Row{row}, map[string]seqrow.Stored{})
		})
	})
	if t.dialect.Classify(err) == dialect.Duplicate { // a plain Define takes no turn
		return t.Define(ctx, row)
	}
	return err
}

// MayBeUncommitted reports whether a transaction of the app has defined the sequence. Only then
// may one be asked for a row that the claim pool misses, since that can lock the row's place.
func (t *Table) MayBeUncommitted(sequence string) bool {
	_, defined := t.uncommitted.Load(sequence)
	return defined
}

func (s session) requireAlone(ctx context.Context, name string, rivals Rivals) error {
	for names := range slices.Chunk(rivals.Rows, rowsPerStatement) {
		found, err := s.pick(ctx, names)
		if err != nil {
			return err
		}
		if len(found) > 0 {
			return fault.Sequence(fault.ErrInvalidSequence, name, "would number the same records as sequence %q, through a partition "+
				"or a view, so numbers would repeat; name that one sequence in the tag instead of pertable, and call Sync", found[0].Name)
		}
	}
	if strings.Contains(s.config.Table, ".") { // the app has chosen its sequence table
		return nil
	}
	for _, records := range rivals.Tables {
		if err := s.requireNoNamesake(ctx, name, records, rivals.PerTable); err != nil {
			return err
		}
	}
	return nil
}

// requireNoNamesake refuses a row that another schema's sequence table has, or may have, for the same records.
func (s session) requireNoNamesake(ctx context.Context, name, records string, perTable bool) error {
	ownSchema, _ := dialect.SplitTable(s.table)
	recordsSchema, _ := dialect.SplitTable(records)
	apart := ownSchema != recordsSchema
	if !apart && !perTable {
		return nil
	}
	namesakes, err := s.dialect.(dialect.PathSearcher).Namesakes(ctx, s.conn, s.table, s.config.Columns.Name, records)
	if err != nil {
		return err
	}
	for _, other := range namesakes {
		mayHaveRow := apart
		if other.Readable {
			var args []any
			query := "SELECT 1 FROM " + other.Name + " WHERE " + s.nameIn(&args, []string{name})
			mayHaveRow, err = dialect.One(ctx, s.conn, query, args, new(int))
			if err != nil {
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
}
