package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

const (
	claimsPerStatement = 10_000
	// locksPerStatement stays below SQLite's 500 terms of a UNION, and MariaDB's 1,000 values of an IN
	// list, from which on it plans a join that would not lock the rows in order. Each row takes two values.
	locksPerStatement = 400
)

// ClaimIn claims exactly what each request demands on the app's transaction, and returns the blocks by row.
// The requests must be in name order: as every call locks in that order, two calls cannot deadlock.
func (t *Table) ClaimIn(ctx context.Context, tx dialect.Conn, requests []Request) (map[string][]Block, error) {
	t = t.InTx(tx)
	claimed := make(map[string][]Block, len(requests))
	if len(requests) == 1 {
		if err := t.claimAsRemembered(ctx, requests[0], claimed); err != nil || len(claimed) > 0 {
			return claimed, err
		}
	}
	if err := t.prepareToLock(ctx, idsOf(requests)); err != nil {
		return nil, err
	}
	if _, ok := t.dialect.(dialect.AtOnceClaimer); ok {
		err := inChunks(ctx, t, requests, claimsPerStatement, func(ctx context.Context, s session, chunk []Request) error {
			return s.claimAtOnce(ctx, chunk, claimed)
		})
		if err != nil || len(claimed) == len(requests) {
			return claimed, err
		}
		requests = slices.DeleteFunc(slices.Clone(requests), func(r Request) bool { return claimed[r.Name] != nil })
	}
	return claimed, inChunks(ctx, t, requests, locksPerStatement, func(ctx context.Context, s session, chunk []Request) error {
		for {
			err := s.claimLocked(ctx, chunk, claimed)
			// An engine that caches nothing also claims outside transactions, where another writer can come first.
			lostRace := errors.Is(err, errRowMoved) || s.dialect.Classify(err) == dialect.Duplicate
			if s.caches || !lostRace {
				return err
			}
		}
	})
}

// claimLocked locks the rows, plans their claims, and writes their values.
func (s session) claimLocked(ctx context.Context, requests []Request, claimed map[string][]Block) error {
	tick, err := s.tickFor(ctx, requests...)
	if err != nil {
		return err
	}
	return s.edit(ctx, idsOf(requests), func(i int, row seqrow.Stored) (change, error) {
		r := rule{Request: requests[i], exact: true, tick: tick}
		if err := s.grow(ctx, &row, r); err != nil {
			return change{}, err
		}
		blocks, err := r.planLocked(row)
		if err != nil {
			return change{}, err
		}
		claimed[r.Name] = blocks
		after := blocks[len(blocks)-1].Row
		if !s.caches {
			s.lastClaimed.Put(r.Name, after)
		}
		return change{r.Name, s.columns.Value, row.Value, after.Value}, nil
	})
}

// claimAsRemembered claims from a row that this process has claimed from before, with one guarded UPDATE, as
// a cached claim does. If the row's settings have changed, or on SQLite its value, it changes nothing.
// MySQL remembers no rows, since its UPDATE cannot bound the wait for a lock.
func (t *Table) claimAsRemembered(ctx context.Context, request Request, claimed map[string][]Block) error {
	row, known := t.lastClaimed.Get(request.Name)
	if !known || request.TimeFloor {
		return nil
	}
	request.Cursor = &Cursor{row: row}
	r := rule{Request: request, exact: true}
	m, err := r.plan(row)
	if err != nil || m.n != r.Total {
		return nil
	}
	return t.run(ctx, r.Name, func(ctx context.Context, s session) error {
		u := s.updateFor(r, m, !s.caches)
		return AwaitLock(ctx, s.dialect, func(wait time.Duration) error {
			u.InTx, u.Wait = true, wait
			last, changed, err := s.dialect.Update(ctx, s.conn, u)
			if err == nil && changed == 1 {
				claimed[r.Name] = []Block{r.Cursor.won(cmp.Or(last, m.start+m.n), m.n)} // SQLite reports no value.
				s.lastClaimed.Put(r.Name, r.Cursor.row)
			}
			return err
		})
	})
}

// Surplus is the last numbers, First to Last, that a transaction claimed from a row.
type Surplus struct {
	Name        string
	First, Last int64
}

// GiveBack returns numbers to rows that tx still holds.
func (t *Table) GiveBack(ctx context.Context, tx dialect.Conn, surplus []Surplus) error {
	changes := make([]change, len(surplus))
	for i, s := range surplus {
		changes[i] = change{s.Name, t.columns.Value, s.Last, s.First - 1}
	}
	return inChunks(ctx, t.InTx(tx), changes, rowsPerStatement, func(ctx context.Context, s session, chunk []change) error {
		return s.write(ctx, chunk...)
	})
}

// atOnceStatement returns the statement that creates, locks and raises rows, or nil if the engine or the table allows none.
func (s *state) atOnceStatement(d *description) dialect.ClaimStatement {
	engine, ok := s.dialect.(dialect.AtOnceClaimer)
	if !ok || d.key == nil || d.valueCapacity == 0 {
		return nil
	}
	return engine.ClaimAtOnce(dialect.SequenceTable{
		Name:      d.table,
		Columns:   s.columns,
		Capacity:  d.valueCapacity,
		MinSteps:  seqrow.ClaimsPerPass,
		Returning: s.selectList,
	})
}

// claimAtOnce serves, with one statement, those requests that need no wrap and no error.
func (s session) claimAtOnce(ctx context.Context, requests []Request, claimed map[string][]Block) error {
	if s.atOnce == nil {
		return nil
	}
	var claims dialect.Claims
	counts := make(map[string]int64, len(requests))
	for _, r := range requests {
		claims.Names = append(claims.Names, r.Name)
		claims.Bases = append(claims.Bases, r.Sequence())
		claims.Counts = append(claims.Counts, r.Total)
		counts[r.Name] = r.Total
	}
	var rows []seqrow.Stored
	err := AwaitLock(ctx, s.dialect, func(wait time.Duration) (err error) {
		claims.Wait = wait
		query, args := s.atOnce(claims)
		rows, err = s.scanRows(ctx, query, args, len(requests))
		return err
	})
	if err != nil {
		return err
	}
	for _, row := range rows {
		if row.Err != nil {
			return row.Err
		}
		if len(requests) == 1 {
			s.lastClaimed.Put(row.Name, row)
		}
		c := Cursor{row: row}
		claimed[row.Name] = []Block{c.won(row.Value, counts[row.Name])}
	}
	return nil
}
