package upsert

import (
	"strconv"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/record"
)

// writeMatchAny writes the condition that a key has one of the tuples. A column in which
// they all agree is named once, since most of such a query's time goes into planning its values.
func (f finder) writeMatchAny(stmt *gorm.Statement, key dialect.Key, tuples []tuple) {
	shared, varying := splitColumns(key, tuples)
	seek := f.traits.Seek
	if seek == dialect.SeekByJoin && len(key.Partitions) > 0 {
		seek = dialect.SeekByOr // a join would plan and lock every partition
	}
	if len(varying) > 1 && seek == dialect.SeekByJoin {
		f.writeJoin(stmt, key, tuples)
		return
	}
	for _, at := range shared {
		writeEqual(stmt, key.Columns[at], tuples[0].values[at])
		stmt.WriteString(" AND ")
	}
	columns := pick(key.Columns, varying)
	if len(columns) > 1 && seek == dialect.SeekByOr {
		stmt.WriteString("(")
		writeEach(stmt, tuples, " OR ", func(t tuple) { writeMatch(stmt, columns, pick(t.values, varying)) })
		stmt.WriteString(")")
		return
	}
	writeRow(stmt, columns, func(column string) { stmt.WriteQuoted(column) })
	stmt.WriteString(" IN (")
	writeEach(stmt, tuples, ",", func(t tuple) {
		writeRow(stmt, varying, func(at int) { stmt.AddVar(stmt, t.values[at]) })
	})
	stmt.WriteString(")")
}

// writeJoin names the shared columns in every tuple. On their own they would lead a
// planner that has no statistics to compare each record that has them with each tuple.
func (f finder) writeJoin(stmt *gorm.Statement, key dialect.Key, tuples []tuple) {
	writeRow(stmt, key.Columns, func(column string) { stmt.WriteQuoted(column) })
	stmt.WriteString(" IN (VALUES ")
	// A first row of NULLs gives the values the types of their columns.
	writeRow(stmt, key.Columns, func(column string) {
		stmt.WriteString("(SELECT " + stmt.Quote(column) + " FROM " + f.table + " LIMIT 0)")
	})
	for _, t := range tuples {
		stmt.WriteString(",")
		writeRow(stmt, t.values, func(value any) { stmt.AddVar(stmt, value) })
	}
	stmt.WriteString(")")
}

// splitColumns returns the positions at which all tuples agree, and the others, of which there is at least one.
func splitColumns(key dialect.Key, tuples []tuple) (shared, varying []int) {
	for at := range key.Columns {
		noneLeft := varying == nil && at == len(key.Columns)-1
		if noneLeft || !agreeAt(tuples, at) {
			varying = append(varying, at)
		} else {
			shared = append(shared, at)
		}
	}
	return shared, varying
}

func agreeAt(tuples []tuple, at int) bool {
	first, _ := record.SQLText(tuples[0].values[at])
	for _, t := range tuples[1:] {
		if text, _ := record.SQLText(t.values[at]); text != first {
			return false
		}
	}
	return true
}

// writeBatchOrder makes a read lock the records in the order in which the insert would.
func writeBatchOrder(stmt *gorm.Statement, key dialect.Key, tuples []tuple) {
	stmt.WriteString(" ORDER BY CASE")
	for place, t := range tuples {
		stmt.WriteString(" WHEN ")
		writeMatch(stmt, key.Columns, t.values)
		stmt.WriteString(" THEN " + strconv.Itoa(place))
	}
	stmt.WriteString(" END")
}

func writeMatch(stmt *gorm.Statement, columns []string, values []any) {
	for i, column := range columns {
		if i > 0 {
			stmt.WriteString(" AND ")
		}
		writeEqual(stmt, column, values[i])
	}
}

func writeEqual(stmt *gorm.Statement, column string, value any) {
	stmt.WriteQuoted(column)
	if value == nil {
		stmt.WriteString(" IS NULL")
		return
	}
	stmt.WriteString(" = ")
	stmt.AddVar(stmt, value)
}

// writeRow writes one item as it is, and several in parentheses.
func writeRow[T any](stmt *gorm.Statement, items []T, write func(T)) {
	if len(items) == 1 {
		write(items[0])
		return
	}
	stmt.WriteString("(")
	writeEach(stmt, items, ",", write)
	stmt.WriteString(")")
}

func writeEach[T any](stmt *gorm.Statement, items []T, separator string, write func(T)) {
	for i, item := range items {
		if i > 0 {
			stmt.WriteString(separator)
		}
		write(item)
	}
}

func pick[T any](all []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, at := range positions {
		picked[i] = all[at]
	}
	return picked
}
