package gormfill

import (
	"cmp"
	"database/sql/driver"
	"slices"
	"strconv"
	"strings"

	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// guard rewrites an upsert so that it fails if it hits a record by a fresh key or
// a twin, and never puts a generated number over a stored one.
type guard struct{ *upsert }

func (g guard) dialect() dialect.Dialect { return g.numbering.target.sequences.Dialect() }

func (g guard) applyTo(conflict clause.OnConflict) clause.OnConflict {
	conflict.UpdateAll, conflict.DoUpdates = false, slices.Clone(conflict.DoUpdates)
	movable, orderMatters := -1, false
	for i, a := range conflict.DoUpdates {
		switch value := a.Value.(type) { // a plain value is the caller's own
		case clause.Column:
			conflict.DoUpdates[i].Value = g.keepingStored(a)
			orderMatters = orderMatters || value.Table != "excluded"
			if _, unguarded := conflict.DoUpdates[i].Value.(clause.Column); unguarded && value.Name == a.Column.Name {
				movable = i
			}
		case clause.Expression:
			conflict.DoUpdates[i].Value, orderMatters = g.keepingStored(a), true
		}
	}
	if orderMatters {
		movable = -1
	}
	collides, freshColumn := g.hitsByFreshKey()
	if g.dialect().Traits().Upsert.HeedsTarget {
		conflict.Where = g.checkingFirst(collides, conflict.Where)
		return conflict
	}
	if collides != nil {
		conflict.DoUpdates = g.failingOn(collides, conflict.DoUpdates, movable, freshColumn)
	}
	conflict.DoUpdates = g.failingOnTwins(conflict.DoUpdates) // last, so that it doubles none either
	return conflict
}

// failingOn makes the check ride on an assignment, which must come first since each
// sees those before it. A sharding key may not be assigned, so it prefers one that is
// made anyway, and moves it: on MariaDB a second one could garble a TEXT column.
func (g guard) failingOn(collides clause.Expression, updates clause.Set, movable int, name string) clause.Set {
	column, value := clause.Column{Name: name}, expr("?", g.stored(name))
	if movable >= 0 {
		column, value = updates[movable].Column, g.proposed(updates[movable].Column.Name)
		updates = slices.Delete(updates, movable, movable+1)
	}
	return slices.Insert(updates, 0, clause.Assignment{Column: column, Value: expr("CASE WHEN ? THEN ? ELSE ? END", g.failIf(collides), value, value)})
}

func (g guard) failIf(condition clause.Expression) clause.Expression {
	return expr(g.dialect().Traits().Upsert.FailIf, condition)
}

// checkingFirst puts the checks before the caller's WHERE.
func (g guard) checkingFirst(collides clause.Expression, where clause.Where) clause.Where {
	var conditions []clause.Expression
	if collides != nil {
		conditions = append(conditions, g.failIf(collides))
	}
	for _, f := range g.numbering.model.fields {
		if twin := g.hitsTwin(f); twin != nil {
			conditions = append(conditions, g.failIf(twin))
		}
	}
	if len(where.Exprs) > 0 {
		conditions = append(conditions, expr("(?)", whereCondition{where}))
	}
	return clause.Where{Exprs: conditions}
}

// failingOnTwins makes each gapless column's own assignment check it, while it is still as stored.
func (g guard) failingOnTwins(updates clause.Set) clause.Set {
	for _, f := range g.numbering.model.fields {
		twin, stored := g.hitsTwin(f), g.stored(f.column.DBName)
		if twin == nil {
			continue
		}
		i := slices.IndexFunc(updates, func(a clause.Assignment) bool { return strings.EqualFold(a.Column.Name, stored.Name) })
		if i < 0 {
			i, updates = len(updates), append(updates, clause.Assignment{Column: stored, Value: stored})
		}
		updates[i].Value = expr("CASE WHEN NOT (?) THEN ? ELSE ? END", g.failIf(twin), stored, updates[i].Value)
	}
	return updates
}

// whereCondition builds a WHERE clause without its keyword.
type whereCondition struct{ where clause.Where }

func (w whereCondition) Build(builder clause.Builder) { w.where.Build(builder) }

func expr(sql string, vars ...any) clause.Expression {
	return clause.Expr{SQL: sql, Vars: vars}
}

func joined(separator string, parts []any) clause.Expression {
	return expr("("+strings.Join(slices.Repeat([]string{"?"}, len(parts)), separator)+")", parts...)
}

func (g guard) proposed(column string) clause.Expression {
	return expr(g.dialect().Traits().Upsert.Proposed, clause.Column{Name: column})
}

func (g guard) stored(column string) clause.Column {
	if !g.dialect().Traits().Upsert.HeedsTarget {
		return clause.Column{Name: column}
	}
	stmt := g.numbering.target.db.Statement
	_, table := dialect.SplitTable(g.numbering.target.table())
	if insert, _ := stmt.Clauses["INSERT"].Expression.(clause.Insert); insert.Table.Name == "" && stmt.Table != "" {
		table = stmt.Table // which may be an alias
	}
	return clause.Column{Table: table, Name: column}
}

// hitsByFreshKey returns the condition, or nil if it cannot hold, and one of its columns.
func (g guard) hitsByFreshKey() (condition clause.Expression, column string) {
	var byKey []any
	for _, key := range g.proposal.keys {
		if !key.hittable || len(key.fresh) == 0 {
			continue
		}
		var same []any
		column = cmp.Or(column, key.Columns[0])
		for _, column := range key.Columns {
			same = append(same, expr("? = ?", g.stored(column), g.proposed(column)))
		}
		if len(key.natural) > 0 {
			natural := make([][]any, len(key.natural))
			for i, probe := range key.natural {
				natural[i] = probe.values
			}
			same = append(same, expr("NOT ?", g.among(key.Columns, natural)))
		}
		byKey = append(byKey, joined(" AND ", same))
	}
	if byKey == nil {
		return nil, ""
	}
	return joined(" OR ", byKey), column
}

// keepingStored returns a's value, changed to leave a stored number alone where
// it would write the proposed record's and the caller did not set that.
func (g guard) keepingStored(a clause.Assignment) any {
	name, value := a.Column.Name, a.Value
	var f *field
	ours := map[int]bool{}
	note := func(c cell) {
		if strings.EqualFold(c.field.column.DBName, name) {
			f, ours[c.record] = c.field, true
		}
	}
	for _, c := range g.numbering.cells {
		note(c)
	}
	for _, c := range g.skipped {
		note(c.cell)
	}
	if f == nil {
		return value
	}
	if column, ok := value.(clause.Column); ok && column.Table == "excluded" {
		value = g.proposed(column.Name)
	}
	stored := g.stored(name)
	blank := expr("? IS NULL", stored)
	switch {
	case f.tag.Text:
		blank = expr("COALESCE(LENGTH(?), 0) = 0", stored) // some modes read '' as NULL
	case f.zeroIsBlank():
		blank = expr("COALESCE(?, 0) = 0", stored)
	}
	writes := append([]any{blank}, g.setByCaller(f, ours)...)
	proposed := g.proposed(name)
	return expr("CASE WHEN ? THEN ? WHEN (?) = ? OR ? IS NULL AND (?) IS NULL THEN ? ELSE ? END",
		joined(" OR ", writes), value, value, proposed, proposed, value, stored, value)
}

// setByCaller returns conditions that hold for the records whose number is not ours.
func (g guard) setByCaller(f *field, ours map[int]bool) (conditions []any) {
	p := g.proposal
	columns := p.withColumnsOf(nil, f)
	at := p.positionsOf(columns)
	if len(ours) == len(p.generated) {
		return nil
	}
	none := make([]bool, len(at))
	generated := map[string]bool{}
	for i := range ours {
		number, _ := p.probe(i, at[:1], none, false)
		scoped, _ := p.probe(i, at, none, false)
		generated[number.identity], generated[scoped.identity] = true, true
	}
	// A number that was also generated in another scope needs its scope to be told apart.
	var numbers, scopedNumbers [][]any
	for i := range p.generated {
		number, _ := p.probe(i, at[:1], none, false)
		scoped, _ := p.probe(i, at, none, false)
		switch {
		case ours[i] || number.values == nil:
		case !generated[number.identity]:
			numbers = append(numbers, number.values)
		case scoped.values != nil && !generated[scoped.identity]:
			scopedNumbers = append(scopedNumbers, scoped.values)
		}
	}
	if numbers != nil {
		conditions = append(conditions, g.among(columns[:1], numbers))
	}
	if scopedNumbers != nil {
		conditions = append(conditions, g.among(columns, scopedNumbers))
	}
	return conditions
}

// among is true if the proposed record has one of the tuples in these columns.
// Constants keep the statement within the limit on placeholders that it met before.
func (g guard) among(columns []string, tuples [][]any) clause.Expression {
	proposed := make([]any, len(columns))
	for i, column := range columns {
		proposed[i] = g.proposed(column)
	}
	vars := []any{joined(", ", proposed)}
	list := make([]string, len(tuples))
	for i, tuple := range tuples {
		parts := make([]string, len(tuple))
		for j, v := range tuple {
			switch converted, _ := driver.DefaultParameterConverter.ConvertValue(v); converted := converted.(type) {
			case int64:
				parts[j] = strconv.FormatInt(converted, 10)
			case string:
				parts[j] = g.dialect().Literal(converted)
			default:
				parts[j], vars = " ?", append(vars, v) // after a parenthesis GORM would spread a slice
			}
		}
		if list[i] = strings.Join(parts, ", "); len(columns) > 1 {
			list[i] = "(" + list[i] + ")"
		}
	}
	opening := ""
	if len(columns) > 1 {
		opening = g.dialect().Traits().Upsert.Tuples
	}
	return expr("(? IN ("+opening+strings.Join(list, ", ")+"))", vars...)
}
