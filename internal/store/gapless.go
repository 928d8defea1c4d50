package store

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/seqplugin/seqplugin/internal/bounded"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

const (
	claimsPerStatement = 10_000
	// locksPerStatement stays below SQLite's 500 terms of a UNION, and MariaDB's 1,000 values of an IN
	// list, from which on it plans a join that would not lock the rows in order. Each row takes two values.
	locksPerStatement = 400
	// maxRaisers bounds the statements that a driver prepares. Further rows take the general statement.
	maxRaisers = 100
)

// ClaimIn claims exactly what each request demands on the app's transaction, and returns the blocks by row.
// The requests must be in name order: as every call locks in that order, two calls cannot deadlock.
func (t *Table) ClaimIn(ctx context.Context, tx dialect.Conn, requests []Request) (map[string][]Block, error) {
	t = t.InTx(tx)
	claimed := make(map[string][]Block, len(requests))
	if !t.caches && len(requests) == 1 {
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

// claimAsRemembered is for an engine with one writer. It claims with a single UPDATE, which also takes the write
// lock, if the row is exactly as this process left it. After a rollback or another's claim it changes nothing.
func (t *Table) claimAsRemembered(ctx context.Context, request Request, claimed map[string][]Block) error {
	s := session{state: t.state, description: t.described.Load(), conn: t.tx, inTx: true}
	if s.description == nil || request.TimeFloor {
		return nil
	}
	row, known := s.lastClaimed.Get(request.Name)
	request.Cursor = &Cursor{row: row}
	r := rule{Request: request, exact: true}
	m, err := r.plan(row)
	if !known || err != nil || m.n != r.Total {
		return nil
	}
	return t.Connect(ctx, r.Name, func(ctx context.Context, _ dialect.Conn) error {
		last, err := s.apply(ctx, r, m, true)
		if last > 0 {
			claimed[r.Name] = []Block{r.Cursor.won(last, m.n)}
			s.lastClaimed.Put(r.Name, r.Cursor.row)
		}
		if t.mayHaveChanged(err) {
			return nil // The usual claim describes the table again.
		}
		return err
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

// atOnce holds the statements that lock and raise rows in one round trip, on an engine that has such statements.
type atOnce struct {
	engine    dialect.AtOnceClaimer
	statement dialect.ClaimStatement       // the general one, for any rows
	raiserOf  bounded.Map[string, *raiser] // by the name of a row that was claimed from alone

	mu      sync.Mutex                // guards raisers
	raisers map[seqrow.Stored]*raiser // by their settings, which most rows share
}

// raiser is the statement for a single row whose settings are known. It costs less than the
// general statement, and later claims of the transaction pass its row versions faster.
type raiser struct {
	settings seqrow.Stored // with no name and no value
	raise    dialect.Raise
}

// newAtOnce returns nil if the engine or the table allows no such claims.
func (s *state) newAtOnce(d *description) *atOnce {
	engine, ok := s.dialect.(dialect.AtOnceClaimer)
	if !ok || d.key == nil || d.valueCapacity == 0 {
		return nil
	}
	table := dialect.SequenceTable{
		Name:      d.table,
		Columns:   s.columns,
		Capacity:  d.valueCapacity,
		MinSteps:  seqrow.ClaimsPerPass,
		Returning: s.selectList,
	}
	return &atOnce{
		engine:    engine,
		statement: engine.ClaimAtOnce(table),
		raiserOf:  bounded.Map[string, *raiser]{Limit: maxRowsRemembered},
		raisers:   map[seqrow.Stored]*raiser{},
	}
}

// claimAtOnce serves, with one statement, those requests that need no wrap and no error.
func (s session) claimAtOnce(ctx context.Context, requests []Request, claimed map[string][]Block) error {
	if s.atOnce == nil {
		return nil
	}
	if len(requests) == 1 {
		if done, err := s.claimAgain(ctx, &requests[0], claimed); done || err != nil {
			return err
		}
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
		query, args := s.atOnce.statement(claims)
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
			s.atOnce.raiserOf.Put(row.Name, s.raiserFor(row))
		}
		c := Cursor{row: row}
		claimed[row.Name] = []Block{c.won(row.Value, counts[row.Name])}
	}
	return nil
}

// claimAgain raises a single row, provided that it has the settings that it had last time.
func (s session) claimAgain(ctx context.Context, r *Request, claimed map[string][]Block) (done bool, err error) {
	known, _ := s.atOnce.raiserOf.Get(r.Name)
	if known == nil {
		return false, nil
	}
	var last int64
	err = AwaitLock(ctx, s.dialect, func(wait time.Duration) (err error) {
		last, done, err = known.raise(ctx, s.conn, r.Name, r.Total, wait)
		return err
	})
	if done {
		c := Cursor{row: known.settings}
		claimed[r.Name] = []Block{c.won(last, r.Total)}
	}
	return done, err
}

// raiserFor returns the raiser for a row's settings, or nil if there are too many others.
func (s session) raiserFor(row seqrow.Stored) *raiser {
	settings := row
	settings.Name, settings.Value = "", 0
	a := s.atOnce
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.raisers[settings] == nil && len(a.raisers) < maxRaisers {
		constant := func(value any) string { return dialect.Constant(s.dialect, value) }
		guard := s.hasSettingsOf(settings, constant) + " AND " + s.columns.Value + " >= " + constant(settings.Floor())
		a.raisers[settings] = &raiser{settings, a.engine.RaiseIn(s.table, s.columns, guard, settings.Top())}
	}
	return a.raisers[settings]
}
