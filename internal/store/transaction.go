package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

const claimsAtOnce = 10_000

// Want asks for exactly Count numbers from a row.
type Want struct {
	ID
	Count int64
	Wrap  bool
}

// ClaimIn claims on the app's transaction, and returns the blocks by row. wants
// must be in name order: as every call locks in that order, two cannot deadlock.
func (t *Table) ClaimIn(ctx context.Context, tx dialect.Conn, wants []Want) (map[string][]Block, error) {
	if err := t.prepareFor(ctx, tx, idsOf(wants)); err != nil {
		return nil, err
	}
	claimed, joined := make(map[string][]Block, len(wants)), t.Via(tx)
	for rest := wants; len(rest) > 0 && t.dialect.Traits().ClaimsAtOnce; {
		chunk := rest[:min(len(rest), claimsAtOnce)] // an iterator's frames would grow the caller's stack
		err := joined.run(ctx, chunk[0].Name, func(ctx context.Context, s session) error {
			if done, err := s.claimAgain(ctx, chunk, claimed); done || err != nil {
				return err
			}
			return s.claimAtOnce(ctx, chunk, claimed)
		})
		if err != nil {
			return nil, err
		}
		rest = rest[len(chunk):]
	}
	if len(claimed) == len(wants) {
		return claimed, nil
	}
	rest := slices.DeleteFunc(slices.Clone(wants), func(w Want) bool { return claimed[w.Name] != nil })
	for chunk := range slices.Chunk(rest, rowsPerStatement) {
		err := joined.run(ctx, chunk[0].Name, func(ctx context.Context, s session) error {
			for {
				// An engine that caches nothing also claims outside transactions, and may lose a race there.
				err := s.claimLocked(ctx, chunk, claimed)
				if t.Caches() || !errors.Is(err, errRowMoved) && s.dialect.Classify(err) != dialect.Duplicate {
					return err
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return claimed, nil
}

func idsOf(wants []Want) []ID {
	ids := make([]ID, len(wants))
	for i, w := range wants {
		ids[i] = w.ID
	}
	return ids
}

// prepareFor does what must be done before tx locks the first of the rows.
func (t *Table) prepareFor(ctx context.Context, tx dialect.Conn, ids []ID) error {
	if t.dialect.Traits().CreatesRowsAhead {
		return t.Outside(tx).Prepare(ctx, ids)
	}
	return t.ReserveWrite(ctx, tx)
}

func (s session) claimLocked(ctx context.Context, wants []Want, claimed map[string][]Block) error {
	rows, err := s.lock(ctx, idsOf(wants))
	if err != nil {
		return err
	}
	var changes []change
	for _, w := range wants {
		row := rows[w.Name]
		blocks, err := planExactly(row, w)
		if err != nil {
			return err
		}
		claimed[w.Name] = blocks
		if last := blocks[len(blocks)-1].Last; last != row.Value { // or else it went round once
			changes = append(changes, change{w.Name, row.Value, last})
		}
	}
	return s.write(ctx, s.columns.Value, changes)
}

// planExactly plays the claim rule through on a locked row.
func planExactly(row storedRow, w Want) (blocks []Block, err error) {
	c := Cursor{row: row} // with no high-water mark, since a rollback moves the row back
	for missing := w.Count; missing > 0; {
		m, err := planMove(c.row, rule{Demand: counter.Demand{Total: missing, Oldest: missing, OldestAsked: w.Count}, wrap: w.Wrap, exact: true})
		switch {
		case err != nil:
			return nil, err
		case m.n == 0:
			c.row.Value, c.wrapped = c.row.Floor(), c.wrapped || m.wrap
		default:
			blocks = append(blocks, c.won(c.row.Value+m.n, m.n))
			missing -= m.n
		}
	}
	return blocks, nil
}

// Surplus is the last numbers, First to Last, that a transaction claimed from a row.
type Surplus struct {
	Name        string
	First, Last int64
}

// GiveBack returns numbers to rows that tx still holds.
func (t *Table) GiveBack(ctx context.Context, tx dialect.Conn, surplus []Surplus) error {
	for chunk := range slices.Chunk(surplus, rowsPerStatement) {
		var changes []change
		for _, s := range chunk {
			if s.First-1 != s.Last {
				changes = append(changes, change{s.Name, s.Last, s.First - 1})
			}
		}
		if err := t.Via(tx).run(ctx, chunk[0].Name, func(ctx context.Context, s session) error { return s.write(ctx, s.columns.Value, changes) }); err != nil {
			return err
		}
	}
	return nil
}

// RequireRollback returns an error if a claim on the named row could outlive a rollback.
func (t *Table) RequireRollback(ctx context.Context, name string) error {
	if known := t.described.Load(); known != nil && known.rollsBack { // each gapless call asks
		return nil
	}
	return t.run(ctx, name, func(_ context.Context, s session) error {
		if s.rollsBack {
			return nil
		}
		return fault.Sequence(fault.ErrInvalidSequence, name, "is gapless, but table %s cannot roll back; run ALTER TABLE %[1]s ENGINE=InnoDB", s.name)
	})
}

// CommitsWith returns an error if tx could commit a claim without its writes to
// the app's table, or to any table if that is empty.
func (t *Table) CommitsWith(ctx context.Context, tx dialect.Conn, name, records string) error {
	return t.Via(tx).run(ctx, name, func(ctx context.Context, s session) error {
		err := s.dialect.CommitTogether(ctx, tx, s.table, records)
		if errors.Is(err, dialect.ErrCommitsApart) {
			return fault.Sequence(fault.ErrInvalidSequence, name, "cannot be gapless: %w", err)
		}
		return err
	})
}

// Savepoint is a point in the app's transaction that it can return to.
type Savepoint struct {
	table *Table
	name  string
}

// Savepoint sets a savepoint in tx. It returns nil if tx is no live transaction.
func (t *Table) Savepoint(ctx context.Context, tx dialect.Conn) (*Savepoint, error) {
	s := &Savepoint{table: t.Via(tx), name: fmt.Sprintf("seqplugin_%x", rand.Uint64())}
	if alive, err := t.dialect.Savepoint(ctx, tx, s.name); err != nil || !alive {
		return nil, err
	}
	return s, nil
}

// RollBack undoes what the transaction did since the savepoint.
func (s *Savepoint) RollBack(ctx context.Context) error { return s.exec(ctx, "ROLLBACK TO SAVEPOINT ") }

// Release drops the savepoint. A server slows down with each one that it keeps.
func (s *Savepoint) Release(ctx context.Context) error { return s.exec(ctx, "RELEASE SAVEPOINT ") }

// exec runs even if ctx has been cancelled, since the transaction may go on.
func (s *Savepoint) exec(ctx context.Context, verb string) error {
	return s.table.connect(context.WithoutCancel(ctx), "", func(ctx context.Context, tx dialect.Conn) error {
		_, err := tx.ExecContext(ctx, verb+s.name)
		return err
	})
}
