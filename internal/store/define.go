package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Define inserts those of the rows that are missing.
func (t *Table) Define(ctx context.Context, rows ...seqrow.Row) error {
	ids := make([]seqrow.ID, len(rows))
	wanted := make(map[string]seqrow.Row, len(rows))
	for i, row := range rows {
		ids[i], wanted[row.Name] = seqrow.IDOf(row.Name), row
		if t.tx != nil && ids[i].Base == "" {
			t.uncommitted.Store(row.Name, struct{}{})
		}
	}
	return inChunks(ctx, t, ids, rowsPerStatement, func(ctx context.Context, s session, chunk []seqrow.ID) error {
		_, err := s.readOrCreate(ctx, chunk, func(id seqrow.ID) (seqrow.Row, error) { return wanted[id.Name], nil })
		if errors.Is(err, fault.ErrInvalidSequence) && len(chunk) == 1 {
			if broken, _ := s.readUnchecked(ctx, chunk[0].Name); len(broken) == 1 {
				return nil // The row exists, and its claims will report what is wrong with it.
			}
		}
		return err
	})
}

// MayBeUncommitted reports whether the named row was defined on a connection of the app. Only then is a transaction
// asked for a row that the claim pool cannot find, since that read can lock the gap where the row would be inserted.
func (t *Table) MayBeUncommitted(name string) bool {
	_, defined := t.uncommitted.Load(name)
	return defined
}

// Prepare makes sure that rows exist, and creates the derived ones in bulk. It looks for each row only once.
func (t *Table) Prepare(ctx context.Context, ids []seqrow.ID) error {
	var unseen []seqrow.ID
	for _, id := range ids {
		if _, seen := t.seen.Get(id.Name); !seen {
			unseen = append(unseen, id)
		}
	}
	if len(unseen) > 0 && t.tx != nil {
		if err := t.ReserveWrite(ctx, t.tx); err != nil {
			return err
		}
	}
	return inChunks(ctx, t, unseen, rowsPerStatement, func(ctx context.Context, s session, chunk []seqrow.ID) error {
		if _, err := s.readOrCreate(ctx, chunk, s.deriver(ctx)); err != nil {
			return err
		}
		for _, id := range chunk {
			t.seen.Put(id.Name, struct{}{})
		}
		return nil
	})
}

// Fingerprint returns the fingerprint that is stored for a sequence, or 0 if there is none.
func (t *Table) Fingerprint(ctx context.Context, sequence string) (int64, error) {
	row, err := t.Row(ctx, seqrow.ID{Name: seqrow.FingerprintName(sequence)})
	if t.IsMissing(err) {
		return 0, nil
	}
	return row.Max, err
}

// OfferFingerprint stores a sequence's fingerprint unless it has one, and returns
// the one that it has then.
func (t *Table) OfferFingerprint(ctx context.Context, sequence string, fingerprint int64) (int64, error) {
	name := seqrow.FingerprintName(sequence)
	if err := t.Define(ctx, seqrow.Row{Name: name, Code: t.DefaultCode(), Max: fingerprint, Step: 1}); err != nil {
		return 0, err
	}
	row, err := t.Row(ctx, seqrow.ID{Name: name})
	return row.Max, err
}

// rowMaker returns the row to insert in place of one that is missing.
type rowMaker func(seqrow.ID) (seqrow.Row, error)

// deriver returns a rowMaker for derived rows. It reads each sequence's own row once, and refuses to make an own row.
func (s session) deriver(ctx context.Context) rowMaker {
	bases := map[string]seqrow.Row{}
	return func(id seqrow.ID) (seqrow.Row, error) {
		if id.Base == "" {
			return seqrow.Row{}, s.errNoRow(id.Name)
		}
		if _, known := bases[id.Base]; !known {
			row, err := s.readOne(ctx, id.Base)
			if err != nil {
				return seqrow.Row{}, err
			}
			bases[id.Base] = row.Row
		}
		return bases[id.Base].Derived(id.Name), nil
	}
}

// readOrCreate reads rows, after creating the missing ones as newRow says. It
// looks first, since a blind INSERT would wait for whoever holds a row.
func (s session) readOrCreate(ctx context.Context, ids []seqrow.ID, newRow rowMaker) (map[string]seqrow.Stored, error) {
	// A read may miss a rival's row for a moment: Vitess gives it the result of an equal one that is under way.
	const staleReads = 3
	names := namesOf(ids)
	lastMissing, stale := len(names)+1, 0
	for {
		found, err := s.read(ctx, names...)
		if err != nil || len(found) == len(names) {
			return found, err
		}
		missing, err := missingRows(ids, found, newRow)
		if err != nil {
			return nil, err
		}
		err = s.insert(ctx, missing, found)
		// Losing the race to another process is no error, provided that the next read finds more rows.
		if len(missing) >= lastMissing {
			stale++
		}
		if s.dialect.Classify(err) != dialect.Duplicate || stale > staleReads {
			return found, err
		}
		lastMissing = len(missing)
	}
}

func missingRows(ids []seqrow.ID, found map[string]seqrow.Stored, newRow rowMaker) (missing []seqrow.Row, err error) {
	for _, id := range ids {
		if _, ok := found[id.Name]; ok {
			continue
		}
		row, err := newRow(id)
		if err != nil {
			return nil, err
		}
		missing = append(missing, row)
	}
	return missing, nil
}

// insert stores rows only if the table keeps all of them, and adds them to
// found. Outside strict mode MySQL cuts and clamps values without an error.
func (s session) insert(ctx context.Context, rows []seqrow.Row, found map[string]seqrow.Stored) error {
	if !s.unique {
		return fmt.Errorf("%w: table %s has no unique key on %s, so no row can be added safely; make that column its primary key",
			fault.ErrInvalidSequence, s.name, s.columns.Name)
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
		inserted, err := dialect.Exec(ctx, s.conn, query, args...)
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
			created := stored[row.Name]
			if created.Row != row {
				return s.errCutShort(row.Name)
			}
			created.Created = inserted == int64(len(rows)) // A trigger may skip a row that a rival has stored.
			found[row.Name] = created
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
