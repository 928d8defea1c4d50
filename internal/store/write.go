package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// change is a new value for one column of a locked row.
type change struct {
	name     string
	from, to int64
}

// write makes all the changes, or returns errRowMoved.
func (s session) write(ctx context.Context, column string, changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	query, args := s.updateStatement(column, changes)
	result, err := s.conn.ExecContext(ctx, dialect.WriteLocked(s.dialect, query), args...)
	if err != nil {
		return err
	}
	changed, err := result.RowsAffected()
	if err == nil && changed != int64(len(changes)) {
		return errRowMoved
	}
	return err
}

func (s session) updateStatement(column string, changes []change) (query string, args []any) {
	bind := func(value any) string { return s.dialect.Bind(&args, value) }
	name := s.columns.Name
	if len(changes) == 1 { // the usual case, which a server plans much faster
		c := changes[0]
		query = "UPDATE " + s.table + " SET " + column + " = " + bind(c.to) +
			" WHERE " + name + " = " + bind(c.name) + " AND " + column + " = " + bind(c.from)
		return query, args
	}
	var from, to strings.Builder
	names := make([]string, len(changes))
	for i, c := range changes {
		names[i] = bind(c.name)
		fmt.Fprintf(&from, " WHEN %s THEN %s", names[i], bind(c.from))
		fmt.Fprintf(&to, " WHEN %s THEN %s", names[i], bind(c.to))
	}
	table := s.table
	if s.key != nil {
		table += dialect.UsingKey(s.dialect, *s.key)
	}
	return fmt.Sprintf("UPDATE %s SET %s = CASE %s%s END WHERE %[3]s IN (%[5]s) AND %[2]s = CASE %[3]s%[6]s END",
		table, column, name, &to, strings.Join(names, ", "), &from), args
}
