package dialect

import (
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
	View      bool              // it shows no keys, though its table may have some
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
}

// Column is what numbering needs to know about a column.
type Column struct {
	Capacity  int64  // the most that it holds; 0 if it is not for integers
	Length    int    // of the longest text that it holds; 0 if its type names none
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

// MayRespell reports whether some column of the engine gives that text back otherwise.
// Most texts need no question about their column.
func MayRespell(d Dialect, text string) bool {
	return d.Traits().RespellsAnyText || someTypeRespells(text)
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
}
