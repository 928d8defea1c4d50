package store

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// This file has the claims that lock and raise rows with one statement of the app's transaction.

// maxSettings bounds the statements that a driver prepares. Further rows take the general one.
const maxSettings = 100

// claimAtOnce serves the wants that need no wrap and no error.
func (s session) claimAtOnce(ctx context.Context, wants []Want, claimed map[string][]Block) error {
	if s.claimStatement == nil {
		return nil
	}
	var claims dialect.Claims
	counts := make(map[string]int64, len(wants))
	for _, w := range wants {
		claims.Names, claims.Bases, claims.Counts = append(claims.Names, w.Name), append(claims.Bases, w.Sequence()), append(claims.Counts, w.Count)
		counts[w.Name] = w.Count
	}
	var rows []storedRow
	err := AwaitLock(ctx, s.dialect, func(wait time.Duration) (err error) {
		claims.Wait = wait
		query, args := s.claimStatement(claims)
		rows, err = s.scanRows(ctx, query, args)
		return err
	})
	for _, row := range rows {
		if row.err != nil {
			return row.err
		}
		if len(wants) == 1 {
			s.remember(row)
		}
		claimed[row.Name] = row.gave(row.Name, row.Value, counts[row.Name])
	}
	return err
}

// claimAgain raises a single row that has the settings that it had last time. That costs
// less than claimStatement, and later claims of the transaction pass its versions faster.
func (s session) claimAgain(ctx context.Context, wants []Want, claimed map[string][]Block) (done bool, err error) {
	w := &wants[0]
	known := s.served.get(w.Name)
	if known == nil || len(wants) > 1 {
		return false, nil
	}
	var last int64
	err = AwaitLock(ctx, s.dialect, func(wait time.Duration) (err error) {
		last, done, err = known.raise(ctx, s.conn, w.Name, w.Count, wait)
		return err
	})
	if done {
		claimed[w.Name] = known.row.gave(w.Name, last, w.Count)
	}
	return done, err
}

// settings is a row without its name and value, and the statement for rows like it.
type settings struct {
	row   storedRow
	raise dialect.Raise
}

// servedRows remembers the settings of rows, most of which share them. It starts afresh when it is full.
type servedRows struct {
	mu       sync.Mutex
	byName   map[string]*settings
	distinct map[storedRow]*settings
}

func (r *servedRows) get(name string) *settings {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byName[name]
}

func (s session) remember(row storedRow) {
	r, name := &s.served, row.Name
	row.Name, row.Value = "", 0
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byName == nil || len(r.byName) >= maxRowsSeen {
		r.byName, r.distinct = map[string]*settings{}, map[storedRow]*settings{}
	}
	if r.distinct[row] == nil && len(r.distinct) < maxSettings {
		guard := s.hasSettingsOf(row, s.constant) + " AND " + s.columns.Value + " >= " + s.constant(row.Floor())
		r.distinct[row] = &settings{row, s.dialect.RaiseIn(s.table, s.columns, guard, row.top())}
	}
	r.byName[name] = r.distinct[row]
}

// constant writes a setting into a statement, which costs less than binding it each time.
func (s *state) constant(value any) string {
	if text, ok := value.(string); ok {
		return s.dialect.Literal(text)
	}
	return fmt.Sprint(value)
}

// gave returns the n numbers that end at last, which the row gave without a wrap.
func (r *storedRow) gave(name string, last, n int64) []Block {
	cursor := Cursor{row: *r}
	cursor.row.Name = name
	return []Block{cursor.won(last, n)}
}
