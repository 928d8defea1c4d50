package store

import (
	"context"
	"sync"
	"time"

	"github.com/seqplugin/seqplugin/internal/bounded"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

const (
	claimsPerStatement = 10_000
	// maxRaisers bounds the statements that a driver prepares. Further rows take the general one.
	maxRaisers = 100
)

// atOnce has the claims that lock and raise rows with one statement of the app's transaction.
type atOnce struct {
	engine    dialect.AtOnceClaimer
	statement dialect.ClaimStatement       // the general one, for any rows
	raiserOf  bounded.Map[string, *raiser] // by the name of a row that was claimed from alone

	mu      sync.Mutex                // guards raisers
	raisers map[seqrow.Stored]*raiser // by their settings, which most rows share
}

// raiser is the statement for one row that has certain settings.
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

// claimAllAtOnce serves the wants that need no wrap and no error, if the engine can.
func (t *Table) claimAllAtOnce(ctx context.Context, wants []Want, claimed map[string][]Block) error {
	if _, ok := t.dialect.(dialect.AtOnceClaimer); !ok {
		return nil
	}
	for len(wants) > 0 { // an iterator's frames would grow the caller's stack
		chunk := wants[:min(len(wants), claimsPerStatement)]
		wants = wants[len(chunk):]
		err := t.run(ctx, chunk[0].Name, func(ctx context.Context, s session) error {
			if s.atOnce == nil {
				return nil
			}
			if len(chunk) == 1 {
				done, err := s.claimAgain(ctx, &chunk[0], claimed)
				if done || err != nil {
					return err
				}
			}
			return s.claimAtOnce(ctx, chunk, claimed)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// claimAtOnce runs the general statement.
func (s session) claimAtOnce(ctx context.Context, wants []Want, claimed map[string][]Block) error {
	var claims dialect.Claims
	counts := make(map[string]int64, len(wants))
	for _, w := range wants {
		claims.Names = append(claims.Names, w.Name)
		claims.Bases = append(claims.Bases, w.Sequence())
		claims.Counts = append(claims.Counts, w.Count)
		counts[w.Name] = w.Count
	}
	var rows []seqrow.Stored
	err := AwaitLock(ctx, s.dialect, func(wait time.Duration) (err error) {
		claims.Wait = wait
		query, args := s.atOnce.statement(claims)
		rows, err = s.scanRows(ctx, query, args)
		return err
	})
	if err != nil {
		return err
	}
	for _, row := range rows {
		if row.Err != nil {
			return row.Err
		}
		if len(wants) == 1 {
			s.atOnce.raiserOf.Put(row.Name, s.raiserFor(row))
		}
		claimed[row.Name] = []Block{Given(row, row.Value, counts[row.Name])}
	}
	return nil
}

// claimAgain raises a single row that has the settings that it had last time. That costs less
// than the general statement, and later claims of the transaction pass its versions faster.
func (s session) claimAgain(ctx context.Context, w *Want, claimed map[string][]Block) (done bool, err error) {
	known, _ := s.atOnce.raiserOf.Get(w.Name)
	if known == nil {
		return false, nil
	}
	var last int64
	err = AwaitLock(ctx, s.dialect, func(wait time.Duration) (err error) {
		last, done, err = known.raise(ctx, s.conn, w.Name, w.Count, wait)
		return err
	})
	if done {
		row := known.settings
		row.Name = w.Name
		claimed[w.Name] = []Block{Given(row, last, w.Count)}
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
