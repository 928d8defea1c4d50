package dialect

import (
	"context"
	"database/sql"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Table is what the server says about a table.
type Table struct {
	Name      string            // quoted, and the same table on every connection
	Columns   map[string]Column // by lower-case name
	Keys      []Key             // the unique ones, in the order in which an insert meets them
	Indexes   []Key             // the others that keep their columns in order
	Guarded   bool              // row-level security applies to the user
	View      bool              // a view lists no keys, though its table may have some
	Partition bool              // it is a partition of another table
	RollsBack bool
	Durable   bool // it outlives a crash
}

// Key is a unique key or a plain index.
type Key struct {
	Name    string
	Columns []string // an empty one stands for an expression
	Where   string   // the condition of a partial key
	Primary bool

	Partitions []string // its names in the table's partitions, where those differ
	NullsMatch bool     // a NULL is a value like any other
	Invisible  bool     // the server enforces it, but no query may name it
	OnPrefix   bool     // it compares only the start of a column
	WideText   bool     // one of its columns has WideText
}

// Has reports whether the key holds the named column.
func (k Key) Has(column string) bool { return HasColumn(k.Columns, column) }

// HasColumn reports whether the named column is among columns, in any letter case.
func HasColumn(columns []string, column string) bool {
	return slices.ContainsFunc(columns, func(name string) bool { return strings.EqualFold(name, column) })
}

// Column is what numbering needs to know about a column.
type Column struct {
	Capacity  int64  // the most that it holds; 0 if it is not for integers
	Length    int    // of the longest text that it holds; 0 if its type names none
	WideText  bool   // its character set, such as UTF-16, spells even ASCII otherwise than UTF-8 does
	KeyLength string // what follows its name in an index, which MySQL needs for TEXT and BLOB

	Respell Respell // nil if it gives every text back as it was sent

	DropsZone bool           // it keeps what the clock of a time shows, and not the instant
	Date      bool           // it holds a calendar date
	Zone      *time.Location // in which the driver takes that date from a time; nil for the time's own
	Truncates time.Duration  // the driver first cuts times off to this
	Rounds    time.Duration  // it rounds times to this; 0 if it cuts them off

	AlwaysGenerated bool // it refuses values from the client
	Denied          bool // the user may not SELECT it
}

// Column returns the named column, and whether there is one. t may be nil.
func (t *Table) Column(name string) (Column, bool) {
	if t == nil {
		return Column{}, false
	}
	column, ok := t.Columns[strings.ToLower(name)]
	return column, ok
}

// Denies reports whether the user is known to lack the right to read the named column. t may be nil.
func (t *Table) Denies(name string) bool {
	column, _ := t.Column(name)
	return column.Denied
}

// addKeyColumn appends the column to the last key, or to a new one if key is another.
func (t *Table) addKeyColumn(key Key, unique bool, column string) {
	keys := &t.Indexes
	if unique {
		keys = &t.Keys
	}
	if len(*keys) == 0 || (*keys)[len(*keys)-1].Name != key.Name {
		*keys = append(*keys, key)
	}
	last := &(*keys)[len(*keys)-1]
	last.Columns = append(last.Columns, column)
	last.WideText = last.WideText || t.Columns[strings.ToLower(column)].WideText
}

// Issued is how far the server itself has numbered a column, as by AUTO_INCREMENT.
type Issued struct {
	Last   int64  // one below the key that it would give next; 0 if it gives none
	Denied string // what the user would have to read to know that, but may not
}

// TableNames returns the names, in lower case, of the tables and views in the schema of another table.
func TableNames(ctx context.Context, d Dialect, conn Conn, beside string) (map[string]bool, error) {
	query := "SELECT name FROM sqlite_master"
	var args []any
	if _, isSQLite := d.(sqlite); !isSQLite {
		schema, _ := SplitTable(beside)
		query = "SELECT table_name FROM information_schema.tables WHERE table_schema = " + d.Bind(&args, schema)
	}
	names := map[string]bool{}
	return names, Each(ctx, conn, d.Select(Read{Selects: []string{query}}), args, func(rows *sql.Rows) error {
		var name string
		err := rows.Scan(&name)
		names[strings.ToLower(name)] = true
		return err
	})
}

// Namesake is a table of the sequence table's name in another schema.
type Namesake struct {
	Name     string // as in Table
	Readable bool
}

// ForeignKey says that the Columns of a table refer to the Key of its Parent.
type ForeignKey struct {
	Columns []string
	Parent  string // quoted
	Key     Key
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

// The name of an SQL type, such as char(5) or int unsigned, tells what a column does with a value.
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

var textType = regexp.MustCompile(`(?i)^\s*(?:varchar|char|character|character varying|varbinary|binary)\s*\((\d+)\)`)

// LengthOfType returns the longest text that an SQL type holds, or 0 if it names no length.
func LengthOfType(sqlType string) (length int) {
	if m := textType.FindStringSubmatch(sqlType); m != nil {
		length, _ = strconv.Atoi(m[1])
	}
	return length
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

// Respell returns a text as a column gives it back, which may be in another form than it was sent.
type Respell func(text string) string

// MayRespell reports whether some column of the engine gives the text back in another form.
// If none does, the catalog need not be asked about the column.
func MayRespell(d Dialect, text string) bool {
	return d.Traits().RespellsAnyText || unpadded(text) != text || standardUUID(text) != text || plainInteger(text) != text
}

var (
	charColumn   = regexp.MustCompile(`^(char|character|bpchar)(\(|$)`)
	binaryColumn = regexp.MustCompile(`^binary\((\d+)\)`)
	enumMember   = regexp.MustCompile(`'((?:[^']|'')*)'`)
)

// respellOf returns how a server's column of that type changes a text, or nil if it does not.
func respellOf(sqlType string) Respell {
	binary := binaryColumn.FindStringSubmatch(sqlType)
	switch {
	case charColumn.MatchString(sqlType):
		return unpadded
	case sqlType == "uuid":
		return standardUUID
	case MaxOfType(sqlType) > 0:
		return plainInteger
	case strings.HasPrefix(sqlType, "enum("):
		return memberOf(sqlType)
	case binary != nil:
		size, _ := strconv.Atoi(binary[1])
		return func(text string) string { return text + strings.Repeat("\x00", max(size-len(text), 0)) }
	}
	return nil
}

// unpadded drops the spaces that one engine adds to a CHAR, and another removes.
func unpadded(text string) string { return strings.TrimRight(text, " ") }

var (
	uuidDigits      = regexp.MustCompile(`^[0-9a-f]{32}$`)
	uuidPunctuation = strings.NewReplacer("-", "", "{", "", "}", "")
)

func standardUUID(text string) string {
	if len(text) < 32 {
		return text
	}
	digits := strings.ToLower(uuidPunctuation.Replace(text))
	if !uuidDigits.MatchString(digits) {
		return text
	}
	return digits[:8] + "-" + digits[8:12] + "-" + digits[12:16] + "-" + digits[16:20] + "-" + digits[20:]
}

// plainInteger is the Respell of an integer column.
func plainInteger(text string) string {
	if text == "" || !strings.ContainsAny(text[:1], " +-0123456789") { // a failure to parse would allocate
		return text
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return text
	}
	return strconv.FormatInt(n, 10)
}

// memberOf spells a text as the ENUM's member that the server takes it for.
func memberOf(sqlType string) Respell {
	var members []string
	for _, match := range enumMember.FindAllStringSubmatch(sqlType, -1) {
		members = append(members, strings.ReplaceAll(match[1], "''", "'"))
	}
	return func(text string) string {
		text = unpadded(text)
		found := text
		for _, member := range members {
			if member == text { // a binary collation may have both spellings
				return member
			}
			if strings.EqualFold(member, text) {
				found = member
			}
		}
		return found
	}
}
