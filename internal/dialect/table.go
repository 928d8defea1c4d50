package dialect

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Table is what the server says about a table.
type Table struct {
	Name      string            // quoted, and the same table on every connection
	Columns   map[string]Column // by lower-case name
	Keys      []Key             // the unique ones, in the order in which an insert meets them
	View      bool              // it shows no keys, though its table may have some
	RollsBack bool
	Durable   bool // it outlives a crash
}

// Key is a unique key.
type Key struct {
	Name    string
	Columns []string // an empty one stands for an expression
	Where   string   // the condition of a partial key
	Primary bool

	Partitions []string // its names in the table's partitions, where those differ
	NullsMatch bool     // a NULL is a value like any other
}

// Column is what numbering needs to know about a column.
type Column struct {
	Capacity int64 // the most that it holds; 0 if it is not for integers

	Respell Respell // nil if it gives every text back as it was sent

	DropsZone bool           // it keeps what the clock of a time shows, and not the instant
	Date      bool           // it holds a calendar date
	Zone      *time.Location // in which the driver takes that date from a time; nil for the time's own
	Rounds    time.Duration  // it rounds times to this; 0 if it cuts them off

	AlwaysGenerated bool // it refuses values from the client
}

// Column returns the named column, and whether there is one. t may be nil.
func (t *Table) Column(name string) (Column, bool) {
	if t == nil {
		return Column{}, false
	}
	column, ok := t.Columns[strings.ToLower(name)]
	return column, ok
}

var (
	integerType = regexp.MustCompile(`^\s*(?:unsigned )?(tinyint|smallint|mediumint|int|integer|bigint|int2|int4|int8)\b`)
	decimalType = regexp.MustCompile(`^\s*(?:unsigned )?(?:decimal|numeric)\s*(?:\((\d+)(?:,\s*0)?\)|$)`)
	integerBits = map[string]int{
		"tinyint": 8, "smallint": 16, "int2": 16, "mediumint": 24, "int": 32, "integer": 32, "int4": 32, "bigint": 64, "int8": 64,
	}
)

// MaxOfType returns the most that an SQL type holds, or 0 if it is not for integers.
func MaxOfType(sqlType string) int64 {
	sqlType = strings.ToLower(sqlType)
	if m := integerType.FindStringSubmatch(sqlType); m != nil {
		return MaxInteger(integerBits[m[1]], strings.Contains(sqlType, "unsigned"))
	}
	m := decimalType.FindStringSubmatch(sqlType)
	if m == nil {
		return 0
	}
	digits, err := strconv.Atoi(m[1])
	if err == nil && digits <= 18 {
		return int64(math.Pow10(digits)) - 1
	}
	return math.MaxInt64
}

// MaxInteger returns the largest int64 that an integer of that width holds.
func MaxInteger(bits int, unsigned bool) int64 {
	if unsigned {
		bits++
	}
	return math.MaxInt64 >> (64 - min(bits, 64))
}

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

// addKeyColumn appends the column to the last key, or to a new one if key is another.
func (t *Table) addKeyColumn(key Key, column string) {
	if len(t.Keys) == 0 || t.Keys[len(t.Keys)-1].Name != key.Name {
		t.Keys = append(t.Keys, key)
	}
	last := &t.Keys[len(t.Keys)-1]
	last.Columns = append(last.Columns, column)
}

var fractionDigits = regexp.MustCompile(`\((\d)\)`)

// precisionOf returns the smallest step of a time type such as datetime(3).
func precisionOf(sqlType string, otherwise time.Duration) time.Duration {
	m := fractionDigits.FindStringSubmatch(sqlType)
	if m == nil {
		return otherwise
	}
	return time.Second / time.Duration(math.Pow10(int(m[1][0]-'0')))
}

// QuoteTable quotes a name of the form "table" or "database.table".
func QuoteTable(d Dialect, name string) string {
	if database, table, ok := strings.Cut(name, "."); ok {
		return d.Quote(database) + "." + d.Quote(table)
	}
	return d.Quote(name)
}
