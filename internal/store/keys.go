package store

import (
	"database/sql"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"
)

// Key is the lower-case columns of a unique key. An empty one stands for an
// expression or a condition.
type Key []string

// sqliteKeys has the shape of MySQL's SHOW INDEX.
const sqliteKeys = `SELECT '' AS Key_name, name AS Column_name, 0 AS Non_unique FROM pragma_table_info(?) WHERE pk > 0
UNION ALL SELECT l.name, CASE WHEN l.partial THEN NULL ELSE c.name END, 0
FROM pragma_index_list(?) l, pragma_index_info(l.name) c WHERE l."unique" AND l.origin <> 'pk'`

// UniqueKeys returns the table's unique keys in the order in which an insert
// meets them. They come from the server, since a model need not declare them.
func (m Model) UniqueKeys() ([]Key, error) {
	query, args := "SHOW INDEX FROM "+m.Table(), []any(nil)
	if m.SQLite {
		table := strings.Trim(m.Table(), "`\"")
		query, args = sqliteKeys, []any{table, table}
	}
	rows, err := ConnOf(m.DB).QueryContext(m.DB.Statement.Context, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	dest, text := make([]any, len(names)), map[string]*sql.NullString{}
	for i, name := range names {
		text[name] = new(sql.NullString)
		dest[i] = text[name]
	}
	var keys []Key
	var last string
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return nil, err
		}
		if text["Non_unique"].String != "0" {
			continue
		}
		if name := text["Key_name"].String; len(keys) == 0 || name != last {
			keys, last = append(keys, nil), name
		}
		keys[len(keys)-1] = append(keys[len(keys)-1], strings.ToLower(text["Column_name"].String))
	}
	return keys, rows.Err()
}

// Probe asks for the stored row that has these values in a key's columns.
type Probe struct {
	Row    int // the caller's name for the answer
	Key    Key
	Values []any
}

// probesPerQuery stays under SQLite's limit on the terms of a UNION.
const probesPerQuery = 200

// Find reads fields from the rows that the probes match, by Probe.Row. Each
// probe is a look-up of its own, so the server's collation decides what matches
// and lock takes only the rows that do.
func (m Model) Find(probes []Probe, fields []*schema.Field, lock bool) (map[int]Stored, error) {
	found := make(map[int]Stored, len(probes))
	for chunk := range slices.Chunk(probes, probesPerQuery) {
		if err := m.find(chunk, fields, lock && !m.SQLite, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (m Model) find(probes []Probe, fields []*schema.Field, lock bool, found map[int]Stored) error {
	stmt := &gorm.Statement{DB: m.DB, Context: m.DB.Statement.Context}
	source := ""
	for _, f := range fields {
		source += ", " + stmt.Quote(f.DBName)
	}
	source += " FROM " + m.Table() + " WHERE "
	selects := make([]string, len(probes))
	var vars []any
	for i, p := range probes {
		conditions := make([]string, len(p.Key))
		for j, column := range p.Key {
			conditions[j] = quote(column) + " = ?"
		}
		selects[i] = "SELECT ?" + source + strings.Join(conditions, " AND ")
		if lock {
			selects[i] = "(" + selects[i] + " FOR UPDATE)"
		}
		vars = append(append(vars, p.Row), p.Values...)
	}
	clause.Expr{SQL: strings.Join(selects, " UNION ALL "), Vars: vars}.Build(stmt)

	rows, err := ConnOf(m.DB).QueryContext(stmt.Context, stmt.SQL.String(), stmt.Vars...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var row int
		stored, err := scanStored(rows, fields, &row)
		if err != nil {
			return err
		}
		found[row] = stored
	}
	return rows.Err()
}

// Generated is the numbers that one statement generated for a column in one scope.
type Generated struct {
	ScopeColumn string // empty without a scope
	Scope       any
	Numbers     []any // nil if every row's number is generated
}

// KeepStored rewrites an upsert's assignment so that it leaves a stored number
// alone when it would write the proposed row's number, and that is generated.
func (m Model) KeepStored(a clause.Assignment, zeroIsBlank bool, generated []Generated) clause.Assignment {
	proposed := func(column string) any {
		if m.SQLite {
			return clause.Column{Table: "excluded", Name: column}
		}
		return gorm.Expr("VALUES(?)", clause.Column{Name: column})
	}
	value := a.Value
	if column, ok := value.(clause.Column); ok && column.Table == "excluded" {
		value = proposed(column.Name)
	}
	guard := clause.Expr{SQL: "CASE WHEN COALESCE(?, '') = '' THEN ?", Vars: []any{a.Column, value}}
	if zeroIsBlank {
		guard.SQL = "CASE WHEN COALESCE(?, 0) = 0 THEN ?"
	}
	for _, g := range generated {
		guard.SQL, guard.Vars = guard.SQL+" WHEN (?) = ?", append(guard.Vars, value, proposed(a.Column.Name))
		if g.Numbers != nil {
			guard.SQL, guard.Vars = guard.SQL+" AND ? IN ?", append(guard.Vars, proposed(a.Column.Name), g.Numbers)
		}
		if g.ScopeColumn != "" {
			guard.SQL, guard.Vars = guard.SQL+" AND ? = ?", append(guard.Vars, proposed(g.ScopeColumn), g.Scope)
		}
		guard.SQL, guard.Vars = guard.SQL+" THEN ?", append(guard.Vars, a.Column)
	}
	guard.SQL, guard.Vars = guard.SQL+" ELSE ? END", append(guard.Vars, value)
	return clause.Assignment{Column: a.Column, Value: guard}
}
