package appdb

import (
	"database/sql/driver"
	"math/bits"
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

// guessNextBound saves asking for a bound while integer keys lie close together. Any bound
// is correct, and this one holds no more than a batch. It returns nil if there is no guess.
func guessNextBound(from, to []any, count int) []any {
	first, last := positiveInteger(from), positiveInteger(to)
	next := last + recordsPerBatch
	dense := first > 0 && last > first && last-first <= 2*uint64(count)
	fitsTheColumn := bits.Len64(next) == bits.Len64(last) // a driver refuses a bound that does not
	if !dense || !fitsTheColumn {
		return nil
	}
	return []any{next}
}

// positiveInteger returns the one plain integer in a bound, or else 0.
func positiveInteger(bound []any) uint64 {
	if len(bound) != 1 {
		return 0
	}
	if _, converted := bound[0].(driver.Valuer); converted {
		return 0
	}
	switch v := reflect.ValueOf(bound[0]); {
	case v.CanUint():
		return v.Uint()
	case v.CanInt():
		return uint64(max(v.Int(), 0))
	default:
		return 0
	}
}
