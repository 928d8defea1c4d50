package store

import (
	"context"
	"errors"
	"slices"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Want asks for exactly Count numbers from a row.
type Want struct {
	seqrow.ID
	Count  int64
	Wrap   bool
	Limits seqrow.Limits
	// TimeFloor is only for an engine that caches nothing, on which all numbers are claimed in this way.
	TimeFloor bool
}

// ClaimIn claims on the app's transaction, and returns the blocks by row. wants
// must be in name order: as every call locks in that order, two cannot deadlock.
func (t *Table) ClaimIn(ctx context.Context, tx dialect.Conn, wants []Want) (map[string][]Block, error) {
	if err := t.prepareFor(ctx, tx, idsOf(wants)); err != nil {
		return nil, err
	}
	joined := t.InTx(tx)
	claimed := make(map[string][]Block, len(wants))
	if err := joined.claimAllAtOnce(ctx, wants, claimed); err != nil {
		return nil, err
	}
	if len(claimed) == len(wants) {
		return claimed, nil
	}
	rest := slices.DeleteFunc(slices.Clone(wants), func(w Want) bool { return claimed[w.Name] != nil })
	for chunk := range slices.Chunk(rest, rowsPerStatement) {
		err := joined.run(ctx, chunk[0].Name, func(ctx context.Context, s session) error {
			for {
				err := s.claimLocked(ctx, chunk, claimed)
				if !s.lostRace(err) {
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

// lostRace reports whether another writer came between a claim's read and its write. That
// is harmless on an engine that caches nothing, which also claims outside transactions.
func (s session) lostRace(err error) bool {
	if s.caches {
		return false
	}
	return errors.Is(err, errRowMoved) || s.dialect.Classify(err) == dialect.Duplicate
}

func idsOf(wants []Want) []seqrow.ID {
	ids := make([]seqrow.ID, len(wants))
	for i, w := range wants {
		ids[i] = w.ID
	}
	return ids
}

// claimLocked locks the rows, plans their claims, and writes their values.
func (s session) claimLocked(ctx context.Context, wants []Want, claimed map[string][]Block) error {
	rows, err := s.lock(ctx, idsOf(wants))
	if err != nil {
		return err
	}
	tick, err := s.tickIf(ctx, slices.ContainsFunc(wants, func(w Want) bool { return w.TimeFloor }))
	if err != nil {
		return err
	}
	var changes []change
	for _, w := range wants {
		row := rows[w.Name]
		rule := Rule{Wrap: w.Wrap, Limits: w.Limits, TimeFloor: w.TimeFloor, Tick: tick}
		rule.Oldest = w.Count
		if row, err = s.grow(ctx, row, rule); err != nil {
			return err
		}
		blocks, err := rule.Exactly(row, w.Count)
		if err != nil {
			return err
		}
		claimed[w.Name] = blocks
		last := blocks[len(blocks)-1].Last
		if last != row.Value { // A full wrap ends on the same value, so there is nothing to write.
			changes = append(changes, change{w.Name, row.Value, last})
		}
	}
	return s.write(ctx, s.columns.Value, changes)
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
		err := t.InTx(tx).run(ctx, chunk[0].Name, func(ctx context.Context, s session) error {
			return s.write(ctx, s.columns.Value, changes)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
