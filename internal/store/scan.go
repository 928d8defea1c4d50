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
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// selectListOf returns what scanRows reads.
func selectListOf(d dialect.Dialect, c dialect.Columns) string {
	code, asText := "NULL", d.Traits().AsText
	if c.Code != "" {
		code = d.Exact(c.Code)
	}
	list := []string{c.Value + asText, c.Max + asText, cmp.Or(c.Min, "0") + asText, c.Step + asText, d.Exact(c.Name), code}
	return strings.Join(list, ", ")
}

// scanRows runs a query of the select list. It returns invalid rows too.
func (s session) scanRows(ctx context.Context, query string, args []any) (found []seqrow.Stored, err error) {
	capacity := s.valueCapacity
	err = dialect.Each(ctx, s.conn, query, args, func(rows *sql.Rows) error {
		if len(found) == 0 {
			if most, known := dialect.Capacity(s.dialect, rows); known {
				capacity = most
			}
		}
		var value, highest, lowest, step, name, code sql.NullString
		if err := rows.Scan(&value, &highest, &lowest, &step, &name, &code); err != nil {
			return err
		}
		r := seqrow.Stored{Row: seqrow.Row{Name: name.String, Code: code.String}, NullCode: !code.Valid, Capacity: capacity}
		r.Value = integerIn(&r, s.columns.Value, value)
		r.Max = integerIn(&r, s.columns.Max, atMostInt64(highest))
		r.Min = integerIn(&r, s.columns.Min, lowest)
		r.Step = integerIn(&r, s.columns.Step, step)
		found = append(found, r)
		return nil
	})
	return found, err
}

// atMostInt64 cuts a value of an unsigned column down to what the library can count to.
func atMostInt64(text sql.NullString) sql.NullString {
	n, err := strconv.ParseUint(text.String, 10, 64)
	if err == nil && n > math.MaxInt64 {
		text.String = strconv.FormatInt(math.MaxInt64, 10)
	}
	return text
}

// integerIn parses a column, and notes in the row the first that holds no integer.
func integerIn(r *seqrow.Stored, column string, text sql.NullString) int64 {
	n, err := strconv.ParseInt(text.String, 10, 64)
	if err != nil && r.Err == nil {
		r.Err = fault.Sequence(fault.ErrInvalidSequence, r.Name,
			"has %s in column %s; set it to a 64-bit integer", cmp.Or(text.String, "NULL"), column)
	}
	return n
}
