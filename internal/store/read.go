package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/seqplugin/seqplugin/internal/fault"
)

// Row is one row of the sequence table.
type Row struct {
	Name, Code            string
	Value, Min, Max, Step int64
}

// floor is the value of a row that has given no number yet.
func (r Row) floor() int64 { return max(r.Min, 1) - 1 }

// Span returns how many numbers one pass through the row's range has.
func (r Row) Span() int64 { return r.Max - r.floor() }

// Validate refuses settings that can give no number.
func (r Row) Validate() error {
	switch {
	case r.Step < 1:
		return fault.Sequence(fault.ErrInvalidSequence, r.Name, "has step %d; set it to 1 or more", r.Step)
	case r.Max <= r.floor():
		return fault.Sequence(fault.ErrInvalidSequence, r.Name, "has min %d and max %d; set max to at least min and at least 1", r.Min, r.Max)
	}
	return nil
}

// storedRow is a Row with what the claim needs to know about its storage.
type storedRow struct {
	Row
	codeHex  sql.NullString // compares the code exactly, whatever its collation
	capacity int64          // the most that the value column holds
	err      error          // a column held no integer
}

// top is the highest number that the row can give.
func (r storedRow) top() int64 { return min(r.Max, r.capacity) }

// query reads rows, and the most that both the value and the max column hold.
func (t *Table) query(ctx context.Context, conn Conn, tail string, args ...any) ([]storedRow, int64, error) {
	q := t.quoted
	code := cmp.Or(q.Code, "''")
	rows, err := conn.QueryContext(ctx, fmt.Sprintf("SELECT %s, %s, %s, %s, %s, %s, HEX(%s) FROM %s %s",
		q.Value, q.Max, cmp.Or(q.Min, "0"), q.Step, q.Name, code, code, q.Table, tail), args...)
	if err != nil {
		return nil, 0, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, 0, err
	}
	valueCapacity, maxCapacity := capacity(types[0], t.config.SQLite), capacity(types[1], t.config.SQLite)

	var found []storedRow
	for rows.Next() {
		var value, highest, lowest, step, name, code sql.NullString
		r := storedRow{capacity: valueCapacity}
		if err := rows.Scan(&value, &highest, &lowest, &step, &name, &code, &r.codeHex); err != nil {
			return nil, 0, err
		}
		r.Name, r.Code = name.String, code.String
		if n, err := strconv.ParseUint(highest.String, 10, 64); err == nil && n > math.MaxInt64 {
			highest.String = strconv.FormatInt(math.MaxInt64, 10)
		}
		r.Value, r.Max = r.integer(q.Value, value), r.integer(q.Max, highest)
		r.Min, r.Step = r.integer(q.Min, lowest), r.integer(q.Step, step)
		found = append(found, r)
	}
	return found, min(valueCapacity, cmp.Or(maxCapacity, math.MaxInt64)), rows.Err()
}

func (r *storedRow) integer(column string, text sql.NullString) int64 {
	n, err := strconv.ParseInt(text.String, 10, 64)
	if err != nil && r.err == nil {
		r.err = fault.Sequence(fault.ErrInvalidSequence, r.Name, "has %s in column %s; set it to a 64-bit integer", cmp.Or(text.String, "NULL"), column)
	}
	return n
}

// errNoRow marks an ErrNotFound that inserting the row would cure.
var errNoRow = errors.New("has no row")

// read returns the named row if claims can be made on it.
func (t *Table) read(ctx context.Context, conn Conn, name, lock string) (storedRow, error) {
	rows, _, err := t.query(ctx, conn, "WHERE "+t.quoted.Name+" = ?"+lock, name)
	switch {
	case err != nil:
		return storedRow{}, err
	case len(rows) == 0:
		return storedRow{}, fault.Sequence(fault.ErrNotFound, name, "%w in %s; check the name, or create it with Setup or Define", errNoRow, t.quoted.Table)
	case len(rows) > 1:
		return storedRow{}, fault.Sequence(fault.ErrInvalidSequence, name, "has %d rows; keep the one with the highest value and make %s the primary key", len(rows), t.quoted.Name)
	}
	row := rows[0]
	switch {
	case row.Name != name:
		// Two spellings would be two counters, each blind to the other's rules.
		return row, fault.Sequence(fault.ErrNotFound, name, "is spelled %q in %s; use that spelling", row.Name, t.quoted.Table)
	case row.capacity == 0:
		return row, fault.Sequence(fault.ErrInvalidSequence, name, "is counted in column %s, which is not an integer; make it a bigint", t.quoted.Value)
	}
	return row, cmp.Or(row.err, row.Validate())
}

// Find returns the named row, and whether there is one.
func (t *Table) Find(ctx context.Context, name string) (Row, bool, error) {
	var row storedRow
	err := t.onSession(ctx, name, func(ctx context.Context, conn Conn) (err error) {
		row, err = t.read(ctx, conn, name, "")
		return err
	})
	if errors.Is(err, errNoRow) {
		return Row{}, false, nil
	}
	return row.Row, err == nil, err
}

// List returns every row in name order, invalid ones too.
func (t *Table) List(ctx context.Context) ([]Row, error) {
	var stored []storedRow
	err := t.onSession(ctx, "", func(ctx context.Context, conn Conn) (err error) {
		stored, _, err = t.query(ctx, conn, "ORDER BY "+t.quoted.Name)
		return err
	})
	rows := make([]Row, len(stored))
	for i, r := range stored {
		rows[i] = r.Row
	}
	return rows, err
}

// Capacity returns the largest max that the table can store and count up to.
func (t *Table) Capacity(ctx context.Context) (most int64, err error) {
	err = t.onSession(ctx, "", func(ctx context.Context, conn Conn) (err error) {
		_, most, err = t.query(ctx, conn, "LIMIT 0")
		return err
	})
	return most, err
}
