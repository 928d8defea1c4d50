package store

import (
	"context"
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
	newValue := s.newValue(column, changes, &args)
	pairs := make([]string, len(changes))
	for i, c := range changes {
		pairs[i] = "(" + bind(c.name) + ", " + bind(c.from) + ")"
	}
	return "UPDATE " + s.tableByKey() + " SET " + column + " = " + newValue +
		" WHERE (" + name + ", " + column + ") IN (" + s.dialect.Traits().Tuples + strings.Join(pairs, ", ") + ")", args
}

// effect is what a change does to its column: it adds n, or sets it to n.
type effect struct {
	n    int64
	adds bool
}

func (c change) effect() effect {
	if c.from < 0 { // the difference could overflow
		return effect{n: c.to}
	}
	return effect{n: c.to - c.from, adds: true}
}

// newValue returns the SQL for the column's new value. A server tries the branches of a
// CASE one by one for each row, so rows that move by as much share one.
func (s session) newValue(column string, changes []change, args *[]any) string {
	var distinct []effect
	namesOf := map[effect][]string{}
	for _, c := range changes {
		e := c.effect()
		if namesOf[e] == nil {
			distinct = append(distinct, e)
		}
		namesOf[e] = append(namesOf[e], c.name)
	}
	valueOf := func(e effect) string {
		if e.adds {
			return column + " + " + s.dialect.Bind(args, e.n)
		}
		return s.dialect.Bind(args, e.n)
	}
	if len(distinct) == 1 {
		return valueOf(distinct[0])
	}
	var branches strings.Builder
	for _, e := range distinct[1:] {
		branches.WriteString(" WHEN " + s.nameIn(args, namesOf[e]) + " THEN " + valueOf(e))
	}
	return "CASE" + branches.String() + " ELSE " + valueOf(distinct[0]) + " END"
}
