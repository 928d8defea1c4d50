package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// ReserveWrite lets the app's transaction write after it has read, on an engine
// that must be told so first.
func (t *Table) ReserveWrite(ctx context.Context, tx dialect.Conn) error {
	statement := t.dialect.Traits().WriteLock
	if statement == "" {
		return nil
	}
	_, err := tx.ExecContext(ctx, fmt.Sprintf(statement, t.name))
	if t.dialect.Classify(err) == dialect.MissingTable {
		return nil // whatever needs the table says so
	}
	return t.InTx(tx).Explain(ctx, "", err)
}

// lock locks rows in the order given, and returns their latest values.
func (s session) lock(ctx context.Context, ids []seqrow.ID) (map[string]seqrow.Stored, error) {
	names := seqrow.NamesOf(ids)
	selects, args := s.lookUps(names)
	read := dialect.Read{Selects: selects, Lock: dialect.Exclusive}
	var rows []seqrow.Stored
	err := AwaitLock(ctx, s.dialect, func(wait time.Duration) (err error) {
		read.Wait = wait
		rows, err = s.scanRows(ctx, s.dialect.Select(read), args)
		return err
	})
	if err != nil {
		return nil, err
	}
	found, err := s.byName(rows, names)
	if err != nil || len(found) == len(names) {
		return found, err
	}
	// The read may have locked the place of the missing rows, so only this transaction can create them.
	// Their names stay in s.seen, which keeps the claim pool from trying to and waiting for that lock.
	missing, err := missingRows(names, found, s.deriver(ctx, ids))
	if err != nil {
		return nil, err
	}
	inTransaction := s
	inTransaction.joined = true
	if err := inTransaction.insert(ctx, missing, found); err != nil {
		for _, name := range names {
			s.seen.Delete(name)
		}
		return nil, err
	}
	return found, nil
}

// lookUps returns SELECTs that meet the rows in the order given. A single IN would lock
// them in the order of the collation or of the disk, which other calls do not follow.
func (s session) lookUps(names []string) (selects []string, args []any) {
	if len(names) > 1 && s.key != nil && s.dialect.Traits().LocksAlongKey {
		return s.lookUpsOfRuns(names)
	}
	byName := s.selectWhere(s.columns.Name + " = ")
	for _, name := range names {
		selects = append(selects, byName+s.dialect.Bind(&args, name))
	}
	return selects, args
}

// lookUpsOfRuns is lookUps with one SELECT for each run. The NULL keeps a run of one name from
// becoming an equality, whose row the server would lock while it plans, ahead of the other runs.
func (s session) lookUpsOfRuns(names []string) (selects []string, args []any) {
	opening := "SELECT " + s.selectList + " FROM " + s.tableByKey() + " WHERE " + s.columns.Name + " IN ("
	for _, run := range seqrow.RunsOf(names) {
		var query strings.Builder
		query.WriteString(opening)
		for _, name := range run {
			query.WriteString(s.dialect.Bind(&args, name) + ", ")
		}
		selects = append(selects, query.String()+"NULL)")
	}
	return selects, args
}

// tableByKey returns the table for a statement that must lock no row but those that it names.
func (s session) tableByKey() string {
	if s.key == nil {
		return s.table
	}
	return s.table + dialect.UsingKey(s.dialect, *s.key)
}

// prepareFor does what must be done before tx locks the first of the rows.
func (t *Table) prepareFor(ctx context.Context, tx dialect.Conn, ids []seqrow.ID) error {
	if !t.dialect.Traits().CreatesRowsAhead {
		return t.ReserveWrite(ctx, tx)
	}
	return t.prepareAhead(ctx, tx, ids)
}
