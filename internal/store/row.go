package store

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"strconv"
	"strings"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

// Row is one row of the sequence table.
type Row struct {
	Name, Code            string
	Value, Min, Max, Step int64
}

// Floor returns the value of a row that has given no number yet.
func (r Row) Floor() int64 { return max(r.Min, 1) - 1 }

// Span returns how many numbers one pass through the row's range has.
func (r Row) Span() int64 { return r.Max - r.Floor() }

// Derived returns the row that is created from r's settings under that name.
func (r Row) Derived(name string) Row {
	r.Name, r.Value, r.Step = name, 0, max(min(r.Step, r.Span()/claimsPerPass), 1)
	return r
}

// Validate refuses settings that can give no number.
func (r Row) Validate() error {
	switch {
	case r.Step < 1:
		return fault.Sequence(fault.ErrInvalidSequence, r.Name, "has step %d; set it to 1 or more", r.Step)
	case r.Max <= r.Floor():
		return fault.Sequence(fault.ErrInvalidSequence, r.Name, "has min %d and max %d; set max to at least min and at least 1", r.Min, r.Max)
	}
	return nil
}

// storedRow is a Row with what a claim needs to know about its storage.
type storedRow struct {
	Row
	nullCode bool
	capacity int64 // the most that the value column holds
	err      error // a column held no integer
}

// top is the highest number that the row can give.
func (r storedRow) top() int64 { return min(r.Max, r.capacity) }

// selectListOf returns what scanRows reads.
func selectListOf(d dialect.Dialect, c dialect.Columns) string {
	code, asText := "NULL", d.Traits().AsText
	if c.Code != "" {
		code = d.Exact(c.Code)
	}
	return strings.Join([]string{c.Value + asText, c.Max + asText, cmp.Or(c.Min, "0") + asText, c.Step + asText, d.Exact(c.Name), code}, ", ")
}

func (s session) scanRows(ctx context.Context, query string, args []any) (found []storedRow, err error) {
	capacity := s.valueCapacity
	err = dialect.Each(ctx, s.conn, query, args, func(rows *sql.Rows) error {
		if len(found) == 0 {
			if most, known := s.dialect.Capacity(rows); known {
				capacity = most
			}
		}
		var value, highest, lowest, step, name, code sql.NullString
		if err := rows.Scan(&value, &highest, &lowest, &step, &name, &code); err != nil {
			return err
		}
		r := storedRow{Row: Row{Name: name.String, Code: code.String}, nullCode: !code.Valid, capacity: capacity}
		if n, err := strconv.ParseUint(highest.String, 10, 64); err == nil && n > math.MaxInt64 {
			highest.String = strconv.FormatInt(math.MaxInt64, 10)
		}
		r.Value, r.Max = r.integer(s.columns.Value, value), r.integer(s.columns.Max, highest)
		r.Min, r.Step = r.integer(s.columns.Min, lowest), r.integer(s.columns.Step, step)
		found = append(found, r)
		return nil
	})
	return found, err
}

func (r *storedRow) integer(column string, text sql.NullString) int64 {
	n, err := strconv.ParseInt(text.String, 10, 64)
	if err != nil && r.err == nil {
		r.err = fault.Sequence(fault.ErrInvalidSequence, r.Name, "has %s in column %s; set it to a 64-bit integer", cmp.Or(text.String, "NULL"), column)
	}
	return n
}
