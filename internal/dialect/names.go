package dialect

import (
	"regexp"
	"strings"
)

const identifier = "(`(?:[^`]|``)*`|\"(?:[^\"]|\"\")*\"|[^\\s.]+)"

var tableName = regexp.MustCompile(`^\s*(?:` + identifier + `\.){0,2}` + identifier)

// SplitTable returns the unquoted parts of a table as a statement names it,
// without any alias that follows. Of PostgreSQL's three parts it returns the last two.
func SplitTable(table string) (database, name string) {
	m := tableName.FindStringSubmatch(table)
	if m == nil {
		return "", ""
	}
	return unquote(m[1]), unquote(m[2])
}

// QuoteTable quotes a name of the form "table" or "database.table".
func QuoteTable(d Dialect, name string) string {
	if database, table, ok := strings.Cut(name, "."); ok {
		return d.Quote(database) + "." + d.Quote(table)
	}
	return d.Quote(name)
}

func unquote(name string) string {
	quoted := len(name) >= 2 && (name[0] == '`' || name[0] == '"')
	if !quoted {
		return name
	}
	mark := name[:1]
	return strings.ReplaceAll(name[1:len(name)-1], mark+mark, mark)
}

func quoteWith(mark, name string) string {
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}
