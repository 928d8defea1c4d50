package store

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Define inserts those of the rows that are missing.
func (t *Table) Define(ctx context.Context, rows ...seqrow.Row) error {
	for chunk := range slices.Chunk(rows, rowsPerStatement) {
		names := make([]string, len(chunk))
		wanted := make(map[string]seqrow.Row, len(chunk))
		for i, row := range chunk {
			names[i] = row.Name
			wanted[row.Name] = row
			if t.AppConn() != nil && seqrow.IDOf(row.Name).Base == "" {
				t.uncommitted.Store(row.Name, struct{}{})
			}
		}
		err := t.run(ctx, names[0], func(ctx context.Context, s session) error {
			_, err := s.readOrCreate(ctx, names, func(name string) (seqrow.Row, error) { return wanted[name], nil })
			if errors.Is(err, fault.ErrInvalidSequence) && len(names) == 1 && s.exists(ctx, names[0]) {
				return nil // a broken row is for its claims to report
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// MayBeUncommitted reports whether the named row was defined on a connection of the app. Only then
// is a transaction asked for a row that the claim pool misses, since asking can lock the row's place.
func (t *Table) MayBeUncommitted(name string) bool {
	_, defined := t.uncommitted.Load(name)
	return defined
}

func (s session) exists(ctx context.Context, name string) bool {
	rows, _ := s.pick(ctx, []string{name})
	return len(rows) == 1
}

// rowMaker returns the row to insert under a name that is missing.
type rowMaker func(name string) (seqrow.Row, error)

// readOrCreate reads rows, after creating the missing ones as newRow says. It
// looks first, since a blind INSERT would wait for whoever holds a row.
func (s session) readOrCreate(ctx context.Context, names []string, newRow rowMaker) (map[string]seqrow.Stored, error) {
	// A read may miss a rival's row for a moment: Vitess gives it the result of an equal one that is under way.
	const staleReads = 3
	lastMissing, stale := len(names)+1, 0
	for {
		found, err := s.read(ctx, names...)
		if err != nil || len(found) == len(names) {
			return found, err
		}
		missing, err := missingRows(names, found, newRow)
		if err != nil {
			return nil, err
		}
		err = s.insert(ctx, missing, found)
		// Losing the race to another process is no error, as long as that shows.
		if len(missing) >= lastMissing {
			stale++
		}
		if s.dialect.Classify(err) != dialect.Duplicate || stale > staleReads {
			return found, err
		}
		lastMissing = len(missing)
	}
}

func missingRows(names []string, found map[string]seqrow.Stored, newRow rowMaker) ([]seqrow.Row, error) {
	var missing []seqrow.Row
	for _, name := range names {
		if _, ok := found[name]; ok {
			continue
		}
		row, err := newRow(name)
		if err != nil {
			return nil, err
		}
		missing = append(missing, row)
	}
	return missing, nil
}

// deriver returns the maker of those of ids that are derived. It reads each base once.
func (s session) deriver(ctx context.Context, ids []seqrow.ID) rowMaker {
	baseOf := make(map[string]string, len(ids))
	for _, id := range ids {
		baseOf[id.Name] = id.Base
	}
	bases := map[string]seqrow.Row{}
	return func(name string) (seqrow.Row, error) {
		base := baseOf[name]
		if base == "" {
			return seqrow.Row{}, s.errNoRow(name)
		}
		if _, known := bases[base]; !known {
			row, err := s.readOne(ctx, base)
			if err != nil {
				return seqrow.Row{}, err
			}
			bases[base] = row.Row
		}
		return bases[base].Derived(name), nil
	}
}

// readOrDerive reads rows, after creating those that are derived and missing.
func (s session) readOrDerive(ctx context.Context, ids ...seqrow.ID) (map[string]seqrow.Stored, error) {
	return s.readOrCreate(ctx, seqrow.NamesOf(ids), s.deriver(ctx, ids))
}

// insert stores rows only if the table keeps all of them, and adds them to
// found. Outside strict mode MySQL cuts and clamps values without an error.
func (s session) insert(ctx context.Context, rows []seqrow.Row, found map[string]seqrow.Stored) error {
	if err := s.requireKey(); err != nil {
		return err
	}
	names := make([]string, len(rows))
	for i, row := range rows {
		if row.Min != 0 && s.columns.Min == "" {
			return fault.Sequence(fault.ErrInvalidSequence, row.Name,
				"has min %d, but the table has no min column; set Value instead, and give its tag no start", row.Min)
		}
		names[i] = row.Name
		if s.columns.Code == "" {
			rows[i].Code = ""
		}
	}
	return s.transact(ctx, func() error {
		query, args := s.insertStatement(rows)
		_, err := s.conn.ExecContext(ctx, query, args...)
		if s.dialect.Classify(err) == dialect.TooLarge {
			return s.errCutShort(names[0])
		}
		if err != nil {
			return err
		}
		stored, err := s.read(ctx, names...)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if stored[row.Name].Row != row {
				return s.errCutShort(row.Name)
			}
			found[row.Name] = stored[row.Name]
		}
		return nil
	})
}

func (s session) errCutShort(name string) error {
	return fault.Sequence(fault.ErrInvalidSequence, name,
		"does not fit the columns of %s; shorten its name or code, lower its numbers, or widen the table", s.name)
}

func (s session) insertStatement(rows []seqrow.Row) (query string, args []any) {
	c := s.columns
	all := []string{c.Name, c.Code, c.Value, c.Min, c.Max, c.Step}
	tuples := make([]string, len(rows))
	for i, row := range rows {
		var values []string
		for j, value := range []any{row.Name, row.Code, row.Value, row.Min, row.Max, row.Step} {
			if all[j] != "" {
				values = append(values, s.dialect.Bind(&args, value))
			}
		}
		tuples[i] = "(" + strings.Join(values, ", ") + ")"
	}
	columns := slices.DeleteFunc(all, func(column string) bool { return column == "" })
	return "INSERT INTO " + s.table + " (" + strings.Join(columns, ", ") + ") VALUES " + strings.Join(tuples, ", "), args
}

// Prepare makes sure that rows exist, and creates the derived ones in bulk. It
// looks for each only once.
func (t *Table) Prepare(ctx context.Context, ids []seqrow.ID) error {
	for chunk := range slices.Chunk(t.unseen(ids), rowsPerStatement) {
		if t.AppConn() != nil {
			if err := t.ReserveWrite(ctx, t.AppConn()); err != nil {
				return err
			}
		}
		err := t.run(ctx, chunk[0].Name, func(ctx context.Context, s session) error {
			_, err := s.readOrDerive(ctx, chunk...)
			return err
		})
		if err != nil {
			return err
		}
		for _, id := range chunk {
			t.seen.Put(id.Name, struct{}{})
		}
	}
	return nil
}

// prepareAhead is Prepare on the claim pool, for rows that tx will lock. It leaves out
// those of a sequence that tx itself has started, which no other connection sees yet.
func (t *Table) prepareAhead(ctx context.Context, tx dialect.Conn, ids []seqrow.ID) error {
	err := t.onClaimPool().Prepare(ctx, ids)
	sequence, named := fault.RowOf(err)
	if !named || !errors.Is(err, errNoRow) || !t.MayBeUncommitted(sequence) {
		return err
	}
	if _, findErr := t.InTx(tx).Row(ctx, seqrow.ID{Name: sequence}); findErr != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(ids), func(id seqrow.ID) bool { return id.Sequence() == sequence })
	return t.prepareAhead(ctx, tx, others)
}

func (t *Table) unseen(ids []seqrow.ID) (unseen []seqrow.ID) {
	for _, id := range ids {
		if _, seen := t.seen.Get(id.Name); !seen {
			unseen = append(unseen, id)
		}
	}
	return unseen
}
