package gormfill

import (
	"slices"
	"strings"

	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// proposal is the records of an upsert, seen through the table's unique keys.
//
// For one record, a key that holds a generated value is fresh: no stored record
// may match it. Any other key is natural, and one may.
type proposal struct {
	sent     clause.Values
	position map[string]int // of each lower-case column in sent
	keys     []proposedKey

	// By record:
	generated   [][]*cell
	mayHit      []bool
	hasFreshKey []bool
}

// proposedKey is a key with the values that the records have for it.
type proposedKey struct {
	dialect.Key
	hittable       bool // otherwise a match is an error
	fresh, natural []probe
}

// probe is one record's values for a key.
type probe struct {
	record   int
	values   []any
	identity string // equal for equal values
}

// newProposal takes a nil hittable to mean every key.
func newProposal(n *numbering, sent clause.Values, table *dialect.Table, hittable func(dialect.Key) bool) *proposal {
	count := len(n.records)
	p := &proposal{sent: sent, position: map[string]int{}, generated: make([][]*cell, count), mayHit: make([]bool, count), hasFreshKey: make([]bool, count)}
	for i, column := range sent.Columns {
		p.position[strings.ToLower(column.Name)] = i
	}
	for i := range n.cells {
		c := &n.cells[i]
		p.generated[c.record] = append(p.generated[c.record], c)
	}
	var keys []dialect.Key
	if table != nil && !table.View {
		keys = table.Keys
	} else { // the server does not tell, and the model may know only some
		keys = declaredKeys(n.model.schema)
		p.mayHit = slices.Repeat([]bool{true}, count)
	}
	if hittable != nil && !slices.ContainsFunc(keys, hittable) {
		hittable, p.mayHit = nil, slices.Repeat([]bool{true}, count)
	}
	for _, key := range keys {
		p.add(n.model.schema, proposedKey{Key: key, hittable: hittable == nil || hittable(key)})
	}
	return p
}

// targetOf returns a test for the conflict's target, or nil if it has none.
func targetOf(conflict clause.OnConflict) func(dialect.Key) bool {
	switch {
	case conflict.OnConstraint != "":
		return func(key dialect.Key) bool {
			return strings.EqualFold(key.Name, strings.Trim(conflict.OnConstraint, `"`))
		}
	case len(conflict.Columns) == 0:
		return nil
	}
	return func(key dialect.Key) bool {
		return len(key.Columns) == len(conflict.Columns) &&
			!slices.ContainsFunc(conflict.Columns, func(c clause.Column) bool { return !hasColumn(key.Columns, c.Name) })
	}
}

func hasColumn(columns []string, name string) bool {
	return slices.ContainsFunc(columns, func(column string) bool { return strings.EqualFold(column, name) })
}

func declaredKeys(s *schema.Schema) (keys []dialect.Key) {
	if len(s.PrimaryFieldDBNames) > 0 {
		keys = append(keys, dialect.Key{Columns: s.PrimaryFieldDBNames, Primary: true})
	}
	for _, f := range s.Fields {
		if f.Unique && f.DBName != "" {
			keys = append(keys, dialect.Key{Columns: []string{f.DBName}})
		}
	}
	return keys
}

func (p *proposal) add(s *schema.Schema, key proposedKey) {
	at, byServer := p.positionsOf(key.Columns), make([]bool, len(key.Columns))
	for i, column := range key.Columns {
		byServer[i] = slices.ContainsFunc(s.Fields, func(f *schema.Field) bool { return f.AutoIncrement && strings.EqualFold(f.DBName, column) })
	}
	for i := range p.generated {
		fresh := slices.ContainsFunc(p.generated[i], func(c *cell) bool { return hasColumn(key.Columns, c.field.column.DBName) })
		probe, canMatch := p.probe(i, at, byServer, key.NullsMatch && !fresh)
		p.mayHit[i] = p.mayHit[i] || canMatch && !fresh && key.hittable
		switch {
		case probe.values == nil:
		case fresh:
			key.fresh, p.hasFreshKey[i] = append(key.fresh, probe), true
		default:
			key.natural = append(key.natural, probe)
		}
	}
	p.keys = append(p.keys, key)
}

func (p *proposal) positionOf(column string) int {
	if at, ok := p.position[strings.ToLower(column)]; ok {
		return at
	}
	return -1
}

func (p *proposal) positionsOf(columns []string) []int {
	at := make([]int, len(columns))
	for i, column := range columns {
		at[i] = p.positionOf(column)
	}
	return at
}

// withColumnsOf adds to columns the field's own, and then those of its scopes that are sent.
func (p *proposal) withColumnsOf(columns []string, f *field) []string {
	if !hasColumn(columns, f.column.DBName) {
		columns = append(columns, f.column.DBName)
	}
	for _, scope := range f.inputs.scopes {
		if scope.stored() && p.positionOf(scope.field.DBName) >= 0 && !hasColumn(columns, scope.field.DBName) {
			columns = append(columns, scope.field.DBName)
		}
	}
	return columns
}

// became reports whether what was found for record i holds all that was generated for it.
func (p *proposal) became(i int, found map[int]record) bool {
	stored, ok := found[i]
	return ok && !slices.ContainsFunc(p.generated[i], func(c *cell) bool { return !c.isIn(stored) })
}

// value returns what the INSERT sends at a position, unless the server works it out.
func (p *proposal) value(i, at int) (any, bool) {
	if at < 0 {
		return nil, false
	}
	_, computed := p.sent.Values[i][at].(clause.Expression)
	return p.sent.Values[i][at], !computed
}

// probe returns record i's values at these positions, or none if one is a NULL that matches
// nothing or is left to the server. autoIncrement marks the columns where that means a new value.
func (p *proposal) probe(i int, at []int, autoIncrement []bool, nullsMatch bool) (found probe, canMatch bool) {
	found.record = i
	values := make([]any, 0, len(at))
	for j := range at {
		v, sent := p.value(i, at[j])
		text, notNull := sqlText(v)
		if !notNull {
			v = nil
		}
		if sent && !notNull && !nullsMatch || autoIncrement[j] && (!sent || text == "0") {
			return found, false
		}
		if sent {
			values, found.identity = append(values, v), found.identity+text+"\x00"
		}
	}
	if len(values) == len(at) {
		found.values = values
	}
	return found, true
}

// collision returns a record whose fresh key another one of the batch has too.
func (p *proposal) collision() (int, bool) {
	for _, key := range p.keys {
		if len(key.fresh) == 0 || key.Where != "" {
			continue
		}
		taken := make(map[string]bool, len(key.fresh)+len(key.natural))
		for _, probe := range key.natural {
			taken[probe.identity] = true
		}
		for _, probe := range key.fresh {
			if taken[probe.identity] && !slices.ContainsFunc(p.generated[probe.record], func(c *cell) bool { return c.spare }) {
				return probe.record, true
			}
			taken[probe.identity] = true
		}
	}
	return 0, false
}

// addRepeats adds to found the earlier record of the batch that one would hit.
func (p *proposal) addRepeats(found map[int]record, records []record) {
	for _, key := range p.keys {
		if !key.hittable || key.Where != "" {
			continue
		}
		first := map[string]int{}
		for _, probe := range key.natural {
			earlier, repeats := first[probe.identity]
			if _, stored := found[probe.record]; !repeats {
				first[probe.identity] = probe.record
			} else if !stored {
				found[probe.record] = records[earlier]
			}
		}
	}
}

func (p *proposal) allFresh() bool { return !slices.Contains(p.hasFreshKey, false) }

func (p *proposal) hasNaturalKeys() bool {
	return slices.ContainsFunc(p.keys, func(key proposedKey) bool { return len(key.natural) > 0 })
}

// isHitOnlyBy reports whether a record that is hit has these columns' values already.
func (p *proposal) isHitOnlyBy(columns []*schema.Field) bool {
	return len(p.keys) > 0 && !slices.ContainsFunc(p.keys, func(key proposedKey) bool {
		return key.hittable && slices.ContainsFunc(columns, func(c *schema.Field) bool { return !hasColumn(key.Columns, c.DBName) })
	})
}

// holdersOfFreshKeys returns the records whose stored record has a value that was
// generated for one of their keys.
func (p *proposal) holdersOfFreshKeys(found map[int]record) (holders []int) {
	for i, cells := range p.generated {
		stored, ok := found[i]
		if ok && slices.ContainsFunc(cells, func(c *cell) bool {
			return c.isIn(stored) && slices.ContainsFunc(p.keys, func(key proposedKey) bool {
				return hasColumn(key.Columns, c.field.column.DBName) && (len(key.Columns) == 1 || !p.mayHit[i])
			})
		}) {
			holders = append(holders, i)
		}
	}
	return holders
}
