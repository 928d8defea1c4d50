package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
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

// claimAtOnce claims with one statement. It leaves out the rows that must wrap or be refused, which claimLocked then serves.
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

// ReserveWrite lets the app's transaction write after it has read, on an engine
// that must be told so first.
func (t *Table) ReserveWrite(ctx context.Context, tx dialect.Conn) error {
	statement := t.dialect.Traits().WriteLock
	if statement == "" {
		return nil
	}
	_, err := tx.ExecContext(ctx, fmt.Sprintf(statement, t.name))
	if t.dialect.Classify(err) == dialect.MissingTable {
		return nil // The next statement that needs the table reports that.
	}
	return t.InTx(tx).explain(ctx, "", err)
}

// prepareToLock does what must be done before the app's transaction locks the first of the rows.
func (t *Table) prepareToLock(ctx context.Context, ids []seqrow.ID) error {
	if t.tx == nil {
		return nil
	}
	if !t.dialect.Traits().CreatesRowsAhead {
		return t.ReserveWrite(ctx, t.tx)
	}
	err := t.OnClaimPool().Prepare(ctx, ids)
	if !errors.Is(err, errNoRow) {
		return err
	}
	// The claim pool cannot see a sequence that this transaction has started, so its rows are left out.
	sequence, _ := fault.RowOf(err)
	if !t.MayBeUncommitted(sequence) {
		return err
	}
	if _, unseen := t.Row(ctx, seqrow.ID{Name: sequence}); unseen != nil {
		return err
	}
	return t.prepareToLock(ctx, slices.DeleteFunc(slices.Clone(ids), func(id seqrow.ID) bool { return id.Sequence() == sequence }))
}

// holdsLocks reports whether a row that the session locks stays locked for its next statement.
func (s session) holdsLocks() bool { return s.inTx && s.caches }

// change is a new value for one column of a row.
type change struct {
	name, column string
	from, to     int64
}

// RowID returns the row that the change is for.
func (c change) RowID() seqrow.ID { return seqrow.ID{Name: c.name} }

// edit locks rows in the order given, asks plan for the change to each, and writes the changes.
func (s session) edit(ctx context.Context, ids []seqrow.ID, plan func(i int, row seqrow.Stored) (change, error)) error {
	rows, err := s.lock(ctx, ids)
	if err != nil {
		return err
	}
	changes := make([]change, len(ids))
	for i, id := range ids {
		if changes[i], err = plan(i, rows[id.Name]); err != nil {
			return err
		}
	}
	return s.write(ctx, changes...)
}

// lock locks rows in the order given, and returns their latest values. It creates derived rows that are missing.
func (s session) lock(ctx context.Context, ids []seqrow.ID) (map[string]seqrow.Stored, error) {
	names := namesOf(ids)
	selects, args := s.lookUps(names)
	var rows []seqrow.Stored
	err := AwaitLock(ctx, s.dialect, func(wait time.Duration) (err error) {
		rows, err = s.scanRows(ctx, s.dialect.Select(dialect.Read{Selects: selects, Lock: dialect.Exclusive, Wait: wait}), args, len(ids))
		return err
	})
	if err != nil {
		return nil, err
	}
	found, err := s.byName(rows, names)
	if err != nil || len(found) == len(names) {
		return found, err
	}
	// This connection may have locked the gaps where the missing rows belong, so only it can create them now. The rows stay
	// in s.seen unless the insert fails: otherwise Prepare would try to create them too, and wait for this transaction.
	missing, err := missingRows(ids, found, s.deriver(ctx))
	if err != nil {
		return nil, err
	}
	inTransaction := s
	inTransaction.inTx = true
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

// lookUpsOfRuns is lookUps with one SELECT for each run of names that all collations sort alike. The NULL keeps a
// run of one name from becoming an equality, whose row the server would lock while it plans, ahead of the other runs.
func (s session) lookUpsOfRuns(names []string) (selects []string, args []any) {
	opening := "SELECT " + s.selectList + " FROM " + s.tableByKey() + " WHERE " + s.columns.Name + " IN ("
	for _, run := range seqrow.RunsOf(names) {
		selects = append(selects, opening+s.bindAll(&args, run)+", NULL)")
	}
	return selects, args
}

// tableByKey returns the table for a statement that must lock no row but those that it names.
func (s session) tableByKey() string {
	if s.key == nil {
		return s.table
	}
	return s.table + s.dialect.UsingKey(*s.key)
}

// write makes changes to one column of locked rows. If a row is not as it was read, it returns errRowMoved.
func (s session) write(ctx context.Context, changes ...change) error {
	changes = slices.DeleteFunc(changes, func(c change) bool { return c.from == c.to })
	if len(changes) == 0 {
		return nil
	}
	query, args := s.updateStatement(changes)
	changed, err := dialect.Exec(ctx, s.conn, s.dialect.WriteLocked(query), args...)
	if err == nil && changed != int64(len(changes)) {
		return errRowMoved
	}
	return err
}

func (s session) updateStatement(changes []change) (query string, args []any) {
	bind := func(value any) string { return s.dialect.Bind(&args, value) }
	name, column := s.columns.Name, changes[0].column
	if len(changes) == 1 { // This is the usual case, and a server plans it much faster.
		c := changes[0]
		query = "UPDATE " + s.table + " SET " + column + " = " + bind(c.to) +
			" WHERE " + name + " = " + bind(c.name) + " AND " + column + " = " + bind(c.from)
		return query, args
	}
	newValue := s.newValue(column, changes, &args)
	pairs := make([]string, len(changes))
	for i, c := range changes {
		pairs[i] = "(" + bind(c.name) + ", " + bind(c.from) + ")"
	}
	return "UPDATE " + s.tableByKey() + " SET " + column + " = " + newValue +
		" WHERE (" + name + ", " + column + ") IN (" + s.dialect.Traits().Tuples + strings.Join(pairs, ", ") + ")", args
}

// effect is what a change does to its column: it sets it to prefix followed by n.
type effect struct {
	prefix string
	n      int64
}

// newValue returns the SQL for the column's new value. A server tries the branches of a
// CASE one by one for each row, so rows that move by the same amount share one branch.
func (s session) newValue(column string, changes []change, args *[]any) string {
	var distinct []effect
	names, plus := map[effect][]string{}, column+" + "
	for _, c := range changes {
		e := effect{plus, c.to - c.from}
		if c.from < 0 { // The difference could overflow.
			e = effect{n: c.to}
		}
		if names[e] == nil {
			distinct = append(distinct, e)
		}
		names[e] = append(names[e], c.name)
	}
	valueOf := func(e effect) string { return e.prefix + s.dialect.Bind(args, e.n) }
	if len(distinct) == 1 {
		return valueOf(distinct[0])
	}
	var branches strings.Builder
	for _, e := range distinct[1:] {
		branches.WriteString(" WHEN " + s.nameIn(args, names[e]...) + " THEN " + valueOf(e))
	}
	return "CASE" + branches.String() + " ELSE " + valueOf(distinct[0]) + " END"
}
