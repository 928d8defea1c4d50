package dialect

import (
	"context"
	"database/sql"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var (
	mysqlTableOptions  = regexp.MustCompile(`(?m)^\).* ENGINE=.*`)
	mysqlNextKey       = regexp.MustCompile("^(?:[^'`]|'[^']*'|`[^`]*`)*?\\bAUTO_INCREMENT=(\\d+)") // outside quotes
	mysqlAutoIncrement = regexp.MustCompile(`^[^']* AUTO_INCREMENT\b`)                              // a quote would open a comment
	mariaDBNextValue   = regexp.MustCompile(`^[^']* DEFAULT \(?nextval\((` + identifier + `(?:\.` + identifier + `)?)\)`)
)

// Issued reads the table's definition, because MySQL 8 lets information_schema be a day old.
func (m *mysql) Issued(ctx context.Context, conn Conn, table, column string) (Issued, error) {
	table = tableName.FindString(table)
	ddl, err := showCreateTable(ctx, conn, table)
	if m.Classify(err) == Denied {
		return Issued{Denied: "the definition of " + table}, nil
	}
	if err != nil {
		return Issued{}, err
	}
	definition := definitionOf(ddl, column)
	if call := mariaDBNextValue.FindStringSubmatch(definition); call != nil {
		return m.issuedBefore(ctx, conn, "sequence "+call[1], "SELECT next_not_cached_value FROM "+call[1]+" LIMIT 1")
	}
	options := mysqlTableOptions.FindString(ddl)
	switch {
	case options == "" && definition != "": // An sql_mode such as ANSI hides the table's options.
		database, name := SplitTable(table)
		const query = "SELECT t.auto_increment FROM information_schema.tables t JOIN information_schema.columns c" +
			" ON c.table_schema = t.table_schema AND c.table_name = t.table_name AND c.extra LIKE '%auto_increment%'" +
			" WHERE t.table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND t.table_name = ? AND c.column_name = ? LIMIT 1"
		return m.issuedBefore(ctx, conn, "the definition of "+table, query, database, name, column)
	case mysqlAutoIncrement.MatchString(definition):
		if next := mysqlNextKey.FindStringSubmatch(options); next != nil {
			return Issued{Last: before(next[1])}, nil
		}
	}
	return Issued{}, nil
}

// issuedBefore runs a query of the next key, which reads source.
func (m *mysql) issuedBefore(ctx context.Context, conn Conn, source, query string, args ...any) (Issued, error) {
	var next sql.NullString
	_, err := One(ctx, conn, query, args, &next)
	if m.Classify(err) == Denied {
		return Issued{Denied: source}, nil
	}
	return Issued{Last: before(next.String)}, err
}

// before returns the key before the one in text, or 0 if that holds none.
func before(text string) int64 {
	next, _ := strconv.ParseUint(text, 10, 64)
	return int64(min(max(next, 1)-1, math.MaxInt64))
}

// definitionOf returns what follows a column's name in a table's definition.
func definitionOf(ddl, column string) string {
	for line := range strings.Lines(ddl) {
		line = strings.TrimSpace(line)
		name := firstIdentifier.FindString(line)
		if strings.EqualFold(unquote(name), column) {
			return line[len(name):]
		}
	}
	return ""
}

var firstIdentifier = regexp.MustCompile(`^` + identifier)

// showCreateTable also works on a view, whose answer has more columns.
func showCreateTable(ctx context.Context, conn Conn, table string) (ddl string, err error) {
	err = Each(ctx, conn, "SHOW CREATE TABLE "+table, nil, func(rows *sql.Rows) error {
		columns, err := rows.Columns()
		if err != nil {
			return err
		}
		var ignored sql.RawBytes
		return rows.Scan([]any{&ignored, &ddl, &ignored, &ignored}[:min(len(columns), 4)]...)
	})
	return ddl, err
}
