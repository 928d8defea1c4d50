package store

import (
	"context"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// This file has the claims that lock and raise rows with one statement of the app's transaction.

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
			s.seen.remember(row)
		}
		claimed[row.Name] = row.gave(row.Value, counts[row.Name])
	}
	return err
}

// claimAgain raises a single row that has the settings that it had last time. That costs
// less than claimStatement, and later claims of the transaction pass its versions faster.
func (s session) claimAgain(ctx context.Context, wants []Want, claimed map[string][]Block) (done bool, err error) {
	w := wants[0]
	row, known := s.seen.recall(w.Name)
	if !known || len(wants) > 1 {
		return false, nil
	}
	u := s.guarded(row, s.columns.Value+" + ", w.Count, interval{row.Floor(), row.top() - w.Count})
	var last int64
	err = AwaitLock(ctx, s.dialect, func(wait time.Duration) (err error) {
		last, done, err = s.dialect.UpdateIn(ctx, s.conn, &u, wait)
		return err
	})
	if done {
		claimed[w.Name] = row.gave(last, w.Count)
	}
	return done, err
}

// gave returns the n numbers that end at last, which the row gave without a wrap.
func (r *storedRow) gave(last, n int64) []Block {
	cursor := Cursor{row: *r}
	return []Block{cursor.won(last, n)}
}
