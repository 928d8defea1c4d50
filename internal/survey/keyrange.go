package survey

import (
	"reflect"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// between returns the conditions that a key is after from, and not after to. A bound
// has values for the key's first columns, and is nil if there is none.
func between(key []clause.Column, from, to []any) (conditions []clause.Expression) {
	if from != nil {
		conditions = append(conditions, after(key, from))
	}
	if to != nil {
		conditions = append(conditions, notAfter(key, to))
	}
	// The rest follows from those, and lets any server use the index.
	for i, column := range key[:len(from)] {
		conditions = append(conditions, clause.Gte{Column: column, Value: from[i]})
		if i >= len(to) {
			break
		}
		conditions = append(conditions, clause.Lte{Column: column, Value: to[i]})
		if !reflect.DeepEqual(from[i], to[i]) {
			break
		}
	}
	return conditions
}

// after returns the condition that a key is after a bound. A NULL is after nothing.
func after(key []clause.Column, bound []any) clause.Expression {
	greater := clause.Gt{Column: key[0], Value: bound[0]}
	if len(bound) == 1 {
		return greater
	}
	return gorm.Expr("(? OR ? = ? AND ?)", greater, key[0], bound[0], after(key[1:], bound[1:]))
}

// notAfter is the exact opposite of after.
func notAfter(key []clause.Column, bound []any) clause.Expression {
	if len(bound) == 1 {
		return gorm.Expr("(? IS NULL OR ?)", key[0], clause.Lte{Column: key[0], Value: bound[0]})
	}
	less := clause.Lt{Column: key[0], Value: bound[0]}
	return gorm.Expr("(? IS NULL OR ? OR ? = ? AND ?)", key[0], less, key[0], bound[0], notAfter(key[1:], bound[1:]))
}
