package upsert

import (
	"slices"
	"strings"

	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/record"
)

// sentValues is the VALUES of the INSERT.
type sentValues struct {
	lines    [][]any        // by record
	position map[string]int // of each column, by its lower-case name
}

func newSentValues(values clause.Values) sentValues {
	position := make(map[string]int, len(values.Columns))
	for i, column := range values.Columns {
		position[strings.ToLower(column.Name)] = i
	}
	return sentValues{lines: values.Values, position: position}
}

func (s sentValues) sends(column string) bool {
	_, ok := s.position[strings.ToLower(column)]
	return ok
}

// columns returns a reader of the named columns.
func (s sentValues) columns(names ...string) sentColumns {
	list := make([]sentColumn, len(names))
	for i, name := range names {
		position, listed := s.position[strings.ToLower(name)]
		list[i] = sentColumn{name: name, position: position, listed: listed}
	}
	return sentColumns{lines: s.lines, list: list}
}

// sentColumns reads what the INSERT sends for some columns.
type sentColumns struct {
	lines      [][]any
	list       []sentColumn
	nullsMatch bool // a NULL is a value like any other
}

type sentColumn struct {
	name          string
	position      int
	listed        bool // in the INSERT
	autoIncrement bool // a zero, or no value, stands for a new one
}

// withAutoIncrement marks the columns that the model says the server counts up.
func (c sentColumns) withAutoIncrement(s *schema.Schema) sentColumns {
	for i, column := range c.list {
		c.list[i].autoIncrement = slices.ContainsFunc(s.Fields, func(f *schema.Field) bool {
			return f.AutoIncrement && strings.EqualFold(f.DBName, column.name)
		})
	}
	return c
}

// tuple is one record's values for some columns.
type tuple struct {
	record   int
	values   []any  // nil if one is left to the server, or is a NULL that matches nothing
	identity string // equal for equal values
}

func (t tuple) known() bool { return t.values != nil }

// of returns the values of record i.
func (c sentColumns) of(i int) tuple {
	values, _ := c.match(i)
	return values
}

// match also reports whether a stored record can have them, which it may even if they are not known.
func (c sentColumns) match(i int) (_ tuple, canMatch bool) {
	values := make([]any, 0, len(c.list))
	identity := make([]byte, 0, 128)
	for _, column := range c.list {
		value, sent := column.in(c.lines[i])
		text, notNull := record.SQLText(value)
		if !notNull {
			value = nil
		}
		matchesNothing := sent && !notNull && !c.nullsMatch
		getsNewValue := column.autoIncrement && (!sent || text == "0")
		if matchesNothing || getsNewValue {
			return tuple{record: i, identity: string(identity)}, false
		}
		if sent {
			values = append(values, value)
			identity = append(append(identity, text...), 0)
		}
	}
	if len(values) < len(c.list) {
		values = nil
	}
	return tuple{record: i, values: values, identity: string(identity)}, true
}

// in returns the column's value in a line, unless the server works it out.
func (c sentColumn) in(line []any) (value any, sent bool) {
	if !c.listed {
		return nil, false
	}
	_, computed := line[c.position].(clause.Expression)
	return line[c.position], !computed
}

// tuplesOf returns the tuples of the wanted records.
func tuplesOf(all []tuple, wanted func(record int) bool) (tuples []tuple) {
	for _, t := range all {
		if wanted(t.record) {
			tuples = append(tuples, t)
		}
	}
	return tuples
}
